"""Training crops of rendered rooms, and the true priors that they teach."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.simulation.randomness import log_uniform
from spfnet_ros.simulation.rooms.paths import glance
from spfnet_ros.simulation.rooms.rays import cast
from spfnet_ros.simulation.rooms.rendering import Rendering, render
from spfnet_ros.simulation.rooms.room import TEXTURE_SIDE, Room, crowded_room, training_room
from spfnet_ros.training.feature_cache import COMPONENTS

_OPEN_ROOMS, _SAMPLES_BETWEEN_MOVES = 16, 1024  # building a room takes as long as several crops
_CROWDED_SHARE = 0.7
_FOCAL_LENGTHS = 300, 1100  # pixels: from a wide lens at 640x480 to a phone's at 1280x960
_TOO_CLOSE = 0.25  # metres
_PREVIEW, _KEPT_WITHOUT_EDGE = (24, 24), 0.1  # a flat wall teaches little
_DEPTH_STEP = 0.03  # in log depth
_DARK_CORNERS_SHARE, _SHADING_DIRECTIONS = 0.5, 8
_AROUND = np.ones((3, 3), np.uint8)


class RoomSupply:
    """A sample's room depends on its number alone, and neighbouring samples get different ones."""

    def __init__(self, seed: list[int], photo: Callable[[int, Generator], Color]) -> None:
        self._seed, self._photo = seed, photo
        self._open: dict[int, tuple[int, Room]] = {}

    def for_sample(self, index: int) -> Room:
        slot, move = index % _OPEN_ROOMS, index // _SAMPLES_BETWEEN_MOVES
        if slot not in self._open or self._open[slot][0] != move:
            random = np.random.default_rng([*self._seed, move, slot])
            photo = partial(self._photo, TEXTURE_SIDE, random)
            build = crowded_room if random.random() < _CROWDED_SHARE else training_room
            self._open[slot] = move, build(random, photo)
        return self._open[slot][1]


def crop_of(room: Room, side: int, random: Generator, *, voids: bool) -> tuple[Scene, Array, Array]:
    """Also give what returns no light, and the true priors. `voids` are black or far things."""
    focal_length, centre = log_uniform(random, *_FOCAL_LENGTHS), (side - 1) / 2
    camera = Camera(side, side, focal_length, focal_length, centre, centre)
    while True:
        pose = glance(room, random)
        preview = cast(room, camera.resized(_PREVIEW), pose).depth
        has_edge = (np.abs(np.diff(np.log(preview), 2)) > 2 * _DEPTH_STEP).any()
        if preview.min() > _TOO_CLOSE and (has_edge or random.random() < _KEPT_WITHOUT_EDGE):
            break
    seen = render(room, camera, pose)
    depth, is_void = seen.depth, np.zeros((side, side), bool)
    if voids:
        is_far = depth > np.median(depth) * log_uniform(random, 0.9, 1.5)
        # By whole pieces, since the limit of a sensor's range is no outline that colour shows.
        far_share = np.bincount(seen.objects.ravel(), is_far.ravel())
        is_far = (2 * far_share > np.bincount(seen.objects.ravel()))[seen.objects]
        is_void = seen.is_black | is_far
    color = seen.color
    if random.random() < _DARK_CORNERS_SHARE:
        color = with_dark_corners(color, depth, focal_length, random)
    return Scene(color, depth), is_void, _true_priors(seen)


def with_dark_corners(color: Color, depth: Depth, focal_length: float, random: Generator) -> Color:
    """Less light reaches what lies close behind other things, which rendering leaves out."""
    reach = log_uniform(random, 0.03, 0.2)  # metres
    pixels = min(reach * focal_length / float(np.median(depth[::8, ::8])), len(depth) / 8)
    shade = np.zeros_like(depth)
    for angle in random.uniform(0, np.pi, _SHADING_DIRECTIONS):
        x, y = np.rint(pixels * random.uniform(0.2, 1) * np.array([np.cos(angle), np.sin(angle)]))
        sides = (
            cv2.warpAffine(1 / depth, shift, depth.shape, None, 0, cv2.BORDER_REPLICATE)
            for shift in (np.array([[1, 0, way * x], [0, 1, way * y]]) for way in (-1, 1))
        )
        sunk = np.maximum(depth - 2 / sum(sides), 0) / reach  # 0 on a plane
        shade += 2 * sunk / (1 + sunk * sunk)  # what is far in front casts no such shade
    light = 1 - random.uniform(0.2, 0.9) / _SHADING_DIRECTIONS * shade
    return cv2.multiply(color, cv2.merge([light] * 3), dtype=cv2.CV_8U)


def as_teacher(priors: Array, cells: int) -> Array:
    """Cells x cells x 2 COMPONENTS, as the teacher models give, from a crop's true priors."""
    pooled = cv2.resize(priors, (cells, cells), interpolation=cv2.INTER_AREA)
    return np.repeat(pooled, 2 * COMPONENTS // priors.shape[2], axis=2)


def _true_priors(seen: Rendering) -> Array:
    """HxWx4, none of which changes when a sample is turned or mirrored.

    The normal prior learns slant and creases, and the semantic one where objects and parts end.
    """

    def spread(image: Array) -> Array:
        return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _AROUND)

    planes = (
        np.abs(seen.normals[..., 2]),
        cv2.transform(spread(seen.normals), np.full((1, 3), 1 / 3)),
        spread(seen.objects.astype(np.float32)) > 0,
        spread(np.log(seen.depth)) > _DEPTH_STEP,
    )
    return np.stack(planes, axis=2, dtype=np.float32)
