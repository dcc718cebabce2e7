"""A random room, full of a catalogue's furniture. Lengths are in metres, and Y is up."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import open3d
from catalogue import Model, Part, parts_of
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from spfnet_ros.arrays import Array, Color
from spfnet_ros.simulation.randomness import log_uniform

_SMALL = 0.55  # a thing with no longer side is put on top of others
_LARGE_THINGS, _SMALL_THINGS = 1.2, 1.5  # tries for each square metre of floor
_PICTURES, _RUGS = 2, 2  # on each wall, and on the floor
_REPAINTED_SHARE = 0.4  # of plain parts: most of the catalogue is white or grey


class Room(NamedTuple):
    size: Array  # it reaches from the origin to here
    parts: list[Part]
    things: Array  # Nx3: the middle of each piece of furniture
    rays: open3d.t.geometry.RaycastingScene


def furnish(models: list[Model], photo: Callable[[], Color], random: Generator) -> Room:
    size = random.uniform((3, 2.4, 3), (7, 3.2, 7))
    area = size[0] * size[2]
    large = [model for model in models if max(model.size) > _SMALL]
    small = [model for model in models if max(model.size) <= _SMALL]
    parts, things, taken = [], [], np.empty((0, 3))
    for number in random.integers(len(large), size=round(_LARGE_THINGS * area)):
        model, place = large[number], random.uniform(0, size)
        place[1], radius = model.elevation, (model.size[0] + model.size[2]) / 4
        if (np.hypot(*(taken[:, :2] - place[::2]).T) > taken[:, 2] + radius).all():
            taken = np.vstack([taken, (*place[::2], radius)])
            parts += _placed(model, place, random)
            things.append(np.add(place, (0, model.size[1] / 2, 0)))
    paints = [part.paint for part in parts if part.paint.ndim == 3] + [photo()]
    parts += _shell(size, paints, photo, random)

    below = _rays_of(parts)
    for number in random.integers(len(small), size=round(_SMALL_THINGS * area)):
        place = things[random.integers(len(things))] + random.normal(0, 0.3, 3)
        place = np.clip((place[0], 1.6, place[2]), 0.1, size - 0.1)
        drop = below.cast_rays(np.float32([[*place, 0, -1, 0]]))["t_hit"].item()
        parts += _placed(small[number], place - (0, min(drop, place[1]), 0), random)
    return Room(size, parts, np.array(things), _rays_of(parts))


def _placed(model: Model, place: Array, random: Generator) -> list[Part]:
    turn = Rotation.from_euler("y", random.uniform(0, 2 * np.pi))
    return [
        part._replace(
            vertices=turn.apply(part.vertices) + place,
            paint=_plain_paint(random)
            if part.paint.ndim == 1 and random.random() < _REPAINTED_SHARE
            else part.paint,
        )
        for part in parts_of(model)
    ]


def _shell(
    size: Array, textures: list[Color], photo: Callable[[], Color], random: Generator
) -> list[Part]:
    """The walls, floor and ceiling, with flat pictures and rugs, whose edges are none in depth."""
    parts = []
    for axis in range(3):
        first, second = np.delete(np.diag(size), axis, 0)
        for side in (0, 1):
            is_floor, outward = (axis, side) == (1, 0), np.eye(3)[axis] * (2 * side - 1)
            corner = side * size * np.abs(outward)
            paint = _plain_paint(random) // 2 + np.uint8(110)
            if random.random() < (0.9 if is_floor else 0.35):
                paint = textures[random.integers(len(textures))]
            parts.append(_sheet(corner, first, second, paint, log_uniform(random, 2, 16)))
            for layer in range(_PICTURES if axis != 1 else _RUGS * is_floor):
                start, share = random.uniform(0, 0.7, 2), random.uniform(0.08, 0.35, 2)
                at = corner + start[0] * first + start[1] * second - 3e-4 * (layer + 1) * outward
                parts.append(_sheet(at, share[0] * first, share[1] * second, photo(), 1))
    return parts


def _sheet(corner: Array, first: Array, second: Array, paint: Array, repeats: float) -> Part:
    uv = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    return Part(
        corner + uv @ (first, second), np.array([(0, 1, 2), (0, 2, 3)]), uv * repeats, paint
    )


def _plain_paint(random: Generator) -> Array:
    tint = np.exp(random.normal(0, log_uniform(random, 0.03, 0.6), 3))
    return np.clip(random.uniform(20, 235) * tint, 8, 245).astype(np.uint8)


def _rays_of(parts: list[Part]) -> open3d.t.geometry.RaycastingScene:
    rays = open3d.t.geometry.RaycastingScene()
    for part in parts:
        rays.add_triangles(part.vertices.astype(np.float32), part.faces.astype(np.uint32))
    return rays
