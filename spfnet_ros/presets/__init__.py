"""Each camera driver's topics and settings, for the launch files and the bag tools alike.

`ros2 launch` imports this, in a Python that may have nothing but ROS.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from spfnet_ros.errors import InputError

_FOLDER = Path(__file__).parent


def camera_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def load_preset(camera: str) -> dict[str, Any]:
    """Its topics are relative to its `camera_namespace`."""
    name = re.sub(r"[-\s]", "_", camera.strip().lower())
    if name not in camera_names():
        raise InputError(f"camera is {camera!r}; choose one of {', '.join(camera_names())}")
    return dict(yaml.safe_load((_FOLDER / f"{name}.yaml").read_bytes()))
