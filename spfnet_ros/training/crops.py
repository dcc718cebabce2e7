"""Square parts of a frame, cut from its images and from its teacher features alike."""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Depth, Size, size_of

_CANDIDATES = 3


class Window(NamedTuple):
    """In the frame's pixels."""

    left: float
    top: float
    side: float

    @classmethod
    def anywhere(cls, size: Size, side: int, random: np.random.Generator) -> "Window":
        side = min(side, *size)
        left, top = (int(random.integers(extent - side + 1)) for extent in size)
        return cls(left, top, side)

    def of(self, image: Array) -> Array:
        left, top, side = map(round, self)
        return image[top : top + side, left : left + side]

    def part(self, left: float, top: float, side: float) -> "Window":
        """A window inside this one, given in shares of its side."""
        return Window(self.left + left * self.side, self.top + top * self.side, side * self.side)

    def resample(self, features: Array, frame: Size, cells: int) -> Array:
        """Cells x cells x C float32, from features that span a frame of that size."""
        centres = (np.arange(cells, dtype=np.float32) + 0.5) * self.side / cells
        columns, rows = (
            (start + centres) * count / extent - 0.5
            for start, count, extent in zip(self[:2], size_of(features), frame, strict=True)
        )
        across, down = np.meshgrid(columns, rows)
        source = features.astype(np.float32)
        return cv2.remap(source, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def pick_window(depth: Depth, side: int, random: np.random.Generator) -> Window:
    """The most edged of a few random windows: a flat wall teaches little."""

    def edginess(window: Window) -> float:
        coarse = np.log(window.of(depth)[::4, ::4])
        return float(sum(np.nansum(np.diff(coarse, 2, axis) ** 2) for axis in (0, 1)))

    windows = (Window.anywhere(size_of(depth), side, random) for _ in range(_CANDIDATES))
    return max(windows, key=edginess)
