"""Generated scenes as a low robot's ToF camera sees them, with mixed pixels, noise and dropouts."""

from typing import NamedTuple

import numpy as np

from support.costmap import camera_mount
from support.scenes import pinhole

_SAMPLES = 4  # rays along each side of a sensor pixel
_SENSORS = pinhole(80, 60, 72), pinhole(120, 90), pinhole(160, 120), pinhole(224, 172, 205)


class Box(NamedTuple):
    """Bounds in metres in the robot's frame: x ahead, y left and z up."""

    x: tuple = (-np.inf, np.inf)
    y: tuple = (-np.inf, np.inf)
    z: tuple = (0, np.inf)


FLOOR, WALL = Box(z=(-1, 0)), Box(x=(3.8, 4))  # the wall is past the marking range


class Shot(NamedTuple):
    camera: object
    mount: np.ndarray
    thing: Box
    readings: np.ndarray
    is_on_thing: np.ndarray  # the sensor pixels that see nothing else


def trace(boxes, mount, camera):
    """Exact depth, and +Inf where a ray hits nothing."""
    directions = np.stack(np.broadcast_arrays(*camera.rays(), 1.0)).astype(np.float32)
    directions = np.tensordot(np.float32(mount[:3, :3]), directions, 1)  # 3xHxW
    depth = np.full(directions.shape[1:], np.inf, np.float32)
    for box in boxes:
        crossings = np.float32(np.transpose(box) - mount[:3, 3])[..., None, None] / directions
        enters, leaves = crossings.min(axis=0).max(axis=0), crossings.max(axis=0).min(axis=0)
        depth = np.where((enters > 0) & (enters <= leaves), np.minimum(depth, enters), depth)
    return depth


def _thing(kind, random, pixel):
    """`pixel` is a sensor pixel's width at one metre."""
    x, y = random.uniform(0.8, 2.6), random.uniform(-0.3, 0.3)
    thin = random.uniform(1.2, 3) * pixel * x
    if kind == "kerb":
        return Box(
            (x, x + random.uniform(0.05, 0.3)), (y - 0.4, y + 0.4), (0, random.uniform(0.07, 0.12))
        )
    if kind == "pole":
        return Box((x, x + 0.01), (y, y + thin), (0, 1))
    if kind == "wire":
        return Box((x, x + 0.01), (y - 0.5, y + 0.5), (z := random.uniform(0.1, 0.3), z + thin))
    return Box((x, x + 0.3), (y - 0.2, y + 0.2), (0, random.uniform(0.15, 0.6)))


def shoot(kind, seed):
    """A kerb, pole, wire or box on the floor before a wall."""
    random = np.random.default_rng(seed)
    camera = _SENSORS[seed % len(_SENSORS)]
    mount = camera_mount(random.uniform(0.2, 0.5), pitch=random.uniform(0, 12))
    thing, fine = (
        _thing(kind, random, 1 / camera.fx),
        camera.resized(np.multiply(camera.size, _SAMPLES)),
    )
    room, own = trace([FLOOR, WALL], mount, fine), trace([thing], mount, fine)
    depth = np.minimum(room, own)

    def gathered(image):
        return image.reshape(camera.height, _SAMPLES, camera.width, _SAMPLES).mean(axis=(1, 3))

    light = depth ** -float(random.choice([0, 2]))  # some sensors weigh the near surface more
    readings = gathered(light * depth) / gathered(light)
    readings *= random.normal(1, random.uniform(0.002, 0.015), readings.shape).astype(np.float32)
    readings[random.random(readings.shape) < random.choice([0, 0.03])] = np.nan
    return Shot(camera, mount, thing, readings, gathered(own < room) == 1)
