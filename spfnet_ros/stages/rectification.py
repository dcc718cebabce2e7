"""Bring the colour image to the output's size and remove its distortion."""

import math
from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.arrays import Array, Color, Size, size_of
from spfnet_ros.geometry.cameras import Camera


class ColorRectifier:
    def __init__(self, raw: Camera, size: Size, device: torch.device) -> None:
        reduced = raw.resized(size)
        self.camera = reduced.pinhole()
        self._raw_size, self._maps = raw.size, None
        if raw.lens.distorts:
            columns, rows = (
                # A fold has no source pixel. Within half a pixel of the border there is one.
                np.where(abs(place - (extent - 1) / 2) <= extent / 2, place.clip(0, extent - 1), -2)
                for place, extent in zip(reduced.project(*self.camera.rays()), size, strict=True)
            )
            # OpenCV 4 samples to 1/32 of a pixel. So then do OpenCV 5 and the GPU.
            columns, rows = (np.rint(32 * place) / 32 for place in (columns, rows))
            self._maps = columns.astype(np.float32), rows.astype(np.float32)
            self._fixed_point_maps = cv2.convertMaps(*self._maps, cv2.CV_16SC2)  # faster to use
        self._on_device = None if device.type == "cpu" else self.torch_version(device)

    def rectify_tensor(self, color: Tensor) -> Tensor:
        if self._on_device:
            return self._on_device(color)
        return torch.from_numpy(self.rectify(color.numpy()))  # OpenCV is several times faster here

    def rectify(self, color: Color) -> Color:
        """Return a new image, black where the raw one does not reach."""
        if size_of(color) != self.camera.size or not self._maps:
            # Reducing first averages the fine detail that remap alone would alias.
            color = cv2.resize(color, self.camera.size, interpolation=cv2.INTER_AREA)
        if not self._maps:
            return color
        places, fractions = self._fixed_point_maps
        return cv2.remap(color, places, fractions, cv2.INTER_LINEAR)

    def torch_version(self, device: torch.device) -> Callable[[Tensor], Tensor]:
        """Build `rectify` from torch operations, with its tables on `device`."""
        reductions = [
            (axis, [torch.tensor(table, device=device) for table in _area_taps(old, new)])
            for axis, old, new in zip((3, 2), self._raw_size, self.camera.size, strict=True)
            if old != new
        ]
        grid = None
        if self._maps:
            places = (2 * np.dstack(self._maps) + 1) / self.camera.size - 1
            grid = torch.tensor(places[None], dtype=torch.float32, device=device)

        def rectify(color: Tensor) -> Tensor:
            planes = color.permute(2, 0, 1)[None].float()
            for axis, (sources, shares) in reductions:
                planes = (
                    (planes.transpose(axis, 3)[..., sources] * shares).sum(4).transpose(axis, 3)
                )
            if grid is not None:
                planes = functional.grid_sample(planes, grid, align_corners=False)
            return planes[0].permute(1, 2, 0).round().to(torch.uint8).contiguous()

        return rectify


def _area_taps(old: int, new: int) -> tuple[Array, Array]:
    """For each new pixel along an axis, the old ones under it and the share that each covers."""
    ratio = old / new
    starts = np.arange(new)[:, None] * ratio
    sources = np.floor(starts) + np.arange(math.ceil(ratio) + 1)
    covered = (np.minimum(sources + 1, starts + ratio) - np.maximum(sources, starts)).clip(min=0)
    return sources.clip(max=old - 1).astype(np.int64), (covered / ratio).astype(np.float32)
