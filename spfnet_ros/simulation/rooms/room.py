"""A room: walls, furniture, paints and a lamp."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np
from numpy.random import Generator

from spfnet_ros.arrays import Array, Color
from spfnet_ros.simulation.paints import painted_picture, random_texture
from spfnet_ros.simulation.randomness import log_uniform
from spfnet_ros.simulation.rooms import furniture
from spfnet_ros.simulation.rooms.solids import Coat, Solid, block, standing_at

TEXTURE_SIDE = 128  # pixels
AISLE = 0.9  # metres that furniture leaves free along the walls, for the camera

_TEXTURES = 10
_WALL = 0.1  # metres thick
_BLACK_SHARE, _GLOSSY_SHARE, _PLAIN_SHARE = 0.06, 0.2, 0.45  # of paints
_TEST_STREAM = 1 << 20  # sets the seeds of test rooms apart from all others


@dataclass(frozen=True, eq=False)
class Room:
    """The floor's centre is the origin. Arrays with an N have a row for each solid."""

    size: Array  # metres along x, y and z
    shapes: Array  # N
    placements: Array  # Nx4x4, from the unit shape to the room
    objects: Array  # N: the piece that it is part of
    # Nx7: red, green and blue from 0 to 1, the texture's number, its share of the colour, its
    # pixels per metre, and gloss
    paints: Array
    textures: Array  # T x TEXTURE_SIDE x TEXTURE_SIDE x 3 uint8
    lamp: Array  # x, y and z
    ambient: float  # share of the light that casts no shadow

    @cached_property
    def to_unit_shapes(self) -> Array:
        return np.linalg.inv(self.placements)

    def with_piece(self, solids: Iterable[Solid], random: Generator) -> "Room":
        shapes, placements, coats = zip(*solids, strict=True)
        paints = np.array([_paint(coat, random) for coat in Coat], np.float32)
        number = self.objects.max(initial=-1) + 1
        return replace(
            self,
            shapes=np.append(self.shapes, shapes).astype(np.int32),
            placements=np.concatenate([self.placements, placements]),
            objects=np.append(self.objects, [number] * len(shapes)),
            paints=np.concatenate([self.paints, paints[list(coats)]]),
        )


def training_room(random: Generator, photo: Callable[[], Color] | None = None) -> Room:
    """`photo` gives a square picture to texture things with. Without it, they are painted."""
    return _furnished(furniture.FOR_TRAINING, photo or _painter(random), random)


def held_out_room(number: int) -> Room:
    """A room for tests, with furniture that training never sees. It needs no data."""
    random = np.random.default_rng([_TEST_STREAM, number])
    return _furnished(furniture.FOR_TESTING, _painter(random), random)


def _painter(random: Generator) -> Callable[[], Color]:
    return partial(painted_picture, TEXTURE_SIDE, random)


def _furnished(
    pieces: tuple[furniture.Piece, ...], photo: Callable[[], Color], random: Generator
) -> Room:
    size = random.uniform((5, 5, 2.4), (7.5, 6.5, 3.2))
    side = TEXTURE_SIDE, TEXTURE_SIDE
    room = Room(
        size,
        shapes=np.empty(0, np.int32),
        placements=np.empty((0, 4, 4)),
        objects=np.empty(0, int),
        paints=np.empty((0, 7), np.float32),
        textures=np.stack(
            [random_texture(cv2.resize(photo(), side), random) for _ in range(_TEXTURES)]
        ),
        lamp=size * (*random.uniform(-0.3, 0.3, 2), 0.95),
        ambient=random.uniform(0.35, 0.9),
    )
    outer = size + _WALL  # the slabs overlap, so that no ray slips through a seam
    for z in (-_WALL / 2, size[2] + _WALL / 2):
        room = room.with_piece([block((0, 0, z), (*outer[:2], _WALL))], random)
    for quarter in range(4):
        length, away = outer[quarter % 2], size[1 - quarter % 2] / 2
        turn = standing_at(0, 0, quarter * np.pi / 2)
        wall = block((0, away + _WALL / 2, size[2] / 2), (length, _WALL, size[2]))
        skirting = block((0, away, 0.04), (length, 0.03, 0.08), Coat.TRIM)
        hung = standing_at(random.uniform(-0.35, 0.35) * length, away, 0)
        posters = [solid.moved(hung) for solid in furniture.poster(random)]
        room = room.with_piece([solid.moved(turn) for solid in (wall, skirting, *posters)], random)
    reach = size[:2] / 2 - AISLE - 0.6
    for _ in range(random.integers(9, 16)):
        x, y = random.uniform(-reach, reach)
        place = standing_at(x, y, random.uniform(0, 2 * np.pi))
        piece = pieces[random.integers(len(pieces))](random)
        room = room.with_piece((solid.moved(place) for solid in piece), random)
    return room


def _paint(coat: Coat, random: Generator) -> list[float]:
    base = random.uniform(0.15, 0.95) + random.normal(0, log_uniform(random, 0.02, 0.3), 3)
    share = random.uniform(0, 0.15) if random.random() < _PLAIN_SHARE else random.uniform(0.2, 1)
    if coat is Coat.PRINT:
        share = 1.0
    elif random.random() < _BLACK_SHARE:
        base, share = np.full(3, 0.04), 0.02
    texture, density = random.integers(_TEXTURES), log_uniform(random, 60, 500)
    gloss = random.uniform(0.2, 1) * (random.random() < _GLOSSY_SHARE)
    return [*base.clip(0.03, 1), float(texture), share, density, gloss]
