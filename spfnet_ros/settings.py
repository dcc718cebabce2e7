"""Every setting, once. ROS parameters, command options and their documentation come from here."""

import re
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from spfnet_ros.arrays import Array
from spfnet_ros.errors import InputError, describe
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.geometry.transforms import between_cameras

WIDEST_OUTPUT = 8192  # pixels

ENGINE_SETTINGS = (  # fixed once loaded
    *("weights", "normal_model", "semantic_model"),
    *("device", "engine", "precision", "compiled_kernels", "fuse_on_gpu", "threads"),
)

_TRUTH = {"true": True, "false": False}
_LENS = (
    "The {} camera's lens, in place of its CameraInfo: a YAML file from camera_calibration or "
    "`ros2 topic echo`, or its contents in braces."
)


def _about(description: str, **limits: Any) -> Any:
    return Field(description=description, **limits)


class Settings(BaseModel):
    """What the pipeline does with a frame."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    weights: Annotated[
        str,
        _about(
            "Weight file, which also chooses the model. Empty takes the shipped one for "
            "real sensors, and bicubic the one for the paper's protocol."
        ),
    ] = ""
    normal_model: Annotated[
        str, _about("For SPFNet's own weights: an ONNX file that predicts surface normals.")
    ] = ""
    semantic_model: Annotated[
        str, _about("For SPFNet's own weights: SAM, as a name on the Hugging Face hub or a folder.")
    ] = "facebook/sam-vit-base"
    device: Annotated[
        str, _about("auto, cpu, cuda or cuda:N. auto takes CUDA where there is one.")
    ] = "auto"
    engine: Annotated[
        Literal["auto", "torch", "openvino", "onnxruntime", "tensorrt"],
        _about("What runs the network. auto takes the fastest that is installed."),
    ] = "auto"
    precision: Annotated[
        Literal["auto", "full"],
        _about(
            "auto lets convolutions run in 16 or 8 bits if that is faster. Depth stays float32."
        ),
    ] = "auto"
    compiled_kernels: Annotated[
        bool,
        _about("On a CPU, let engine auto take a library that compiles the network, not torch."),
    ] = True
    fuse_on_gpu: Annotated[
        bool,
        _about("On CUDA, merge the network's operations with torch.compile, which takes minutes."),
    ] = False
    threads: Annotated[
        int, _about("CPU threads for a frame. 0 takes one for each core.", ge=0, le=256)
    ] = 0
    max_width: Annotated[
        int, _about("Wider colour images are reduced to this many pixels.", ge=16, le=WIDEST_OUTPUT)
    ] = 1280
    filter: Annotated[
        bool,
        _about("Keep only trusted depth within range. False gives the network's dense answer."),
    ] = True
    min_range: Annotated[
        float, _about("Nearer things are marked as too near, in metres.", ge=0)
    ] = 0.1
    max_range: Annotated[
        float, _about("Farther things are marked as too far, in metres.", gt=0)
    ] = 30.0
    min_confidence: Annotated[
        float,
        _about(
            "A pixel is published if the network is at least this sure of it, to within 2 %.",
            ge=0,
            le=1,
        ),
    ] = 0.55
    max_hole: Annotated[
        int,
        _about(
            "Holes up to this many sensor pixels, and as many degrees, wide may be filled.",
            ge=0,
            le=16,
        ),
    ] = 3
    complete: Annotated[
        bool,
        _about("Give each unknown pixel of the depth image its dense answer. Not safe to map."),
    ] = False
    network_range: Annotated[
        tuple[float, ...],
        _about(
            "For SPFNet's and DORNet's own weights: the two depths in metres that they read as 0 "
            "and 1. Empty goes by the weight file."
        ),
    ] = ()
    registered: Annotated[
        Literal["auto", True, False],
        _about("Whether depth is already in the colour view. auto goes by the frame ids."),
    ] = "auto"
    rectified: Annotated[
        Literal["auto", True, False, "color", "depth"],
        _about("Which images are already undistorted, whatever their CameraInfo says."),
    ] = "auto"
    refine_calibration: Annotated[
        bool,
        _about(
            "Measure how the depth lies against the colour image, and correct up to about 1.5 "
            "degrees. It needs a camera's frames in order, so a Pipeline alone ignores it."
        ),
    ] = True
    temporal: Annotated[
        bool,
        _about(
            "Steady the depth with earlier frames. No output waits for them. A Pipeline alone "
            "ignores it, and so do the costmap's clouds."
        ),
    ] = True
    sync_tolerance: Annotated[
        float, _about("Largest gap between the stamps of a pair, in seconds.", ge=0, le=1)
    ] = 0.02

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            names = {str(fault["loc"][0]) for fault in error.errors() if fault["loc"]}
            ranges = [_range_of(name) for name in sorted(names & _SCHEMAS.keys())]
            raise InputError(f"invalid setting: {describe(error)}{''.join(ranges)}") from None

    def is_in_range(self, metres: Array) -> Array:
        return (metres >= self.min_range) & (metres <= self.max_range)

    def engine_change(self, other: "Settings") -> str:
        """Name the first of `ENGINE_SETTINGS` in which the two differ; empty if there is none."""
        return next((n for n in ENGINE_SETTINGS if getattr(self, n) != getattr(other, n)), "")

    def is_rectified(self, stream: Literal["color", "depth"]) -> bool:
        return self.rectified in (True, stream)

    def applied_to(self, calibration: Calibration) -> Calibration:
        """Remove the distortion and the transform that `rectified` and `registered` rule out."""
        if self.rectified in ("auto", False) and self.registered is not True:
            return calibration
        color, depth = calibration.color, calibration.depth
        return Calibration(
            color.pinhole() if self.is_rectified("color") else color,
            depth.pinhole() if self.is_rectified("depth") else depth,
            np.eye(4) if self.registered is True else calibration.depth_to_color,
        )

    @field_validator(
        "weights",
        "normal_model",
        "semantic_model",
        "color_info",
        "depth_info",
        mode="before",
        check_fields=False,
    )
    @classmethod
    def _path_as_text(cls, value: Any) -> str:
        return str(value or "")

    @field_validator("engine", mode="before")
    @classmethod
    def _not_removed(cls, value: Any) -> Any:
        if value == "numba":
            raise ValueError("that engine has been removed. Leave engine at auto")
        return value

    @field_validator("device")
    @classmethod
    def _known_device(cls, value: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", value):
            raise ValueError("must be auto, cpu, cuda or cuda:N")
        return value

    @field_validator("registered", "rectified", "radial", mode="before", check_fields=False)
    @classmethod
    def _truth_from_text(cls, value: Any) -> Any:
        return _TRUTH.get(value.lower(), value) if isinstance(value, str) else value

    @field_validator("network_range", "depth_to_color", mode="before", check_fields=False)
    @classmethod
    def _numbers_from_text(cls, value: Any) -> Any:
        return re.findall(r"[^\s,\[\]]+", value) if isinstance(value, str) else value

    @field_validator("network_range")
    @classmethod
    def _is_range(cls, value: tuple[float, ...]) -> tuple[float, ...]:
        if value and not (len(value) == 2 and 0 <= value[0] < value[1]):
            raise ValueError('must be a near and a far depth in metres, such as "0 5"')
        return value

    @model_validator(mode="after")
    def _ranges_in_order(self) -> "Settings":
        if self.min_range >= self.max_range:
            raise ValueError(f"min_range {self.min_range} must be below max_range {self.max_range}")
        return self


class NodeSettings(Settings):
    """The pipeline's settings, and how messages become frames and results become messages."""

    depth_to_color: Annotated[
        tuple[float, ...],
        _about(
            "x y z qx qy qz qw, in metres: takes a point from the depth optical frame into the "
            "colour one. Overrides TF."
        ),
    ] = ()
    color_info: Annotated[str, _about(_LENS.format("colour"))] = ""
    depth_info: Annotated[str, _about(_LENS.format("depth"))] = ""
    color_frame: Annotated[
        str, _about("The colour camera's optical frame. Empty goes by the images' frame id.")
    ] = ""
    depth_frame: Annotated[
        str, _about("The depth camera's optical frame. Empty goes by the images' frame id.")
    ] = ""
    check_intrinsics: Annotated[
        bool, _about("Refuse a field of view or a principal point that no real camera has.")
    ] = True
    sync: Annotated[
        Literal["nearest", "approximate", "exact"],
        _about("How colour and depth are paired. approximate and exact use message_filters."),
    ] = "nearest"
    color_time_offset: Annotated[
        float,
        _about(
            "Seconds to add to the colour stamps before pairing. `spfnet calibrate` measures it.",
            ge=-10,
            le=10,
        ),
    ] = 0.0
    depth_unit: Annotated[
        float,
        _about(
            "Metres per step of the input depth. 0 takes integers as millimetres, and floats as "
            "metres.",
            ge=0,
            le=1,
        ),
    ] = 0.0
    depth_offset: Annotated[
        float,
        _about("Metres to add to each reading of the input depth, after its unit.", ge=-10, le=100),
    ] = 0.0
    radial: Annotated[
        Literal["auto", True, False],
        _about(
            "Whether the input is distance along each ray, not depth along the optical axis. auto "
            "takes depth, and refuses a topic that is named as distance."
        ),
    ] = "auto"
    inverse_distortion: Annotated[
        bool, _about("D leads from pixels to rays, as ifm's driver fills it, and not the reverse.")
    ] = False
    color_timeout: Annotated[
        float,
        _about(
            "The longest gap in the output that missing colour may cause, in seconds. "
            "0 drops every frame that has no usable colour.",
            ge=0,
            le=60,
        ),
    ] = 0.5
    organized_points: Annotated[
        bool, _about("Give ~/points the image's rows and columns, with NaN where depth is unknown.")
    ] = False
    autostart: Annotated[
        bool, _about("Configure and activate at once. False waits for a lifecycle manager.")
    ] = True
    depth_encoding: Annotated[
        Literal["32FC1", "16UC1"],
        _about("Output depth: metres as REP 117 has them, or millimetres with 0 for no depth."),
    ] = "32FC1"

    @field_validator("depth_to_color")
    @classmethod
    def _is_pose(cls, value: tuple[float, ...]) -> tuple[float, ...]:
        if value:
            between_cameras(value)
        return value


_SCHEMAS = NodeSettings.model_json_schema()["properties"]


def help_text(name: str) -> str:
    """A setting's description, followed by its range or choices."""
    description, allowed = NodeSettings.model_fields[name].description, allowed_values(name)
    return f"{description} ({allowed})" if allowed else f"{description}"


def allowed_values(name: str) -> str:
    """A setting's range or choices in words; empty where its type says it all."""
    schema = _SCHEMAS[name]
    if "enum" in schema:
        return ", ".join(as_text(choice) for choice in schema["enum"])
    words = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "to"}
    return " ".join(f"{word} {schema[key]:g}" for key, word in words.items() if key in schema)


def _range_of(name: str) -> str:
    is_ranged = "enum" not in _SCHEMAS[name] and allowed_values(name)  # choices are told already
    return f". {name} is a number {allowed_values(name)}" if is_ranged else ""


def as_text(value: object) -> str:
    """A setting's value as a user would type it."""
    if isinstance(value, tuple):
        return " ".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
