"""The frames on which a GPU must agree with the CPU before it is trusted.

They take every part of the real path: both lenses distort, the colour image is reduced, and the
cameras stand apart. There are three, because a CUDA graph is recorded on the second frame, and a
graph that ignores its input shows only on the third.
"""

import cv2
import numpy as np

from spfnet_ros.arrays import PriorMaps
from spfnet_ros.errors import DeviceError
from spfnet_ros.frame import Frame, Result, checked_frame
from spfnet_ros.geometry.cameras import Calibration, Camera
from spfnet_ros.geometry.correction import Correction
from spfnet_ros.settings import ENGINE_SETTINGS, Settings

_OUTPUT_WIDTH = 128  # pixels
_RIG = Calibration(
    color=Camera(192, 144, 150, 150, 95, 72, (0.08, -0.05, 0.001, 0.001, 0)),
    depth=Camera(64, 48, 60, 60, 32, 23, (-0.1, 0.02, 0, 0, 0)),
    depth_to_color=(-0.03, 0.002, 0.004, 0.01, 0, 0, 1),
)
_NOISE = 0.004  # share of depth

# Rounding to 16 bits flips the filter's choice at a few pixels, so a few may differ freely.
_LEAST_MATCHING_SHARE = 0.97
_DEPTH_TOLERANCE = 0.002  # share of depth
_CONFIDENCE_TOLERANCE = 0.05
_COLOR_TOLERANCE = 3  # 8-bit levels


def settings_like(given: Settings) -> Settings:
    """Keep the user's model and device, and drop the limits that could empty the frames."""
    kept = {name: getattr(given, name) for name in (*ENGINE_SETTINGS, "complete")}
    return Settings(max_width=_OUTPUT_WIDTH, **kept)


def make_frames() -> list[Frame]:
    return [_box_before_wall(number) for number in range(3)]


def require_match(found: Result, expected: Result) -> None:
    matches = {
        "depth": np.isclose(found.depth, expected.depth, rtol=_DEPTH_TOLERANCE, equal_nan=True),
        "confidence": np.abs(found.confidence - expected.confidence) <= _CONFIDENCE_TOLERANCE,
        "colour": cv2.absdiff(found.color, expected.color) <= _COLOR_TOLERANCE,
    }
    for name, is_match in matches.items():
        if (share := is_match.mean()) < _LEAST_MATCHING_SHARE:
            raise DeviceError(f"its {name} differs from the CPU's at {1 - share:.0%} of the pixels")


def _box_before_wall(number: int) -> Frame:
    """Draw a frame whose box, wall and texture all depend on `number`."""
    random = np.random.default_rng(number)
    rows, columns = np.indices(_RIG.depth.size[::-1])
    is_box = (np.abs(columns - 22 - 9 * number) < 11) & (np.abs(rows - 24) < 13)
    depth = np.where(is_box, 0.8 + 0.1 * number, 2 + 0.3 * number + 0.01 * columns)
    depth *= 1 + _NOISE * random.standard_normal(depth.shape)
    depth[random.random(depth.shape) < 0.02] = 0
    paint = random.integers(0, 128, (*depth.shape, 3)) + 120 * is_box[..., None]
    color = cv2.resize(paint.astype(np.uint8), _RIG.color.size)
    frame = checked_frame(color, depth, _RIG, PriorMaps(color, color[..., 0]))
    return frame._replace(correction=Correction(rotation=(0, 0.005 * number, 0.005 * number)))
