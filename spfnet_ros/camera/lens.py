"""Lens distortion, from ideal to recorded coordinates. Both are divided by the focal length."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.errors import CalibrationError

_POLYNOMIAL_MODELS = ("plumb_bob", "rational_polynomial")
_ANGLES = np.radians(np.arange(0, 89, 0.25))
_FOLD_SAMPLES = 8  # a shorter fall is a pole and a zero that nearly cancel, not a fold


@dataclass(frozen=True)
class Lens:
    """No distortion, OpenCV's k1 k2 p1 p2 k3 k4 k5 k6, or a fisheye's k1 k2 k3 k4."""

    coefficients: tuple[float, ...] = ()
    is_fisheye: bool = False

    @classmethod
    def parse(cls, model: str, values: Sequence[float]) -> "Lens":
        """Go by the number of values as well as the name: drivers label eight `plumb_bob`."""
        if not np.isfinite(values).all():
            raise CalibrationError(f"the distortion coefficients are not finite: {list(values)}")
        if model == "equidistant" and len(values):
            return cls(_fisheye_coefficients(tuple(values)), is_fisheye=True)
        if not any(values):
            return cls()
        if model not in _POLYNOMIAL_MODELS:
            raise CalibrationError(
                f"distortion model {model!r} is not one of plumb_bob, rational_polynomial "
                "and equidistant"
            )
        if len(values) in (1, 2, 3, 6, 7) or any(values[8:]):
            raise CalibrationError(f"{model} takes 4, 5 or 8 coefficients, not {len(values)}")
        return cls((*values, 0.0, 0.0, 0.0, 0.0)[:8])

    @property
    def distorts(self) -> bool:
        return bool(self.coefficients)

    def distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        """NaN beyond the angle at which the model folds back into the image."""
        if not self.distorts:
            return x, y
        radius2 = x * x + y * y
        gain = np.where(radius2 <= self._fold_radius() ** 2, self._radial_gain(radius2), np.nan)
        if self.is_fisheye:
            return x * gain, y * gain
        p1, p2 = self.coefficients[2:4]
        shared = gain + 2 * (p1 * y + p2 * x)
        return x * shared + p2 * radius2, y * shared + p1 * radius2

    def _radial_gain(self, radius2: Array) -> Array:
        polynomial = np.polynomial.polynomial.polyval
        if self.is_fisheye:
            radius = np.sqrt(np.maximum(radius2, 1e-20))
            angle = np.arctan(radius)
            return np.asarray(angle / radius * polynomial(angle**2, (1, *self.coefficients)))
        k1, k2, _, _, k3, k4, k5, k6 = self.coefficients
        with np.errstate(divide="ignore", invalid="ignore"):
            gain = polynomial(radius2, (1, k1, k2, k3)) / polynomial(radius2, (1, k4, k5, k6))
        return np.asarray(gain)

    def _fold_radius(self) -> float:
        radii = np.tan(_ANGLES)
        recorded = radii * self._radial_gain(radii**2)
        wrong = (np.diff(recorded) <= 0) | (recorded[1:] <= 0)
        folds = np.lib.stride_tricks.sliding_window_view(wrong, _FOLD_SAMPLES).all(1)
        return float(radii[folds.argmax()] if folds.any() else radii[-1])


def _fisheye_coefficients(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(values) >= 4 and not any(values[4:]):
        return values[:4]
    if len(values) == 8 and not any(values[2:4] + values[6:]):
        return values[:2] + values[4:6]  # Orbbec keeps the order k1 k2 p1 p2 k3 k4 k5 k6
    raise CalibrationError(f"equidistant takes 4 coefficients, not {list(values)}")
