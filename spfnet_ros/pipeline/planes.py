"""The images of a result, from what the guard has passed and the marks of the range."""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Depth, Readings, only_where
from spfnet_ros.settings import Settings
from spfnet_ros.view.footprint import Footprint
from spfnet_ros.view.sightlines import Sightlines


class Planes(NamedTuple):
    """The fields of the same names in `Result`."""

    depth: Depth
    dense: Depth
    confidence: Array
    too_near: Array
    too_far: Array
    filled: Array

    @classmethod
    def of(cls, depth: Depth, dense: Depth, confidence: Array, measured: Depth) -> "Planes":
        """Without marks. `measured` has the reading that covers each pixel."""
        too_near, too_far = np.zeros((2, *depth.shape), bool)
        return cls(
            depth, dense, confidence, too_near, too_far, np.isnan(measured) > np.isnan(depth)
        )

    def within_range(self, readings: Readings, lines: Sightlines, settings: Settings) -> "Planes":
        """Turn what the sensor or the network puts out of range into marks."""
        too_near, too_far = self.depth < settings.min_range, self.depth > settings.max_range
        if (is_near := readings < settings.min_range).any():
            too_near |= lines.sample(is_near, False)
        if (is_far := readings > settings.max_range).any():
            # A nearer outline may move over such a reading, but no filling may.
            too_far |= lines.sample(is_far, False) & (self.filled | np.isnan(self.depth))
        if not (is_marked := too_near | too_far).any():
            return self
        depth = only_where(~is_marked, self.depth)
        marks = {"too_near": too_near, "too_far": too_far & ~too_near}
        return self._replace(depth=depth, filled=self.filled & ~is_marked, **marks)

    def completed(self, settings: Settings) -> "Planes":
        """Give the dense answer to every pixel that has neither depth nor a mark."""
        is_open = np.isnan(self.depth) & ~self.too_near & ~self.too_far
        is_open &= settings.is_in_range(self.dense)
        depth = np.where(is_open, self.dense, self.depth)
        return self._replace(depth=depth, filled=self.filled | is_open)

    def padded(self, footprint: Footprint) -> "Planes":
        depth, dense = (footprint.padded(plane, np.nan) for plane in (self.depth, self.dense))
        masks = (footprint.padded(mask.view(np.uint8), 0).view(bool) for mask in self[3:])
        return Planes(depth, dense, footprint.padded(self.confidence, 0), *masks)
