"""Three simulated cameras. These numbers define the benchmark of maps: never change them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Depth, Size
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.evaluation.rough_sensor import measure_roughly
from spfnet_ros.geometry.cameras import Calibration, Camera
from spfnet_ros.simulation.rooms.rendering import render
from spfnet_ros.simulation.rooms.room import Room
from spfnet_ros.simulation.tof import TofSensor


class RoomCamera(NamedTuple):
    rig: Calibration
    measure: Callable[[Scene, Size, np.random.Generator], Depth]
    rays: int  # along each side of a sensor pixel

    def depth_from(self, room: Room, pose: Array, random: np.random.Generator) -> Depth:
        """`pose` is the colour camera's. The sensor looks from its own place beside that."""
        sensor = self.rig.depth
        fine = sensor.resized((self.rays * sensor.width, self.rays * sensor.height))
        seen = render(room, fine, pose @ self.rig.depth_to_color, oversampling=1)
        return self.measure(seen.scene, sensor.size, random)


def _rig(
    color: tuple[int, int, float], depth: tuple[int, int, float], baseline: float
) -> Calibration:
    """Each camera is a width, a height and a focal length."""
    cameras = (Camera(w, h, f, f, (w - 1) / 2, (h - 1) / 2) for w, h, f in (color, depth))
    return Calibration(next(cameras), next(cameras), (baseline, 0, 0, 0, 0, 0, 1))


CAMERAS = {
    "phone": RoomCamera(_rig((1024, 768, 848), (256, 192, 212), 0), measure_roughly, rays=4),
    "tof": RoomCamera(
        _rig((640, 480, 560), (224, 172, 212), 0.025), TofSensor(noise=0.01, blur=0.3).measure, 3
    ),
    "azure_kinect": RoomCamera(
        _rig((1280, 720, 612), (640, 576, 505), -0.032),
        TofSensor(noise=0.002, dropouts=0.01, edge_dropouts=30, blur=0.4).measure,
        rays=2,
    ),
}
