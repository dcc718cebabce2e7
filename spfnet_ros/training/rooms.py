"""Training crops of rendered rooms, and the true priors that they teach."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from spfnet_ros.arrays import Array, Color
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.simulation.randomness import log_uniform
from spfnet_ros.simulation.rooms.paths import glance
from spfnet_ros.simulation.rooms.rays import cast
from spfnet_ros.simulation.rooms.rendering import Rendering, render
from spfnet_ros.simulation.rooms.room import TEXTURE_SIDE, Room, training_room
from spfnet_ros.training.feature_cache import COMPONENTS

_OPEN_ROOMS, _SAMPLES_BETWEEN_MOVES = 16, 1024  # building a room takes as long as several crops
_FOCAL_LENGTHS = 300, 1100  # pixels: from a wide lens at 640x480 to a phone's at 1280x960
_TOO_CLOSE = 0.25  # metres
_PREVIEW, _KEPT_WITHOUT_EDGE = (24, 24), 0.1  # a flat wall teaches little
_DEPTH_STEP = 0.03  # in log depth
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
            self._open[slot] = move, training_room(random, photo)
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
    return seen.scene, is_void, _true_priors(seen)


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
