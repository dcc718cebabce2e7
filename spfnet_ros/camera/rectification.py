"""Bring the colour image to the output's size and remove its distortion."""

import cv2
import numpy as np

from spfnet_ros.arrays import Color, Size
from spfnet_ros.camera.calibration import Camera


class ColorRectifier:
    def __init__(self, raw: Camera, size: Size) -> None:
        reduced = raw.resized(size)
        self.camera = reduced.pinhole()
        self._maps = None
        if raw.lens.distorts:
            columns, rows = (
                # A fold has no source pixel. Within half a pixel of the border there is one.
                np.where(abs(place - (extent - 1) / 2) <= extent / 2, place.clip(0, extent - 1), -2)
                for place, extent in zip(reduced.project(*self.camera.rays()), size, strict=True)
            )
            self._maps = columns.astype(np.float32), rows.astype(np.float32)

    def rectify(self, color: Color) -> Color:
        """A new image, black where the raw one does not reach."""
        # Reducing first averages the fine detail that remap alone would alias.
        color = cv2.resize(color, self.camera.size, interpolation=cv2.INTER_AREA)
        return cv2.remap(color, *self._maps, cv2.INTER_LINEAR) if self._maps else color
