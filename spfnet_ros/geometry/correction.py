"""A small rotation by which the depth misses the colour, and how a frame makes up for it.

Nobody knows which of the two cameras TF has right, so the depth's points must stay where they are.
And mappers take the output's CameraInfo to be constant. So it is the colour image that is turned.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from spfnet_ros.arrays import Array
from spfnet_ros.geometry.cameras import Camera

CENTRE = ((0.0, 0.0),)  # the optical axis, as a list of places in x/z and y/z


class Placement(NamedTuple):
    color_shift: tuple[int, int]  # pixels right and down, by which the colour moves on average
    warp: Array  # 3x3 float32: from a pixel of the output to the rectified colour that it shows


class Correction(NamedTuple):
    rotation: tuple[float, ...] = (0.0, 0.0, 0.0)  # vector in the colour camera's frame, radians
    tolerance: float = 0.0  # radians. A smaller remainder is not worth resampling the colour for.
    uses_color: bool = True  # false if the colour fits nowhere, and must not guide the network
    focus: ArrayLike = CENTRE  # Nx2 places where the output should meet the colour best

    def placement(self, camera: Camera) -> Placement:
        """`camera` is the output's pinhole."""
        warp = np.eye(3)
        if not any(self.rotation):
            return Placement((0, 0), warp.astype(np.float32))
        carried = displacements(self.rotation, self.focus).mean(0)
        right, down = np.rint(carried * (camera.fx, camera.fy)).astype(int).tolist()
        remainder = displacements(self.rotation, across_view(camera)) - carried
        if np.abs(remainder).max() > self.tolerance:
            turn = Rotation.from_rotvec(self.rotation).as_matrix()
            warp = camera.matrix @ turn @ np.linalg.inv(camera.matrix)
        else:
            warp[:2, 2] = right, down
        return Placement((-right, -down), warp.astype(np.float32))


def displacements(rotation: ArrayLike, places: ArrayLike) -> Array:
    """Return how far a rotation vector moves Nx2 places. Both are in x/z and y/z."""
    rays = np.pad(places, ((0, 0), (0, 1)), constant_values=1)
    turned = Rotation.from_rotvec(rotation).apply(rays)
    return np.asarray(turned[:, :2] / turned[:, 2:] - rays[:, :2])


def across_view(camera: Camera) -> Array:
    """Return nine places that stand for the whole image, in x/z and y/z."""
    steps = [(x, y) for x in (-0.4, 0, 0.4) for y in (-0.4, 0, 0.4)]
    return np.asarray(np.multiply(steps, camera.size) / (camera.fx, camera.fy))
