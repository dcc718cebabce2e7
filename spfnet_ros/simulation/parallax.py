"""A ToF sensor that stands beside the colour camera, registered as the node would do it."""

from dataclasses import replace

import numpy as np

from spfnet_ros.arrays import GREY, Depth, Size, size_of
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.geometry.cameras import Calibration, Camera
from spfnet_ros.runtime.windows import window_max
from spfnet_ros.settings import WIDEST_OUTPUT, Settings
from spfnet_ros.simulation.tof import TofSensor
from spfnet_ros.view.registration import Registration
from spfnet_ros.view.view import View

_FOCAL_LENGTH = 500.0  # pixels; only its product with the baseline matters
_WIDEST_DISOCCLUSION = 15  # pixels
_SETTINGS = Settings(max_width=WIDEST_OUTPUT, filter=False)

Offset = tuple[float, float]


def measure_from_aside(
    scene: Scene,
    sensor: TofSensor,
    size: Size,
    random: np.random.Generator,
    *,
    parallax: Offset,
    calibration_error: Offset = (0.0, 0.0),
) -> Depth:
    """The readings at the colour image's size, with shadows where the sensor could not see.

    `parallax` is how far the baseline moves a point one metre away. Both offsets are in colour
    pixels.
    """
    width, height = size_of(scene.depth)
    color = Camera(width, height, _FOCAL_LENGTH, _FOCAL_LENGTH, (width - 1) / 2, (height - 1) / 2)
    sensor_to_color = np.eye(4)
    sensor_to_color[:2, 3] = np.divide(parallax, _FOCAL_LENGTH)
    # The two views coincide at the scene's median depth, as those of a toed-in pair do.
    shift_x, shift_y = np.divide(parallax, np.nanmedian(scene.depth))
    aside = replace(color, cx=color.cx + shift_x, cy=color.cy + shift_y)
    seen = _moved(scene, Registration(color, aside, np.linalg.inv(sensor_to_color)))
    reading = sensor.measure(seen, size, random).astype(np.float32)

    believed = replace(
        aside, cx=aside.cx + calibration_error[0], cy=aside.cy + calibration_error[1]
    )
    view = View(Calibration(color, believed.resized(size), sensor_to_color), _SETTINGS)
    return view.trace(reading, reading).depth(reading)


def _moved(scene: Scene, registration: Registration) -> Scene:
    """The scene from another place. What was hidden is taken to be more of the background."""
    truth = np.array(scene.depth, np.float32)
    lines = registration.trace(truth)
    depth = lines.depth(truth)
    behind = window_max(np.fmax(depth, np.float32(0)), (_WIDEST_DISOCCLUSION,) * 2)
    color = np.dstack([lines.sample(scene.color[..., channel], GREY) for channel in range(3)])
    return Scene(color, np.where(np.isnan(depth) & (behind > 0), behind, depth))
