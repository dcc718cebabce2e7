"""Random outlines for generated scenes."""

import cv2
import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.simulation.randomness import log_uniform, smooth_noise

_OVERSAMPLING = 3  # drawn large, so that colour edges are soft as a camera's are
_INK = (255,)


def random_shape(side: int, random: np.random.Generator) -> Array:
    """How much of each pixel a shape covers, from 0 to 255."""
    large = _OVERSAMPLING * side
    mask = np.zeros((large, large), np.uint8)
    draw = (_polygon, _box, _ellipse, _poles, _wires, _blobs, _leaves, _slats)
    draw[random.choice(len(draw), p=(0.16, 0.17, 0.15, 0.17, 0.07, 0.16, 0.08, 0.04))](mask, random)
    return cv2.resize(mask, (side, side), interpolation=cv2.INTER_AREA)


def pierced_board(side: int, random: np.random.Generator) -> Array:
    """As `random_shape`: a large box, with rows of slots and round holes cut out of it."""
    large = _OVERSAMPLING * side
    mask, holes = np.zeros((2, large, large), np.uint8)
    angle = 90 * random.integers(2) + random.normal(0, log_uniform(random, 0.5, 20))
    centre, extent = large * random.uniform(0.3, 0.7, 2), large * random.uniform(0.5, 1.3, 2)
    along = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
    across = np.array([-along[1], along[0]])
    for _ in range(random.integers(1, 7)):
        width, start = _OVERSAMPLING * log_uniform(random, 4, 60), random.uniform(0, large, 2)
        is_round, pitch = random.random() < 0.35, width * random.uniform(1.2, 2.5)
        size = width if is_round else large * random.uniform(0.15, 1.2), width
        for number in range(-random.integers(8), random.integers(1, 8)):
            hole = tuple(start + number * pitch * across), size, angle
            if is_round:
                cv2.ellipse(holes, hole, _INK, -1)
            else:
                _fill_box(holes, hole)
    _fill_box(mask, (tuple(centre), tuple(extent), angle))
    return cv2.resize(mask & ~holes, (side, side), interpolation=cv2.INTER_AREA)


def _polygon(mask: Array, random: np.random.Generator) -> None:
    reach = len(mask) * log_uniform(random, 0.1, 0.9)
    offsets = random.uniform(-reach, reach, (random.integers(3, 7), 2))
    cv2.fillPoly(mask, [(random.uniform(0, len(mask), 2) + offsets).astype(np.int32)], _INK)


def _box(mask: Array, random: np.random.Generator) -> None:
    _fill_box(mask, _frame(len(mask), random))


def _fill_box(mask: Array, box: "cv2.typing.RotatedRect") -> None:
    cv2.fillPoly(mask, [cv2.boxPoints(box).astype(np.int32)], _INK)


def _ellipse(mask: Array, random: np.random.Generator) -> None:
    cv2.ellipse(mask, _frame(len(mask), random), _INK, -1)


def _frame(side: int, random: np.random.Generator) -> "cv2.typing.RotatedRect":
    extent = side * log_uniform(random, 0.12, 1.6) * random.uniform(0.2, 1, 2)
    angle = (0.0, random.normal(0, 6), random.uniform(0, 180))[random.integers(3)]
    return tuple(random.uniform(0, side, 2)), tuple(extent), angle


def _poles(mask: Array, random: np.random.Generator) -> None:
    for _ in range(random.integers(1, 4)):
        half = len(mask) * random.uniform(0.2, 1) * _direction(random)
        ends = random.uniform(0, len(mask), 2) + np.array([half, -half])
        thickness = int(_OVERSAMPLING * log_uniform(random, 1.5, 24))
        cv2.polylines(mask, [ends.astype(np.int32)], False, _INK, thickness)


def _wires(mask: Array, random: np.random.Generator) -> None:
    centre, axes, angle = _frame(len(mask), random)
    thickness = int(_OVERSAMPLING * log_uniform(random, 1.5, 12))
    cv2.ellipse(mask, (centre, (2 * axes[0], 2 * axes[1]), angle), _INK, thickness)


def _blobs(mask: Array, random: np.random.Generator) -> None:
    size = (len(mask) // _OVERSAMPLING,) * 2
    field = smooth_noise(size, int(log_uniform(random, 2, 9)), random)
    field += log_uniform(random, 0.02, 0.3) * smooth_noise(size, 20, random)
    mask[cv2.resize(field, mask.shape) > random.uniform(0, 1.2)] = 255


def _leaves(mask: Array, random: np.random.Generator) -> None:
    centre, length = random.uniform(0, len(mask), 2), len(mask) * log_uniform(random, 0.05, 0.5)
    for _ in range(random.integers(3, 12)):
        place = tuple(random.normal(centre, length))
        extent = length * random.uniform(0.5, 1.5), length * random.uniform(0.1, 0.6)
        cv2.ellipse(mask, (place, extent, random.uniform(0, 180)), _INK, -1)


def _slats(mask: Array, random: np.random.Generator) -> None:
    along, start = _direction(random), random.uniform(0, len(mask), 2)
    pitch, half = len(mask) * log_uniform(random, 0.06, 0.3), len(mask) * random.uniform(0.2, 1)
    thickness = max(1, int(pitch * random.uniform(0.15, 0.7)))
    for number in range(random.integers(3, 8)):
        middle = start + (number - 2) * pitch * np.array([along[1], -along[0]])
        ends = np.array([middle + half * along, middle - half * along])
        cv2.polylines(mask, [ends.astype(np.int32)], False, _INK, thickness)


def _direction(random: np.random.Generator) -> Array:
    angle = (0, np.pi / 2, *random.uniform(0, np.pi, 3))[random.integers(5)]
    return np.array([np.cos(angle), np.sin(angle)])
