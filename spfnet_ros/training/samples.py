"""An endless, seeded supply of training samples. Sample i is the same on every run."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from spfnet_ros.arrays import Array, Color, Depth, size_of
from spfnet_ros.datasets.examples import Example, Scene
from spfnet_ros.network.model import FINE_SCALE, Images
from spfnet_ros.network.papers.distilled import PRIOR_STRIDE
from spfnet_ros.network.spfnet_d.network import Architecture
from spfnet_ros.runtime.windows import box_blur, window_max, window_min
from spfnet_ros.simulation.boards import generate_board
from spfnet_ros.simulation.randomness import log_uniform
from spfnet_ros.simulation.resampling import resize_nearest
from spfnet_ros.simulation.rooms.room import Room
from spfnet_ros.simulation.scenes import generate_scene
from spfnet_ros.training import faults
from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.crops import Window, pick_window
from spfnet_ros.training.faults import Observation, Quirks
from spfnet_ros.training.feature_cache import COMPONENTS
from spfnet_ros.training.rooms import RoomSupply, as_teacher, crop_of

LEAST_KNOWN = 0.5  # share of a crop's truth; from less, a simulated sensor reads mostly holes

_VOID_SHARE = 0.16  # of generated ToF scenes: their background is out of range
_BLANK_SHARE, _UNRELATED_SHARE = 0.06, 0.04  # of colour images
_MOSAIC_SHARE = 0.09  # of textures: bold print, whose edges say nothing of depth
_ZONED_SHARE = 0.02, 0.35  # of simulated ToF sensors with a scale up to 6, and with a larger one
_POLE_SHARE = 0.25  # of flat shapes and rendered data, which have no teacher to contradict
_ENLARGED_SHARE = 0.15  # of those with a scale up to 4: a driver has enlarged their depth
_BOARD_SHARE = 0.6  # of generated scenes before a sensor that rings
_LEAST_RINGING_SCALE = 3  # with fewer pixels in each of its own, a sensor would ring on a bare wall
_FINE_EVERY = 3  # batches
_NARROW = 3.0  # sensor pixels: a thing that is narrower has hardly a clean reading
_REACH, _FAR_WEIGHT = 4.0, 0.25  # sensor pixels into a hole; how much the pixels beyond count


class Sample(NamedTuple):
    """The first four are `Images`, without the batch axis."""

    color: Tensor
    sensor: Tensor
    scale: Tensor
    has_zones: Tensor
    truth: Tensor  # 1xHxW log metres, NaN where unknown
    plain: Tensor  # 1xHxW log metres: the readings interpolated, by whose error the loss is scaled
    bulk: Tensor  # 1xHxW log metres: the truth without its narrow things
    weight: Tensor  # 1xHxW: how much each pixel counts
    teacher: Tensor  # 2 COMPONENTS x H/8 x W/8; zero where there is none
    is_bicubic: Tensor  # bool, 1x1x1
    is_fine: Tensor  # bool, 1x1x1, and alike within a batch: it is answered in large cells

    @property
    def images(self) -> Images:
        return Images(*self[:4])

    @property
    def question(self) -> tuple[Any, ...]:
        """The arguments of a network's `prepare`."""
        return (self.images, True) if self.is_fine.any() else (self.images,)

    def mapped(self, change: Callable[[Tensor], Tensor]) -> "Sample":
        return Sample(*map(change, self))


class _Draft(NamedTuple):
    """An observation with a margin round the crop, and where it came from."""

    seen: Observation
    scale: float
    window: Window | None
    priors: Array | None = None  # the true ones of a room, for each pixel
    has_zones: bool = False
    is_enlarged: bool = False  # the network is told a scale of 1


