"""The sensor of the `tof-rough` protocol, whose outlines are fat, wavy and shifted.

It shares no code with the training simulator's outlines, so that the score does not reward a
network for learning that code's habits. These numbers define the protocol: never change them.
"""

import numpy as np
from scipy import ndimage

from spfnet_ros.arrays import Array, Depth, Size
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.tof import TofSensor

# Lengths are in sensor pixels.
_GROWTH = 0.5
_SHIFT = 0.6, -0.4  # x and y
_WAVINESS, _WAVES, _WAVELENGTHS = 0.35, 6, (6.0, 20.0)  # deviation along each axis
_STEP = 0.03  # log depth. A smaller change is the inside of a surface, which stays where it is.
_SENSOR = TofSensor(blur=0.3)


def measure_roughly(scene: Scene, size: Size, random: np.random.Generator) -> Depth:
    scale = scene.depth.shape[1] / size[0]
    is_known = np.isfinite(scene.depth)
    if not is_known.any():
        return _SENSOR.measure(scene, size, random)
    # Gaps in the truth take the nearest depth, or they would pin the outlines that they lie along.
    nearest = ndimage.distance_transform_edt(~is_known, return_distances=False, return_indices=True)
    depth = scene.depth[tuple(nearest)]

    reach = np.arange(-int(_GROWTH * scale), int(_GROWTH * scale) + 1)
    fat = ndimage.minimum_filter(
        depth, footprint=np.hypot(reach, reach[:, None]) <= _GROWTH * scale
    )
    places = np.indices(depth.shape) / scale  # rows, then columns
    sources = [
        scale * (place - shift + _waves(places, random))
        for place, shift in zip(places, _SHIFT[::-1], strict=True)
    ]
    moved = ndimage.map_coordinates(fat, sources, order=0, mode="nearest")
    believed = np.where(np.abs(np.log(moved / depth)) > _STEP, moved, depth)
    believed[~is_known] = np.nan
    return _SENSOR.measure(Scene(scene.color, believed), size, random)


def _waves(places: Array, random: np.random.Generator) -> Array:
    """A sum of plane waves over 2xHxW places."""
    total = np.zeros(places.shape[1:])
    for _ in range(_WAVES):
        direction, phase = random.uniform(0, 2 * np.pi, 2)
        along = np.cos(direction) * places[0] + np.sin(direction) * places[1]
        total += np.sin(2 * np.pi * along / random.uniform(*_WAVELENGTHS) + phase)
    return np.asarray(_WAVINESS * np.sqrt(2 / _WAVES) * total)
