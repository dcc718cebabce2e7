"""Things that robots meet. Each stands on the floor at the origin, and is at most 1.6 m wide."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from numpy.random import Generator

from spfnet_ros.simulation.randomness import log_uniform
from spfnet_ros.simulation.rooms.solids import BALL, BOX, CYLINDER, Coat, Solid, block, rod, wire

Piece = Callable[[Generator], Iterator[Solid]]

_FLAT = 0.001  # thickness of a rug or a poster


def _on_legs(width: float, depth: float, height: float, random: Generator) -> Iterator[Solid]:
    top, leg = log_uniform(random, 0.015, 0.08), log_uniform(random, 0.012, 0.07)
    splay, shape = random.choice([1, random.uniform(1, 1.3)]), random.choice([BOX, CYLINDER])
    yield block((0, 0, height), (width, depth, top))
    for x, y in product((-0.43 * width, 0.43 * width), (-0.43 * depth, 0.43 * depth)):
        yield rod((splay * x, splay * y, 0), (x, y, height), leg, shape=shape)


def _clutter(width: float, depth: float, height: float, random: Generator) -> Iterator[Solid]:
    """Books, cups and fruit on a surface."""
    for _ in range(random.integers(1, 7)):
        sides = [log_uniform(random, 0.03, 0.28) for _ in range(3)]
        x, y = random.uniform(-0.4, 0.4, 2) * (width, depth)
        coat, shape = Coat(int(random.integers(1, 3))), random.choice([BOX, BOX, CYLINDER, BALL])
        yield block((x, y, height + sides[2] / 2), sides, coat, shape)


def _spokes(count: int, radius: float, random: Generator) -> Iterator[tuple[float, float]]:
    for angle in random.uniform(0, 7) + np.arange(count) * 2 * np.pi / count:
        yield radius * np.cos(angle), radius * np.sin(angle)


def table(random: Generator) -> Iterator[Solid]:
    sizes = random.uniform((0.5, 0.4, 0.35), (1.5, 0.9, 0.8)).tolist()
    yield from _on_legs(sizes[0], sizes[1], sizes[2], random)
    yield from _clutter(sizes[0], sizes[1], sizes[2], random)


def chair(random: Generator) -> Iterator[Solid]:
    width, seat, top = random.uniform((0.36, 0.38, 0.75), (0.52, 0.5, 1.05))
    yield from _on_legs(width, width, seat, random)
    slat = log_uniform(random, 0.01, 0.05)
    for x in np.linspace(-0.45, 0.45, random.integers(2, 7)) * width:
        yield rod((x, width / 2, seat), (x, width / 2 + 0.05, top), slat, shape=BOX)
    yield block((0, width / 2 + 0.05, top), (width, 0.03, log_uniform(random, 0.04, 0.4)))


def swivel_chair(random: Generator) -> Iterator[Solid]:
    yield rod((0, 0, 0.08), (0, 0, 0.45), 0.05)
    for x, y in _spokes(5, 0.3, random):
        yield rod((0, 0, 0.12), (x, y, 0.07), 0.035)
        yield block((x, y, 0.03), (0.06, 0.06, 0.06), Coat.TRIM, BALL)
    yield block((0, 0, 0.48), (0.5, 0.48, 0.12), shape=random.choice([BALL, CYLINDER]))
    yield block((0, 0.26, 0.85), (0.46, 0.1, random.uniform(0.3, 0.6)), shape=BALL)
    for x in (-0.27, 0.27):
        yield from wire(np.array([(x, -0.1, 0.48), (x, -0.12, 0.68), (0.7 * x, 0.26, 0.72)]), 0.03)


def shelves(random: Generator) -> Iterator[Solid]:
    width, depth, height = random.uniform((0.5, 0.22, 0.7), (1.2, 0.45, 2.0))
    board = log_uniform(random, 0.015, 0.04)
    for x in (-width / 2, width / 2):
        yield block((x, 0, height / 2), (board, depth, height))
    if random.random() < 0.5:
        yield block((0, depth / 2, height / 2), (width, board, height))
    for z in np.linspace(0.08, height, int(height / 0.35) + 1):
        yield block((0, 0, z), (width, depth, board))
        yield from _clutter(width, depth, z, random)


def plant(random: Generator) -> Iterator[Solid]:
    pot, leaf = random.uniform(0.15, 0.4), log_uniform(random, 0.08, 0.3)
    yield block((0, 0, pot / 2), (pot, pot, pot), Coat.PRINT, CYLINDER)
    for _ in range(random.integers(4, 11)):
        tip = np.array([*random.normal(0, 0.17, 2), pot + random.uniform(0.15, 0.9)])
        yield rod((0, 0, pot), tip, log_uniform(random, 0.005, 0.016))
        for start in tip * random.uniform(0.7, 1, (3, 1)):
            end = start + random.normal(0, 0.6 * leaf, 3)
            yield rod(start, end, (leaf * random.uniform(0.2, 0.6), 0.01), Coat.BODY, BALL)


def sofa(random: Generator) -> Iterator[Solid]:
    width = random.uniform(0.7, 1.4)
    yield block((0, 0, 0.25), (width, 0.7, 0.3))
    yield block((0, 0.3, 0.55), (width, 0.18, 0.5))
    for x in (-width / 2, width / 2):
        yield rod((x, -0.35, 0.5), (x, 0.35, 0.5), 0.2, Coat.BODY)
        yield block((x / 2, 0.1, 0.55), random.uniform(0.2, 0.45, 3), Coat.PRINT, BALL)


def boxes(random: Generator) -> Iterator[Solid]:
    floor = 0.0
    for _ in range(random.integers(1, 4)):
        sides = random.uniform(0.12, 0.7, 3)
        centre = (*random.normal(0, 0.08, 2), floor + sides[2] / 2)
        yield block(centre, sides, Coat(int(random.integers(3))))
        floor += sides[2]


def lamp(random: Generator) -> Iterator[Solid]:
    height = random.uniform(0.9, 1.7)
    yield block((0, 0, 0.015), (0.28, 0.28, 0.03), Coat.TRIM, CYLINDER)
    yield rod((0, 0, 0), (0, 0, height), log_uniform(random, 0.01, 0.04))
    yield block((0, 0, height), (0.3, 0.3, 0.25), shape=random.choice([CYLINDER, BALL]))


def bicycle(random: Generator) -> Iterator[Solid]:
    angles = np.linspace(0, 2 * np.pi, 19)
    wheel = 0.3 * np.column_stack([np.cos(angles), 0 * angles, 1 + np.sin(angles)])
    tyre = log_uniform(random, 0.02, 0.07)
    for x in (-0.48, 0.48):
        yield from wire(wheel + np.array([x, 0, 0]), tyre)
    frame = [
        (-0.48, 0.3),
        (-0.2, 0.8),
        (0, 0.28),
        (0.35, 0.8),
        (-0.2, 0.8),
        (0.35, 0.8),
        (0.48, 0.3),
    ]
    yield from wire(np.insert(np.array(frame), 1, 0, axis=1), 0.035)
    yield rod((0.33, -0.25, 0.9), (0.33, 0.25, 0.9), 0.025)


def person(random: Generator) -> Iterator[Solid]:
    height, stride = random.uniform(1.5, 1.9), random.uniform(0, 0.25)
    yield block((0, 0, height - 0.12), (0.2, 0.17, 0.24), Coat.PRINT, BALL)
    yield block((0, 0, 0.66 * height), (0.26, 0.42, 0.45 * height), shape=BALL)
    for side in (-1, 1):
        yield rod((side * stride, side * 0.1, 0), (0, side * 0.09, 0.56 * height), 0.15)
        hand = (-side * stride, side * 0.28, 0.48 * height)
        yield rod(hand, (0, side * 0.17, 0.8 * height), 0.09, Coat.BODY)


def cable(random: Generator) -> Iterator[Solid]:
    """It hangs from the ceiling's height or a desk's, and trails over the floor."""
    thickness, along = log_uniform(random, 0.005, 0.025), np.linspace(0, 1, 12)
    heights = random.uniform(0.3, 2) * np.maximum(1 - 1.5 * along, 0) ** 2 + thickness / 2
    bends = 0.15 * np.sin(random.uniform(3, 9) * along)
    yield from wire(np.column_stack([1.4 * along - 0.7, bends, heights]), thickness)


def kerb(random: Generator) -> Iterator[Solid]:
    height = log_uniform(random, 0.015, 0.15)
    yield block((0, 0, height / 2), (random.uniform(0.7, 1.6), random.uniform(0.05, 0.4), height))


def rug(random: Generator) -> Iterator[Solid]:
    yield block((0, 0, 0), (*random.uniform(0.5, 1.6, 2), 2 * _FLAT), Coat.PRINT)


def poster(random: Generator) -> Iterator[Solid]:
    """On a wall that runs along x."""
    width, height = random.uniform(0.3, 1.1, 2)
    yield block((0, 0, random.uniform(0.6, 1.8)), (width, 2 * _FLAT, height), Coat.PRINT)


def stool(random: Generator) -> Iterator[Solid]:
    height, leg = random.uniform(0.4, 0.8), random.uniform(0.018, 0.04)
    yield block((0, 0, height), (0.34, 0.34, 0.05), shape=CYLINDER)
    feet = np.array([(x, y, 0) for x, y in _spokes(3, 0.24, random)])
    for foot in feet:
        yield rod(foot, foot / 2 + (0, 0, height), leg)
    yield from wire(0.8 * feet[[0, 1, 2, 0]] + (0, 0, 0.4 * height), 0.015)


def trestle_desk(random: Generator) -> Iterator[Solid]:
    width, leg = random.uniform(1.0, 1.4), random.uniform(0.025, 0.05)
    yield block((0, 0, 0.72), (width, 0.6, 0.03))
    for x, y in product((-0.4 * width, 0.4 * width), (-0.3, 0.3)):
        yield rod((x, y, 0), (x, -y / 2, 0.72), leg, shape=BOX)
    yield rod((0, 0.15, 0.72), (0, 0.15, 0.9), 0.04)
    yield block((0, 0.12, 1.02), (0.52, 0.025, 0.32), Coat.PRINT)


def ladder(random: Generator) -> Iterator[Solid]:
    height = random.uniform(1.0, 1.7)
    for x, y in product((-0.22, 0.22), (-0.35, 0.35)):
        yield rod((x, y, 0), (x, 0, height), (0.025, 0.05), shape=BOX)
    for z in np.arange(0.25, height, 0.25):
        yield block((0, 0.35 * (z / height - 1), z), (0.44, 0.08, 0.025))


def trolley(random: Generator) -> Iterator[Solid]:
    height = random.uniform(0.7, 1.0)
    for x, y in product((-0.35, 0.35), (-0.2, 0.2)):
        yield rod((x, y, 0.08), (x, y, height), 0.022)
        yield rod((x, y - 0.015, 0.05), (x, y + 0.015, 0.05), 0.1)
    for z in (0.2, height - 0.1):
        yield block((0, 0, z), (0.7, 0.4, 0.04))
        yield block((random.uniform(-0.2, 0.2), 0, z + 0.12), (0.2, 0.2, 0.2), Coat.PRINT, CYLINDER)


def cabinet(random: Generator) -> Iterator[Solid]:
    width, height = random.uniform((0.5, 0.6), (1.0, 1.3))
    yield block((0, 0, height / 2 + 0.05), (width, 0.45, height))
    for z in np.arange(0.25, height, 0.3):
        yield rod((-0.1, -0.25, z), (0.1, -0.25, z), 0.015)


def coat_stand(random: Generator) -> Iterator[Solid]:
    yield rod((0, 0, 0.2), (0, 0, 1.7), random.uniform(0.02, 0.045))
    for x, y in _spokes(4, 0.25, random):
        yield rod((x, y, 0), (0, 0, 0.3), 0.025)
        yield rod((0, 0, 1.5), (x, y, 1.7), 0.015)
    yield block((0.15, 0, 1.15), (0.2, 0.4, 0.9), shape=BALL)


_ON_EVERY_FLOOR = (cable, kerb, rug)
FOR_TRAINING: tuple[Piece, ...] = (
    *(table, chair, swivel_chair, shelves, plant, sofa, boxes, lamp, bicycle, person),
    *_ON_EVERY_FLOOR,
)
FOR_TESTING: tuple[Piece, ...] = (
    *(stool, trestle_desk, ladder, trolley, cabinet, coat_stand),
    *_ON_EVERY_FLOOR,
)
