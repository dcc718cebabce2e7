"""Other ways to enlarge depth, timed on the same frame."""

import cv2
import numpy as np

from spfnet_ros.arrays import size_of
from spfnet_ros.benchmark.cases import Case
from spfnet_ros.benchmark.timing import Times, seconds_for

_RUNS = 7
_DIAMETER, _COLOR_DEVIATION, _SPATIAL_DEVIATION = 13, 30, 3  # pixels, levels, pixels


def time_joint_bilateral(case: Case) -> float | None:
    """Milliseconds for OpenCV's filter on a registered case; None where OpenCV lacks it."""
    if (filters := getattr(cv2, "ximgproc", None)) is None:
        return None

    def enlarge() -> None:
        depth = cv2.resize(case.depth.astype(np.float32), size_of(case.color))
        guide = case.color.astype(np.float32)
        filters.jointBilateralFilter(guide, depth, _DIAMETER, _COLOR_DEVIATION, _SPATIAL_DEVIATION)

    return Times.of([seconds_for(enlarge) for _ in range(_RUNS)]).median
