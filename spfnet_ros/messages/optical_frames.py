"""Find a camera's optical frame (z ahead) when its images carry a body link's id (x ahead)."""

import re
from contextlib import suppress
from typing import Literal

import numpy as np

from spfnet_ros.errors import CalibrationError
from spfnet_ros.geometry.transforms import TransformTree

# Takes points from an optical frame into the link that it is mounted on, as REP 103 defines them.
_OPTICAL_TO_LINK = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_ROTATION_TOLERANCE = 0.2  # of the matrix's entries, which is 11 degrees: ToF sensors tilt by 6
_HOUSING = 0.15  # metres; a frame farther from the link belongs to another device
_NAMES = {"color": re.compile("colou?r|rgb", re.I), "depth": re.compile("depth|tof", re.I)}


def optical_frame(tree: TransformTree, frame: str, side: Literal["color", "depth"]) -> str:
    """Return `frame` itself, unless TF has that camera's optical frame below it."""
    if "optical" in frame.lower():
        return frame
    found = [child for child in tree.descendants(frame) if _is_optical(tree, child, frame)]
    found = [child for child in found if _NAMES[side].search(child.removeprefix(frame))] or found
    levels = {child: len(tree.ancestry(child)) for child in found}
    found = [child for child in found if levels[child] == min(levels.values())]
    # Frames that coincide, as a driver's and a URDF's often do, give the same result.
    poses = [tree.lookup(child, frame) for child in found]
    if any(not np.allclose(np.asarray(pose), np.asarray(poses[0]), atol=1e-4) for pose in poses):
        raise CalibrationError(
            f"the images are in frame {frame!r}, which TF shows to be a link with x ahead, not an "
            f"optical frame. Set {side}_frame (--{side}-frame) to one of {', '.join(found)}"
        )
    return found[0] if found else frame


def _is_optical(tree: TransformTree, child: str, link: str) -> bool:
    with suppress(CalibrationError):  # a broken transform to some other device
        if (pose := tree.lookup(child, link)) is not None:
            is_turned = np.allclose(pose[:3, :3], _OPTICAL_TO_LINK, atol=_ROTATION_TOLERANCE)
            return bool(is_turned and np.linalg.norm(pose[:3, 3]) < _HOUSING)
    return False
