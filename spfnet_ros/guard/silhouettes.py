"""Where the network may trim a thing against a large hole, or let it grow into one."""

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Scale
from spfnet_ros.runtime.windows import window_any
from spfnet_ros.sensor.surfaces import BY_RIM
from spfnet_ros.sensor.survey import Survey
from spfnet_ros.view.sightlines import Sightlines

# The bits of the plane that `find_silhouettes` gives.
MAY_GROW = 1  # the network says that a thing covers the pixel, and a reading is close by
BY_OPEN_SPACE = 2  # near a place from which no reading is close by
TRIMMED = 4  # by open space, and the network says that no thing covers the pixel

_GROWTH = 2  # sensor pixels
_VOTERS = 5  # side of the square of output pixels whose majority smooths a frayed outline


def find_silhouettes(
    presence: Array | None, sensor: Survey, sightlines: Sightlines, scale: Scale
) -> Array:
    """A model without `presence` leaves these outlines where the sensor put them."""
    if presence is None:
        return np.zeros(sightlines.source.shape, np.uint8)
    x, y = (max(1, round(_GROWTH * ratio)) for ratio in scale)
    is_seen = sightlines.sample(sensor.kind & ~np.uint8(BY_RIM), 0)
    is_open_space = (window_any(is_seen, (x, y)) == 0).view(np.uint8)
    by_open_space = (window_any(is_open_space, (2 * x, 2 * y)) > 0).view(np.uint8)
    is_covered: Array = cv2.medianBlur((presence > 0).view(np.uint8), _VOTERS)
    may_grow, is_trimmed = is_covered & ~is_open_space, by_open_space & ~is_covered
    return MAY_GROW * may_grow | BY_OPEN_SPACE * by_open_space | TRIMMED * is_trimmed
