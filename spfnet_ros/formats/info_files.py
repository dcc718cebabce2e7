"""CameraInfo from the YAML of camera_calibration, a topic echo, RTAB-Map or Kalibr."""

import math
import re
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import yaml
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    model_validator,
)

from spfnet_ros.arrays import Array
from spfnet_ros.errors import InputError, describe

_NO_K, _NO_P = [0.0] * 9, [0.0] * 12
_KALIBR_CAMERA = re.compile(r"cam\d+")
# OpenCV, and so RTAB-Map, opens its files with a directive that is not valid YAML.
_OPENCV_DIRECTIVE = re.compile(rb"%YAML:[\d.]+")
_LOSS_NOTICE = re.compile(
    rb"^A message was lost.*\n(?:[ \t]+total count.*\n)*", re.MULTILINE
)  # an echo's
_UNDERSTOOD = re.compile(
    r"header|(image_)?(width|height)|(distortion|camera)_model|camera_name|[dkprDKPR]|binning_[xy]"
    r"|roi|(camera|projection|rectification)_matrix|local_transform|distortion_coefficients"
)


def _without_decimal_commas(distortion: Any) -> Any:
    """YAML reads 0,12 in a list as two whole numbers. In a real lens, only 0 is whole."""
    for first, second in pairwise(distortion if isinstance(distortion, list) else ()):
        if re.fullmatch(r"[-+]?\d+,\d*[1-9]\d*([eE][-+]?\d+)?", f"{first},{second}"):
            raise ValueError(f"it has {first},{second}. Write decimals with a point, not a comma")
    return distortion


_Distortion = Annotated[list[float], BeforeValidator(_without_decimal_commas)]


def _either(field: str, calibration_key: str, **limits: Any) -> Any:
    """A matrix, by its name in ROS 2, in ROS 1, or in a calibration file."""
    names = AliasChoices(field, field.upper(), AliasPath(calibration_key, "data"), calibration_key)
    return Field(validation_alias=names, **limits)


class _Header(BaseModel):
    frame_id: str = ""


class _Window(BaseModel):
    x_offset: int = 0
    y_offset: int = 0
    width: int = 0
    height: int = 0


class CameraInfo(BaseModel):
    """The fields of sensor_msgs/CameraInfo that the package reads. As there, zeros mean unset."""

    header: _Header = _Header()
    width: Annotated[int, Field(validation_alias=AliasChoices("width", "image_width"))]
    height: Annotated[int, Field(validation_alias=AliasChoices("height", "image_height"))]
    # camera_calibration wrote camera_model in 2019 and 2020.
    distortion_model: Annotated[
        str, Field(validation_alias=AliasChoices("distortion_model", "camera_model"))
    ] = "plumb_bob"
    k: Annotated[list[float], _either("k", "camera_matrix", min_length=9, max_length=9)] = _NO_K
    d: Annotated[_Distortion, _either("d", "distortion_coefficients")] = []
    p: Annotated[list[float], _either("p", "projection_matrix", min_length=12, max_length=12)] = (
        _NO_P
    )
    binning_x: int = 0
    binning_y: int = 0
    roi: _Window = _Window()

    @model_validator(mode="wrap")
    @classmethod
    def _misses_nothing(cls, fields: Any, validate: Any) -> Any:
        info = validate(fields)
        if not info.model_fields_set & {"k", "p"}:
            raise ValueError("it has no k or camera_matrix")
        # A model or a coefficient under another name would give a wrong lens in silence.
        for name in fields:
            if not _UNDERSTOOD.fullmatch(name):
                raise ValueError(
                    f"{name} is not understood. If it is distortion, rename {name} to d, as a "
                    "list of k1 k2 p1 p2 k3. If it names the lens's model, rename it to "
                    "distortion_model. Otherwise delete it"
                )
        return info


