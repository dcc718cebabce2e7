"""The frames on which a GPU must agree with the CPU before it is trusted.

There are three, because a CUDA graph is recorded on the second frame, and a graph that ignores its
input shows only on the third.
"""

from collections.abc import Callable

import cv2
import numpy as np
import torch

from spfnet_ros.errors import DeviceError
from spfnet_ros.network.model import Estimate, Question

_SENSOR_SHAPE, _SCALE = (48, 64), 2
_NOISE = 0.004  # share of depth

# Rounding to 16 bits flips the network's choice at a few pixels, so a few may differ freely.
_LEAST_MATCHING_SHARE = 0.97
_DEPTH_TOLERANCE = 0.002  # share of depth
_CONFIDENCE_TOLERANCE = 0.05


@torch.inference_mode()
def require_match(
    on_gpu: Callable[[Question], Estimate], on_cpu: Callable[[Question], Estimate]
) -> None:
    for question in map(_box_before_wall, range(3)):
        found, expected = on_gpu(question), on_cpu(question)
        matches = {
            "depth": np.isclose(found.depth, expected.depth, rtol=_DEPTH_TOLERANCE),
            "confidence": np.abs(found.confidence - expected.confidence) <= _CONFIDENCE_TOLERANCE,
        }
        for name, is_match in matches.items():
            if (share := is_match.mean()) < _LEAST_MATCHING_SHARE:
                raise DeviceError(f"its {name} differs from the CPU's at {1 - share:.0%} of pixels")


def _box_before_wall(number: int) -> Question:
    """Draw a frame whose box, wall and texture all depend on `number`."""
    random = np.random.default_rng(number)
    rows, columns = np.indices(_SENSOR_SHAPE)
    is_box = (np.abs(columns - 22 - 9 * number) < 11) & (np.abs(rows - 24) < 13)
    depth = np.where(is_box, 0.8 + 0.1 * number, 2 + 0.3 * number + 0.01 * columns)
    depth *= 1 + _NOISE * random.standard_normal(depth.shape)
    depth[random.random(depth.shape) < 0.02] = np.nan
    paint = random.integers(0, 128, (*depth.shape, 3)) + 120 * is_box[..., None]
    color = cv2.resize(paint.astype(np.uint8), None, fx=_SCALE, fy=_SCALE)
    sensor = depth.astype(np.float32).repeat(_SCALE, 0).repeat(_SCALE, 1)
    maps = np.dstack([color, color[..., 0]]).astype(np.float32) / 255
    return Question(color, sensor, (_SCALE, _SCALE), maps)
