"""Equals `stages.filter.speckles`."""

from spfnet_ros.compiled.jit import Floats, kernel
from spfnet_ros.compiled.scalars import INF, NAN, at, higher, is_known, lower
from spfnet_ros.compiled.sensor.borders import columns_of, ring_min, rows_of
from spfnet_ros.stages.filter.lines import LIKE_READINGS
from spfnet_ros.stages.filter.speckles import LEAST_NEIGHBOURS, RATIO, RATIO_ON_A_SURFACE


@kernel
def remove_speckles(measured: Floats, keeps_near_ones: bool, depth: Floats) -> None:
    for y in rows_of(measured):
        for x in columns_of(measured):
            own, nearest, farthest, known = at(measured, y, x), INF, 0.0, 0.0
            for step in range(-1, 1):
                above, right = at(measured, y - 1, x + step), at(measured, y + step, x + 1)
                below, left = at(measured, y + 1, x - step), at(measured, y - step, x - 1)
                nearest = lower(lower(lower(lower(nearest, above), right), below), left)
                farthest = higher(higher(higher(higher(farthest, above), right), below), left)
                known += (1.0 if is_known(above) else 0.0) + (1.0 if is_known(right) else 0.0)
                known += (1.0 if is_known(below) else 0.0) + (1.0 if is_known(left) else 0.0)
            has_a_like = abs(ring_min(measured, y, x) / own - 1.0) < LIKE_READINGS
            nearness = nearest / own
            excess = higher(own / farthest, 0.0 if keeps_near_ones | has_a_like else nearness)
            limit = RATIO_ON_A_SURFACE if farthest < nearest * RATIO_ON_A_SURFACE else RATIO
            depth[y, x] = NAN if (excess > limit) & (known >= LEAST_NEIGHBOURS) else own
