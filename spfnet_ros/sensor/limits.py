"""What one sensor pixel counts for, by the angle that it covers."""

import math
from typing import NamedTuple

from spfnet_ros.geometry.cameras import Camera

# A pixel this wide covers 3.5 cm at 2 m, which is room for a chair's leg.
_WIDE_PIXEL = math.radians(1)
# One this wide is a zone: an object may fill just two or three, and look like a ramp.
_ZONE = math.radians(5)


class Limits(NamedTuple):
    max_hole: int  # sensor pixels
    trusts_lone_readings: bool  # one near pixel is an obstacle, and not a speckle
    trusts_mixed_readings: bool


def limits_for(sensor: Camera, max_hole: int) -> Limits:
    """A hole may be `max_hole` pixels across, but no more than as many degrees."""
    pixel_angle = 1 / min(sensor.fx, sensor.fy)
    widest_hole = math.floor(max_hole * _WIDE_PIXEL / pixel_angle)
    return Limits(min(max_hole, widest_hole), pixel_angle >= _WIDE_PIXEL, pixel_angle >= _ZONE)
