"""Carry planes from the sensor's pixels to the output's. No two readings are ever blended."""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Depth
from spfnet_ros.runtime.bands import in_bands
from spfnet_ros.runtime.jit import Floats, Floats1, Ints, kernel
from spfnet_ros.runtime.scalars import INF, NAN, as_float
from spfnet_ros.sensor.speckles import LIKE_READINGS


class Sightlines(NamedTuple):
    """For each output pixel, the sensor pixel that it sees."""

    source: Array  # HxW int32, row-major number of the sensor pixel; one past the last for none
    gain: Array  # HxW float32, with offset: colour-frame z = gain * sensor z + offset
    offset: float  # metres

    def sample(self, plane: Array, outside: float = NAN) -> Array:
        return np.append(plane, plane.dtype.type(outside)).take(self.source)

    def depth(self, sensor_depth: Depth) -> Depth:
        """Metres in the colour camera's frame, from metres in the sensor's."""
        depth, plane = np.empty_like(self.gain), np.append(sensor_depth, np.float32(NAN))
        in_bands(_carry_depth, *depth.shape, plane, *self, depth)
        return depth

    def thinned(self, factor: int, rank: Array) -> "Sightlines":
        """Keep one line in each factor x factor block: the central one, unless another is nearer.

        So a thin thing outlives the reduction. `rank` is a depth for every sensor pixel.
        """
        shape = self.source.shape[0] // factor, self.source.shape[1] // factor
        kept = Sightlines(np.empty(shape, np.int32), np.empty(shape, np.float32), self.offset)
        ranks = np.append(rank, np.float32(INF))
        in_bands(_thin, len(kept.gain), factor**2 * shape[1], *self[:2], factor, ranks, *kept[:2])
        return kept


@kernel
def _carry_depth(
    first: int, end: int, plane: Floats1, source: Ints, gain: Floats, offset: float, depth: Floats
) -> None:
    for y in range(first, end):
        for x in range(depth.shape[1]):
            z = plane[np.uintp(source[y, x])] * gain[y, x] + offset
            depth[y, x] = z if z > 0.0 else NAN  # the offset may carry it behind the colour camera


@kernel
def _thin(
    first: int,
    end: int,
    source: Ints,
    gain: Floats,
    factor: int,
    rank: Floats1,
    kept_source: Ints,
    kept_gain: Floats,
) -> None:
    area = as_float(factor * factor)
    for y in range(first, end):
        for x in range(kept_source.shape[1]):
            best, best_row, best_column = INF, factor * y, factor * x
            for dy in range(factor):
                for dx in range(factor):
                    row, column = factor * y + dy, factor * x + dx
                    off_x, off_y = dx - factor // 2, dy - factor // 2
                    off_centre = as_float(off_x * off_x + off_y * off_y) / area  # below 1
                    lead = LIKE_READINGS * (1.0 + off_centre) if off_centre else 0.0
                    score = rank[source[row, column]] * (1.0 + lead)
                    if score < best:
                        best, best_row, best_column = score, row, column
            kept_source[y, x] = source[best_row, best_column]
            kept_gain[y, x] = gain[best_row, best_column]