class _KalibrCamera(BaseModel):
    resolution: tuple[int, int]
    intrinsics: tuple[float, float, float, float]
    distortion_model: str
    distortion_coeffs: list[float] = []

    def as_fields(self) -> dict[str, Any]:
        (width, height), (fx, fy, cx, cy) = self.resolution, self.intrinsics
        lens = {"distortion_model": self.distortion_model, "d": self.distortion_coeffs}
        return {"width": width, "height": height, "k": [fx, 0, cx, 0, fy, cy, 0, 0, 1], **lens}


def given_camera_info(setting: str) -> CameraInfo:
    """From `color_info` or `depth_info`. ROS's drivers name such a file by a file:// URL."""
    if setting.startswith("{"):
        return _parse(setting.encode(), "the text in braces")
    return read_camera_info(Path(setting.removeprefix("file://")).expanduser())


def as_setting(info: Any, zoom: float = 1.0) -> str:
    """In camera_calibration's format on one line, with the focal length times `zoom`."""

    def matrix(values: Array) -> dict[str, Any]:
        data = [float(f"{value:.8g}") for value in values.ravel()]
        return {"rows": len(values), "cols": values.shape[1], "data": data}

    fields = {"image_width": info.width, "image_height": info.height}
    for name, values in (("camera_matrix", info.k), ("projection_matrix", info.p)):
        if (rows := np.array(values, float).reshape(3, -1)).any():
            rows[:2, :2] *= zoom
            fields[name] = matrix(rows)
    fields["distortion_model"] = info.distortion_model
    fields["distortion_coefficients"] = matrix(np.array([info.d], float))
    if any((roi := {name: getattr(info.roi, name) for name in _Window.model_fields}).values()):
        fields["roi"] = roi
    fields |= {name: n for name in ("binning_x", "binning_y") if (n := getattr(info, name)) > 1}
    return yaml.safe_dump(fields, default_flow_style=True, sort_keys=False, width=math.inf).strip()


def read_camera_info(path: Path) -> CameraInfo:
    """`path` may end in `:cam1`, to choose a camera of a Kalibr camchain."""
    name, _, camera = path.name.rpartition(":")
    file = path.with_name(name) if name and _KALIBR_CAMERA.fullmatch(camera) else path
    try:
        return _parse(file.read_bytes(), str(file), camera if file != path else "")
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error


def _parse(text: bytes, file: str, camera: str = "") -> CameraInfo:
    """Of several echoed messages the first counts: Ctrl-C may have cut the last."""
    fault = f"{file} is not CameraInfo as camera_calibration or `ros2 topic echo` writes it"
    try:
        text = _LOSS_NOTICE.sub(b"", text)
        # Every value is read as text, so that 1e-05 is a number and a frame named `on` is not.
        documents = yaml.load_all(_OPENCV_DIRECTIVE.sub(b"", text), yaml.BaseLoader)
        fields: Any = next(filter(None, documents), {})
        if isinstance(fields, dict) and any(map(_KALIBR_CAMERA.fullmatch, fields)):
            fault = f"{file} is a Kalibr camchain that cannot be read"
            fields = _from_camchain(file, fields, camera)
        return CameraInfo.model_validate(fields)
    except yaml.YAMLError as error:
        raise InputError(f"{fault}. The YAML parser says: {error}") from error
    except ValidationError as error:
        raise InputError(f"{fault}: {describe(error)}") from error


def _from_camchain(file: str, chain: dict[str, Any], chosen: str) -> dict[str, Any]:
    names = [name for name in chain if _KALIBR_CAMERA.fullmatch(name)]
    if not chosen and len(names) == 1:
        chosen = names[0]
    if chosen not in names:
        raise InputError(
            f"{file} is a Kalibr camchain of {', '.join(names)}. Name one, as in {file}:{names[0]}"
        )
    camera = chain[chosen]
    if isinstance(camera, dict) and (model := camera.get("camera_model", "pinhole")) != "pinhole":
        raise InputError(
            f"{chosen} in the Kalibr camchain {file} has the camera model {model}. Calibrate it as "
            "pinhole-radtan or pinhole-equi"
        )
    return _KalibrCamera.model_validate(camera).as_fields()