class Samples(Dataset[Sample]):
    def __init__(
        self,
        frames: Sequence[Example],
        config: TrainingConfig,
        stream: int,
        features: Sequence[Array] = (),
        photos: Sequence[Example] = (),
    ) -> None:
        """Two `stream`s share no random numbers. `features` are the frames' teacher features.

        Generated scenes take their textures from `photos`, or else from the frames.
        """
        self._photos = photos or frames
        self._frames, self._features, self._config, self._stream = frames, features, config, stream
        self._rooms = RoomSupply([config.seed, stream], self._photo)

    def __getitem__(self, index: int) -> Sample:
        config, crop = self._config, self._config.crop
        is_dense = isinstance(config.architecture, Architecture)
        is_fine = is_dense and index // config.batch % _FINE_EVERY == _FINE_EVERY - 1
        random = np.random.default_rng([config.seed, self._stream, index])
        number = int(random.integers(len(self._frames)))
        is_generated = random.random() < config.generated_share
        is_real = not is_generated and self._frames[number].sensor is not None
        is_bicubic = not is_real and random.random() < config.bicubic_share
        simulated = partial(self._simulated, is_fine, is_bicubic, random)
        if is_real:
            draft = self._real(self._frames[number], is_fine, random)
        elif is_generated and config.room_share and random.random() < config.room_share:
            draft = simulated(None, self._rooms.for_sample(index))
        else:
            draft = simulated(None if is_generated else number)

        # Whole scales put sensor pixels on the network's own grid; registration puts them anywhere.
        side = len(draft.seen.truth)
        top = left = min(round(draft.scale), side - crop)
        if not (is_bicubic or config.fixed_scale) and random.random() < 0.4:
            top, left = random.integers(0, side - crop + 1, 2).tolist()
        images = [image[top : top + crop, left : left + crop] for image in draft.seen]
        color_kind = random.random()
        is_related = color_kind > _BLANK_SHARE + _UNRELATED_SHARE
        if not is_related:
            blank = np.full_like(images[0], random.choice([128, int(random.integers(256))]))
            images[0] = blank if color_kind < _BLANK_SHARE else self._photo(crop, random)
        cells = crop // PRIOR_STRIDE
        teacher: Array = np.zeros((cells, cells, 2 * COMPONENTS), np.float32)
        if self._features and draft.window and is_related:
            inner = draft.window.part(left / side, top / side, crop / side)
            size = size_of(self._frames[number].scene.depth)
            teacher = inner.resample(self._features[number], size, cells)
        elif config.teachers == "rooms" and draft.priors is not None and is_related:
            teacher = as_teacher(draft.priors[top : top + crop, left : left + crop], cells)

        turns, step = int(random.integers(4)), int(random.choice([1, -1]))
        color, sensor, truth, teacher = (
            np.rot90(x, turns)[::step].copy() for x in (*images, teacher)
        )
        plain, distance = _interpolated(sensor, draft.scale)
        weight = np.where(distance < _REACH * max(draft.scale, 2), 1, _FAR_WEIGHT) * (truth > 0)
        return Sample(
            torch.from_numpy(color).permute(2, 0, 1),
            torch.from_numpy(sensor)[None],
            torch.full((2, 1, 1), 1.0 if draft.is_enlarged else max(draft.scale, 1.0)),
            torch.full((1, 1, 1), float(draft.has_zones)),
            torch.from_numpy(np.log(truth)).float()[None],
            torch.from_numpy(plain)[None],
            torch.from_numpy(_without_narrow_things(truth, draft.scale * (not draft.has_zones)))[
                None
            ],
            torch.from_numpy(weight).float()[None],
            torch.from_numpy(teacher).permute(2, 0, 1),
            torch.full((1, 1, 1), is_bicubic),
            torch.full((1, 1, 1), is_fine),
        )

    def _real(self, frame: Example, is_fine: bool, random: np.random.Generator) -> _Draft:
        assert frame.sensor is not None
        crop, (color, truth) = self._config.crop, frame.scene
        window = pick_window(truth, crop, random)
        sensor = resize_nearest(frame.sensor, size_of(truth))
        seen = Observation(
            cv2.resize(window.of(color), (crop, crop)),
            resize_nearest(window.of(sensor), (crop, crop)),
            resize_nearest(window.of(truth), (crop, crop)),
        )
        scale = len(truth) / len(frame.sensor) * crop / window.side
        return _Draft(seen, scale, window, is_enlarged=is_fine and scale >= FINE_SCALE)

    def _simulated(
        self,
        is_fine: bool,
        bicubic: bool,
        random: np.random.Generator,
        number: int | None,
        room: Room | None = None,
    ) -> _Draft:
        """Observe frame `number`, or with None a generated scene: the `room`, or flat shapes."""
        scale = self._config.fixed_scale or faults.random_scale(random, bicubic=bicubic)
        if is_fine:
            scale = faults.random_fine_scale(random)
        sensor_side = math.ceil(self._config.crop / scale) + 2
        side, window, priors = round(sensor_side * scale), None, None
        photo, is_void = partial(self._photo, side, random), np.zeros((side, side), bool)
        can_ring = not bicubic and scale >= _LEAST_RINGING_SCALE
        rings = can_ring and random.random() < self._config.ringing_share
        if number is None and not is_fine and rings and random.random() < _BOARD_SHARE:
            scene = generate_board(side, photo, random)
        elif number is None:
            voids = not bicubic and random.random() < _VOID_SHARE
            if room:
                scene, is_void, priors = crop_of(room, side, random, voids=voids)
            else:
                scene, is_void = generate_scene(side, photo, random, soft=bicubic, voids=voids)
            if bicubic and random.random() < 0.6:
                blurred = cv2.GaussianBlur(scene.depth, (0, 0), random.uniform(0.3, 0.9))
                scene = Scene(scene.color, blurred)
        else:
            scene, window = self._part_of(self._frames[number].scene, side, bicubic, random)
        coarse = scene.depth[::4, ::4]
        if np.isnan(coarse).mean() > 1 - LEAST_KNOWN or np.isfinite(coarse).mean() < 0.1:
            return self._simulated(is_fine, bicubic, random, None)
        size = sensor_side, sensor_side
        if bicubic:
            seen = faults.observe_bicubic(scene, size, random)
            return _Draft(seen, side / sensor_side, window, priors)
        takes_poles = not room if number is None else self._config.exact_depth
        quirks = Quirks(
            is_rough=random.random() < self._config.rough_share / (2 if is_fine else 1),
            rings=rings,
            has_zones=random.random() < _ZONED_SHARE[scale > 6],
            has_poles=takes_poles and random.random() < _POLE_SHARE,
        )
        seen = faults.observe_tof(scene, is_void, size, quirks, random)
        has_new_things = seen.truth is not scene.depth
        if window and self._config.edge_doubt:
            # Captured outlines miss the colour's by an unknown amount, so they teach nothing.
            doubtful = faults.near_edges(scene.depth, self._config.edge_doubt)
            seen = Observation(seen.color, seen.sensor, np.where(doubtful, np.nan, seen.truth))
        if has_new_things:  # no teacher has seen them
            window = priors = None
        is_enlarged = scale <= 4 and not quirks.has_zones and random.random() < _ENLARGED_SHARE
        is_enlarged = scale >= FINE_SCALE if is_fine else is_enlarged
        return _Draft(seen, side / sensor_side, window, priors, quirks.has_zones, is_enlarged)

    def _part_of(
        self, frame: Scene, side: int, bicubic: bool, random: np.random.Generator
    ) -> tuple[Scene, Window]:
        # Resampling would make exact outlines ragged, and sharpening would put steps into floors.
        is_exact = self._config.exact_depth
        zoom = 1 if is_exact or (bicubic and random.random() < 0.5) else log_uniform(random, 1, 2.2)
        window = pick_window(frame.depth, round(side * zoom), random)
        color = cv2.resize(window.of(frame.color), (side, side), interpolation=cv2.INTER_AREA)
        if bicubic:
            depth = cv2.resize(window.of(frame.depth), (side, side), interpolation=cv2.INTER_AREA)
            return Scene(color, depth), window
        depth = resize_nearest(window.of(frame.depth), (side, side))
        return Scene(color, depth if is_exact else faults.sharpen_edges(depth)), window

    def _photo(self, side: int, random: np.random.Generator) -> Color:
        if random.random() < _MOSAIC_SHARE:
            tiles = max(2, round(side / log_uniform(random, 3, 30)))
            mosaic = random.integers(256, size=(tiles, tiles, 3), dtype=np.uint8)
            return cv2.resize(mosaic, (side, side), interpolation=cv2.INTER_NEAREST)
        color = self._photos[int(random.integers(len(self._photos)))].scene.color
        window = Window.anywhere(size_of(color), round(side * log_uniform(random, 0.6, 3)), random)
        return cv2.resize(window.of(color), (side, side))


def _without_narrow_things(truth: Depth, scale: float) -> Array:
    radius = (math.ceil(_NARROW * scale / 2),) * 2
    return window_min(
        window_max(np.log(np.nan_to_num(truth, nan=1e-3), dtype="f4"), radius), radius
    )


def _interpolated(sensor: Depth, scale: float) -> tuple[Array, Array]:
    """Log depth in which each hole has its nearest reading, and the distance to that in pixels."""
    is_hole = np.isnan(sensor)
    if is_hole.all():
        return np.zeros_like(sensor), np.full_like(sensor, np.inf)
    distance, number = cv2.distanceTransformWithLabels(
        is_hole.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return box_blur(np.log(sensor[~is_hole])[number.astype(int) - 1], (scale, scale)), distance
