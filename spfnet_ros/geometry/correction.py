"""A small rotation by which the depth misses the colour, and how a frame makes up for it.

Nobody knows which of the two cameras TF has right, so the depth's points must stay where they are.
The output image therefore moves by whole pixels onto the colour image, and its principal point
moves with it. No pinhole can express the rest, such as roll. For that, the colour that guides the
network is turned to meet the depth.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from spfnet_ros.arrays import Array
from spfnet_ros.geometry.cameras import Camera


class Placement(NamedTuple):
    shift: tuple[int, int]  # pixels right and down, by which the output moves
    warp: Array  # 3x3 float32: from a pixel of the output before that, to the colour that guides it


class Correction(NamedTuple):
    rotation: tuple[float, ...] = (0.0, 0.0, 0.0)  # vector in the colour camera's frame, radians
    tolerance: float = 0.0  # radians. A smaller remainder is not worth resampling the colour for.
    uses_color: bool = True  # false if the colour fits nowhere, and must not guide the network

    def placement(self, camera: Camera) -> Placement:
        """`camera` is the output's pinhole."""
        warp = np.eye(3)
        if not any(self.rotation):
            return Placement((0, 0), warp.astype(np.float32))
        moves = displacements(self.rotation, camera)
        at_centre = moves[len(moves) // 2] * (camera.fx, camera.fy)
        shift = np.rint(at_centre)
        warp[:2, 2] = shift
        if np.abs(moves - moves[len(moves) // 2]).max() > self.tolerance:
            warp[:2, 2] -= at_centre  # so that the guide is as sharp as the image at its centre
            turn = Rotation.from_rotvec(self.rotation).as_matrix()
            warp = warp @ camera.matrix @ turn @ np.linalg.inv(camera.matrix)
        return Placement((int(shift[0]), int(shift[1])), warp.astype(np.float32))


def displacements(rotation: Array | tuple[float, ...], camera: Camera) -> Array:
    """Return 9x2 changes of x/z and y/z, on a grid over the view. The fifth is at its centre."""
    steps = np.array([-0.4, 0, 0.4])
    x, y = np.meshgrid(steps * camera.width / camera.fx, steps * camera.height / camera.fy)
    rays = np.column_stack([x.ravel(), y.ravel(), np.ones(9)])
    turned = Rotation.from_rotvec(rotation).apply(rays)
    return np.asarray(turned[:, :2] / turned[:, 2:] - rays[:, :2])
