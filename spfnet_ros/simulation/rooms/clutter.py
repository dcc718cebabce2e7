"""Crowded things for training, in which an outline is seldom far from the next one."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.random import Generator

from spfnet_ros.simulation.randomness import log_uniform
from spfnet_ros.simulation.rooms.solids import BALL, BOX, CYLINDER, Coat, Solid, rod


def heap(random: Generator) -> Iterator[Solid]:
    """Things of one size that lie every way, as on a desk or in a machine."""
    size = log_uniform(random, 0.04, 0.25)
    corner = random.uniform((0.2, 0.2, 0.2), (0.7, 0.7, 1.4))
    for _ in range(random.integers(15, 60)):
        start = corner * random.uniform((-1, -1, 0), 1)
        thickness = size * log_uniform(random, 0.08, 1.2), size * log_uniform(random, 0.3, 1.2)
        coat, shape = Coat(int(random.integers(3))), random.choice([BOX, CYLINDER, BALL])
        yield rod(start, start + random.normal(0, size, 3), thickness, coat, shape)


def scaffold(random: Generator) -> Iterator[Solid]:
    """Pipes or beams behind each other, in few paints."""
    corner, shape = random.uniform((0.3, 0.1, 0.8), (0.8, 0.6, 2)), random.choice([BOX, CYLINDER])
    for _ in range(random.integers(6, 25)):
        start, other = corner * random.uniform((-1, -1, 0), 1, (2, 3))
        end = np.where(np.arange(3) == random.integers(3), other, start)
        yield rod(start, end, log_uniform(random, 0.012, 0.14), Coat(random.random() < 0.3), shape)


def crate(random: Generator) -> Iterator[Solid]:
    """A basket or a cage, whose far side shows through the near one."""
    half, height = random.uniform((0.15, 0.25), (0.5, 1.0))
    pitch = half * log_uniform(random, 0.2, 0.8)
    slat, has_rails = (pitch * random.uniform(0.1, 0.45),) * 2, random.random() < 0.5
    for x, y in product(np.arange(-half, half, pitch), (-half, half)):
        yield rod((x, y, 0), (x, y, height), slat, Coat.BODY, BOX)
    for z, y in product(np.arange(height, 0, -pitch if has_rails else -height), (-half, half)):
        yield rod((-half, y, z), (half, y, z), slat, Coat.BODY, BOX)
