"""Lens distortion, between ideal and recorded coordinates. Both are divided by the focal length."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation

from spfnet_ros.arrays import Array
from spfnet_ros.errors import CalibrationError

INVERSE = "inverse_"  # before a model's name: its polynomial leads from recorded to ideal

# As ROS, OpenCV, Kalibr and the cameras' SDKs call them, in lower case and without punctuation.
_POLYNOMIAL = re.compile(
    r"plumbbob|rational(polynomial)?|radtan8?|radialtangential|(full)?opencv|pinhole(radtan)?"
    r"|(modified|inverse)?brown(conrady)?(k6)?"
)
_FISHEYE = re.compile(r"(pinhole)?equi(distant)?|(opencv)?fisheye|kannalabrandt4?|kb4")
_ANGLES = np.radians(np.arange(0, 89, 0.25))
_FOLD_SAMPLES = 8  # a shorter fall is a pole and a zero that nearly cancel, not a fold
_TABLE_SIZE = 4096
_TANGENTIAL_PASSES = 4
_MOST_TANGENTIAL = 0.25  # real lenses stay under a tenth of this


@dataclass(frozen=True)
class Lens:
    """No distortion, or OpenCV's k1 k2 p1 p2 k3 k4 k5 k6, or a fisheye's k1 k2 k3 k4."""

    coefficients: tuple[float, ...] = ()
    is_fisheye: bool = False
    is_inverse: bool = False
    prism: tuple[float, ...] = ()  # OpenCV's s1 s2 s3 s4, unless they are all 0
    tilt: tuple[float, ...] = ()  # of the sensor about x and y in radians, unless both are 0

    @classmethod
    def parse(cls, model: str, values: Sequence[float]) -> "Lens":
        """Go by the number of values as well as the name: drivers label eight `plumb_bob`."""
        name, is_inverse = _plain(model), False
        # RealSense's "inverse Brown-Conrady" is an ordinary lens, which its driver calls plumb_bob.
        if model.startswith(INVERSE) and not _POLYNOMIAL.fullmatch(name):
            name, is_inverse = _plain(model.removeprefix(INVERSE)), True
        if not np.isfinite(values).all():
            raise CalibrationError(f"the distortion coefficients are not finite: {list(values)}")
        if _FISHEYE.fullmatch(name) and len(values):
            return cls(_fisheye_coefficients(tuple(values)), True, is_inverse)
        if not any(values):
            return cls()
        is_unnamed_polynomial = not name and len(values) > 4  # four could be a fisheye's
        if not (_POLYNOMIAL.fullmatch(name) or is_unnamed_polynomial):
            raise CalibrationError(
                f"distortion model {model!r} is not one of plumb_bob, rational_polynomial "
                "and equidistant. Calibrate with one of those, or rectify the images first"
            )
        if len(values) not in (4, 5, 8, 12, 14) and (len(values) < 8 or any(values[8:])):
            raise CalibrationError(
                f"{model} takes 4, 5, 8, 12 or 14 coefficients, not {len(values)}"
            )
        if max(abs(values[2]), abs(values[3])) > _MOST_TANGENTIAL:
            raise CalibrationError(
                f"the distortion {list(values)} describes no real lens: the third and fourth "
                "numbers are far too large. The order must be k1 k2 p1 p2 k3 k4 k5 k6"
            )
        prism, tilt = (tuple(part) if any(part) else () for part in (values[8:12], values[12:]))
        return cls((*values, 0.0, 0.0, 0.0, 0.0)[:8], False, is_inverse, prism, tilt)

    @property
    def distorts(self) -> bool:
        return bool(self.coefficients)

    def distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        """NaN beyond the angle at which the model folds back into the image."""
        if not self.distorts:
            return x, y
        if self.is_fisheye:
            radius = _radius(x, y)
            x, y = (axis * (np.arctan(radius) / radius) for axis in (x, y))
        return self._unbend(x, y) if self.is_inverse else self._bend(x, y)

    def undistort(self, x: Array, y: Array) -> tuple[Array, Array]:
        """NaN where no ray from in front of the camera lands."""
        if not self.distorts:
            return x, y
        x, y = self._bend(x, y) if self.is_inverse else self._unbend(x, y)
        if self.is_fisheye:
            angle = _radius(x, y)
            gain = np.where(angle <= _ANGLES[-1], np.tan(angle) / angle, np.nan)
            return x * gain, y * gain
        return x, y

    def _bend(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The model's polynomial. For a fisheye, x and y are angles."""
        radius2 = x * x + y * y
        gain = np.where(radius2 <= self._fold_radius() ** 2, self._radial_gain(radius2), np.nan)
        shift_x, shift_y = self._tangential(x, y)
        x, y = x * gain + shift_x, y * gain + shift_y
        return _projected(self._onto_tilted_sensor(), x, y) if self.tilt else (x, y)

    def _unbend(self, bent_x: Array, bent_y: Array) -> tuple[Array, Array]:
        # A table, because iterating the radial part diverges at the rim of a wide lens.
        radii = np.tan(np.linspace(0, np.arctan(self._fold_radius()), _TABLE_SIZE))
        bent_radii = np.maximum.accumulate(_without_spikes(radii * self._radial_gain(radii**2)))
        if self.tilt:
            bent_x, bent_y = _projected(np.linalg.inv(self._onto_tilted_sensor()), bent_x, bent_y)
        x, y = bent_x, bent_y
        is_radial = self.is_fisheye or not any(self.coefficients[2:4] + self.prism)
        for _ in range(1 if is_radial else _TANGENTIAL_PASSES):
            shift_x, shift_y = self._tangential(x, y)
            x, y = bent_x - shift_x, bent_y - shift_y
            radius = _radius(x, y)
            gain = np.interp(radius, bent_radii, radii, right=np.nan) / radius
            x, y = x * gain, y * gain
        return x, y

    def _tangential(self, x: Array, y: Array) -> tuple[Array, Array]:
        p1, p2 = (0, 0) if self.is_fisheye else self.coefficients[2:4]
        shared, radius2 = 2 * (p1 * y + p2 * x), x * x + y * y
        along_x: float | Array = p2
        along_y: float | Array = p1
        if self.prism:
            s1, s2, s3, s4 = self.prism
            along_x, along_y = along_x + s1 + s2 * radius2, along_y + s3 + s4 * radius2
        return x * shared + along_x * radius2, y * shared + along_y * radius2

    def _onto_tilted_sensor(self) -> Array:
        """A 3x3 homography, which keeps the optical axis at (0, 0)."""
        turn = Rotation.from_euler("xy", np.negative(self.tilt)).as_matrix()
        x, y, z = turn[:, 2]
        return np.asarray(np.array([[z, 0, -x], [0, z, -y], [0, 0, 1]]) @ turn)

    def _radial_gain(self, radius2: Array) -> Array:
        polynomial = np.polynomial.polynomial.polyval
        if self.is_fisheye:
            return np.asarray(polynomial(radius2, (1, *self.coefficients)))
        k1, k2, _, _, k3, k4, k5, k6 = self.coefficients
        with np.errstate(divide="ignore", invalid="ignore"):
            gain = polynomial(radius2, (1, k1, k2, k3)) / polynomial(radius2, (1, k4, k5, k6))
        return np.asarray(gain)

    def _fold_radius(self) -> float:
        radii = _ANGLES if self.is_fisheye else np.tan(_ANGLES)
        recorded = radii * self._radial_gain(radii**2)
        wrong = (np.diff(recorded) <= 0) | (recorded[1:] <= 0)
        folds = np.lib.stride_tricks.sliding_window_view(wrong, _FOLD_SAMPLES).all(1)
        return float(radii[folds.argmax()] if folds.any() else radii[-1])


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _projected(homography: Array, x: Array, y: Array) -> tuple[Array, Array]:
    x, y, z = (row[0] * x + row[1] * y + row[2] for row in homography)
    return x / z, y / z


def _radius(x: Array, y: Array) -> Array:
    return np.asarray(np.maximum(np.hypot(x, y), 1e-10))


def _without_spikes(curve: Array) -> Array:
    """A running median leaves a rising curve as it is, but for a pole that a zero cancels."""
    side = 2 * round(_FOLD_SAMPLES * _TABLE_SIZE / len(_ANGLES)) + 1
    return np.asarray(median_filter(curve, side, mode="nearest"))


def _fisheye_coefficients(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(values) >= 4 and not any(values[4:]):
        return values[:4]
    if len(values) == 8 and not any(values[2:4] + values[6:]):
        return values[:2] + values[4:6]  # Orbbec keeps the order k1 k2 p1 p2 k3 k4 k5 k6
    raise CalibrationError(f"equidistant takes 4 coefficients, not {list(values)}")
