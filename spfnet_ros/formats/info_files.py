"""CameraInfo from the YAML that camera_calibration, `ros2 topic echo` or `rostopic echo` writes."""

from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from spfnet_ros.errors import InputError, describe

_NO_P = [0.0] * 12  # as in a message: K then describes the rectified image too


def _either(field: str, calibration_key: str, **limits: Any) -> Any:
    """A matrix, by its name in ROS 2, in ROS 1, or in a calibration file."""
    names = AliasChoices(field, field.upper(), AliasPath(calibration_key, "data"))
    return Field(validation_alias=names, **limits)


class _Header(BaseModel):
    frame_id: str = ""


class _Window(BaseModel):
    x_offset: int = 0
    y_offset: int = 0
    width: int = 0
    height: int = 0


class CameraInfo(BaseModel):
    """The fields of sensor_msgs/CameraInfo that the package reads."""

    header: _Header = _Header()
    width: Annotated[int, Field(validation_alias=AliasChoices("width", "image_width"))]
    height: Annotated[int, Field(validation_alias=AliasChoices("height", "image_height"))]
    distortion_model: str = "plumb_bob"
    k: Annotated[list[float], _either("k", "camera_matrix", min_length=9, max_length=9)]
    d: Annotated[list[float], _either("d", "distortion_coefficients")]
    p: Annotated[list[float], _either("p", "projection_matrix", min_length=12, max_length=12)] = (
        _NO_P
    )
    binning_x: int = 0
    binning_y: int = 0
    roi: _Window = _Window()


def read_camera_info(path: Path) -> CameraInfo:
    """Of several echoed messages the first counts: Ctrl-C may have cut the last."""
    fault = f"{path} is not CameraInfo as camera_calibration or `ros2 topic echo` writes it"
    try:
        # Every value is read as text, so that 1e-05 is a number and a frame named `on` is not.
        documents = yaml.load_all(path.read_bytes(), yaml.BaseLoader)
        return CameraInfo.model_validate(next(filter(None, documents), {}))
    except yaml.YAMLError as error:
        raise InputError(f"{fault}. OpenCV's YAML is not read. The parser says: {error}") from error
    except ValidationError as error:
        raise InputError(f"{fault}: {describe(error)}") from error
