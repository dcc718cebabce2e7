"""Bring the colour image to the output's size and remove its distortion."""

import cv2
import numpy as np

from spfnet_ros.arrays import Color, Size, size_of
from spfnet_ros.geometry.cameras import Camera


class ColorRectifier:
    def __init__(self, raw: Camera, size: Size) -> None:
        reduced = raw.resized(size)
        self.camera, self._maps = reduced.pinhole(), None
        if raw.lens.distorts:
            columns, rows = (
                # A fold has no source pixel. Within half a pixel of the border there is one.
                np.where(abs(place - (extent - 1) / 2) <= extent / 2, place.clip(0, extent - 1), -2)
                for place, extent in zip(reduced.project(*self.camera.rays()), size, strict=True)
            )
            # In fixed point, to 1/32 of a pixel, they are faster to use.
            self._maps = cv2.convertMaps(columns.astype("f4"), rows.astype("f4"), cv2.CV_16SC2)

    def rectify(self, color: Color) -> Color:
        """Return a new image, black where the raw one does not reach."""
        if size_of(color) != self.camera.size or not self._maps:
            # Reducing first averages the fine detail that remap alone would alias.
            color = cv2.resize(color, self.camera.size, interpolation=cv2.INTER_AREA)
        if not self._maps:
            return color
        places, fractions = self._maps
        return cv2.remap(color, places, fractions, cv2.INTER_LINEAR)
