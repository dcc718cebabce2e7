"""From what a depth camera sends to metres along its axis."""

import numpy as np

from spfnet_ros.arrays import Array, Readings
from spfnet_ros.errors import InputError
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.settings import NodeSettings, Settings

_NEAREST, _FARTHEST = 0.02, 30.0  # metres that depth cameras measure, unless the settings say more
_PAST_ANY_CAMERA = 200.0  # metres; a max_range beyond it only means no limit
_LEAST_PLAUSIBLE = 0.01  # share of the readings


def as_depth(readings: Readings, camera: Camera, settings: NodeSettings) -> Readings:
    """Convert distance along each ray to depth along the optical axis, if `radial` says so."""
    return camera.along_axis(readings) if settings.radial is True else readings


def check_unit(metres: Readings, settings: NodeSettings, may_be_covered: bool = False) -> bool:
    """Refuse readings that look like another unit. Return whether there were enough to tell.

    Float millimetres, say, would be marked as too far, and clear a costmap of real obstacles.
    With `may_be_covered`, readings that are all too near pass, and so block the robot.
    """
    if settings.depth_unit:
        return False
    nearest = min(_NEAREST, settings.min_range)
    farthest = np.clip(settings.max_range, _FARTHEST, _PAST_ANY_CAMERA)
    is_finite = np.isfinite(metres)
    known = np.count_nonzero(is_finite)
    if known < _LEAST_PLAUSIBLE * metres.size:
        return False
    is_plausible = (metres >= nearest) & (metres <= farthest)
    plausible = np.count_nonzero(is_plausible)
    if plausible < _LEAST_PLAUSIBLE * known or (
        plausible < known / 2 and _are_millimetres(metres[is_finite], metres[is_plausible])
    ):
        median = np.median(metres[is_finite])
        if may_be_covered and median < nearest:
            return False
        raise InputError(
            f"the depth reads {median:.4g} m at the median, which looks like "
            f"{'a covered lens or ' * int(median < nearest)}the wrong unit. "
            "Set depth_unit (--depth-unit) to the metres in one step of the image: "
            "0.001 for millimetres, 0.01 for centimetres, 1 for metres"
        )
    return True


def _are_millimetres(known: Array, plausible: Array) -> bool:
    """Tell millimetres with a patch of small values from a simulator's view of the sky.

    The sky is one value, the largest, and the ground below it does not come in whole metres.
    """
    median = np.median(known)
    is_sky = median == known.max() and not np.array_equal(plausible, plausible.round())
    return bool(median > _PAST_ANY_CAMERA and not is_sky)


def explain_empty_result(depth: Readings, settings: Settings) -> str:
    """Say why the pipeline gave nothing for `depth`, which is in metres."""
    known = depth[np.isfinite(depth)]
    if not known.size and np.isinf(depth).any():
        return "the sensor marks all that it sees as too near or too far"
    if not known.size:
        return "the depth is unknown everywhere"
    if not settings.is_in_range(known).any():
        return (
            f"the depth reads {known.min():g} to {known.max():g} m, all outside min_range and "
            "max_range. If it is in another unit, set depth_unit (--depth-unit)"
        )
    return "no surface of the depth lies in the colour view: check the calibration"
