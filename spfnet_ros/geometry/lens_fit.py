"""Find the lens that an organised point cloud was made with, from its points' own rays."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Size
from spfnet_ros.errors import CalibrationError
from spfnet_ros.geometry.cameras import Camera

_MOST_RAYS, _LEAST_RAYS = 1500, 12
_TOLERANCE = 0.5  # pixels, RMS. Coordinates in whole millimetres leave about half of that.
_WORTH_DISTORTION = 0.02  # pixels, RMS, that a model with more coefficients must gain
_UNSEEN_MISS = 1000.0  # pixels, for a ray that a lens does not image at all
_ROUNDS = 3


class Rays(NamedTuple):
    """Of N points: each one's pixel, and x/z and y/z."""

    size: Size
    columns: Array
    rows: Array
    x: Array
    y: Array

    @classmethod
    def of(cls, coordinates: Sequence[Array]) -> "Rays":
        """From HxW planes of x, y and z. Drivers mark an invalid point by NaN or by zeros."""
        height, width = coordinates[2].shape
        is_valid = np.isfinite(coordinates[2]) & (coordinates[2] != 0)
        pixels = np.flatnonzero(is_valid)
        if len(pixels) > _MOST_RAYS:  # at random: a stride could stay in one column
            pixels = pixels[np.random.default_rng(0).integers(len(pixels), size=_MOST_RAYS)]
        rows, columns = np.divmod(pixels, width)
        x, y, z = (plane[rows, columns].astype(float) for plane in coordinates)
        if (z < 0).sum() > 0.1 * len(z):
            raise _no_lens("its points do not all lie ahead along z")
        kept = np.isfinite(x + y) & (z > 0)
        return cls((width, height), columns[kept], rows[kept], (x / z)[kept], (y / z)[kept])

    def miss_of(self, camera: Camera) -> float:
        """The RMS pixels between where `camera` puts the points and where they are."""
        if camera.size != self.size:
            return _UNSEEN_MISS
        columns, rows = camera.project(self.x, self.y)
        misses = np.fmin(np.hypot(columns - self.columns, rows - self.rows), _UNSEEN_MISS)
        return float(np.sqrt(np.square(misses).sum() / max(len(misses), 1)))

    def belong_to(self, camera: Camera) -> bool:
        return self.miss_of(camera) < _TOLERANCE


def fit_lens(rays: Rays) -> Camera:
    """The simplest of a pinhole, `plumb_bob` and `equidistant` that explains the rays."""
    if len(rays.x) < _LEAST_RAYS or not (np.ptp(rays.columns) and np.ptp(rays.rows)):
        raise CalibrationError("the point cloud has too few valid points to tell its lens")
    if min(np.polyfit(rays.columns, rays.x, 1)[0], np.polyfit(rays.rows, rays.y, 1)[0]) <= 0:
        raise _no_lens("x does not grow along its rows, or y down its columns")
    x, y = rays.x, rays.y
    r2, ones = x * x + y * y, np.ones_like(x)
    tangential = np.stack([2 * x * y, r2 + 2 * y * y]), np.stack([r2 + 2 * x * x, 2 * x * y])
    ideal, angle = np.stack([x, y]), np.arctan(np.sqrt(r2))
    by_angle = ideal * np.divide(angle, np.sqrt(r2), out=ones, where=r2 > 0)
    models: tuple[tuple[str, Array, list[Array]], ...] = (
        ("plumb_bob", ideal, []),
        ("plumb_bob", ideal, [ideal * r2, ideal * r2**2, *tangential, ideal * r2**3]),
        ("equidistant", by_angle, [by_angle * angle**power for power in (2, 4, 6, 8)]),
    )
    best, least_miss = None, np.inf
    for model, base, terms in models:
        with suppress(CalibrationError):  # its numbers describe no lens
            camera = _fitted(rays, model, base, terms)
            if (miss := rays.miss_of(camera)) < least_miss - _WORTH_DISTORTION:
                best, least_miss = camera, miss
    if best is None or least_miss >= _TOLERANCE:
        raise _no_lens(f"the best one misses its points by {least_miss:.1f} pixels")
    return best


def _fitted(rays: Rays, model: str, base: Array, terms: list[Array]) -> Camera:
    """A pixel is centre + focal * (`base` + the `terms` by their coefficients). All are 2xN.

    That is linear in the products with fx, once fy / fx is known. So it is solved in rounds.
    """
    pixels, aspect = np.stack([rays.columns, rays.rows]).ravel(), 1.0
    along_x, along_y = (np.broadcast_to(axis, base.shape) for axis in np.eye(2)[..., None])
    for _ in range(_ROUNDS):
        gain = along_x + aspect * along_y
        columns = [base * along_x, base * along_y, along_x, along_y, *(gain * t for t in terms)]
        design = np.stack([column.ravel() for column in columns], axis=1)
        fx, fy, cx, cy, *products = np.linalg.lstsq(design, pixels, rcond=None)[0].tolist()
        aspect = fy / fx
    return Camera(*rays.size, fx, fy, cx, cy, [product / fx for product in products], model)


def _no_lens(reason: str) -> CalibrationError:
    return CalibrationError(
        f"the point cloud fits no lens: {reason}. It must be one camera's, in its optical frame, "
        "with x right, y down and z ahead. Turn off any transform in the driver, or give its depth "
        "image"
    )
