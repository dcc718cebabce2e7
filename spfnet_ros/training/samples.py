"""An endless, seeded supply of training samples. Sample i is the same on every run."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from spfnet_ros.arrays import Array, Color, size_of
from spfnet_ros.datasets.examples import Example, Scene
from spfnet_ros.network.inputs import NetworkInput, prepare
from spfnet_ros.network.spfnet_d.network import PRIOR_STRIDE
from spfnet_ros.simulation.randomness import log_uniform
from spfnet_ros.simulation.resampling import resize_nearest
from spfnet_ros.simulation.rooms.room import Room
from spfnet_ros.simulation.scenes import generate_scene
from spfnet_ros.training import faults
from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.crops import Window, pick_window
from spfnet_ros.training.faults import Observation
from spfnet_ros.training.feature_cache import COMPONENTS
from spfnet_ros.training.rooms import RoomSupply, as_teacher, crop_of
from spfnet_ros.training.targets import nearest_bulk, targets

LEAST_KNOWN = 0.5  # share of a crop's truth; from less, a simulated sensor reads mostly holes

_VOID_SHARE = 0.18  # of generated ToF scenes: their background is out of range
_BLANK_SHARE, _UNRELATED_SHARE = 0.06, 0.03  # of colour images
_TOLD_SHARE, _TOLD_ERROR = 0.7, 0.1  # how often, and how well, the network is told the stray


class Sample(NamedTuple):
    planes: NetworkInput
    truth: Tensor  # 1xHxW log metres, NaN where unknown
    teacher: Tensor  # 2 COMPONENTS x H/8 x W/8; zero where there is none
    is_bicubic: Tensor  # bool, 1x1x1
    presence: Tensor  # 1xHxW: 1 where a measured thing covers the pixel, 0 where none, or NaN
    stray: Tensor  # 1x1x1, as `StrayEstimate` defines it; NaN where unknown
    told_stray: Tensor  # 1x1x1: the same with some error, or NaN to leave it to the network
    bulk: Tensor  # 1xHxW log metres. What lies well before it is a narrow thing.

    def mapped(self, change: Callable[[Tensor], Tensor]) -> "Sample":
        return Sample(NetworkInput(*map(change, self.planes)), *map(change, self[1:]))


class _Draft(NamedTuple):
    """An observation with a margin round the crop, and where it came from."""

    seen: Observation
    scale: float
    window: Window | None
    priors: Array | None = None  # the true ones of a room, for each pixel


class Samples(Dataset[Sample]):
    def __init__(
        self,
        frames: Sequence[Example],
        config: TrainingConfig,
        stream: int,
        features: Sequence[Array] = (),
    ) -> None:
        """`features` are the frames' teacher features. Two `stream`s share no random numbers."""
        self._frames, self._features, self._config, self._stream = frames, features, config, stream
        self._rooms = RoomSupply([config.seed, stream], self._photo)

    def __getitem__(self, index: int) -> Sample:
        config, crop = self._config, self._config.crop
        random = np.random.default_rng([config.seed, self._stream, index])
        number = int(random.integers(len(self._frames)))
        is_generated = random.random() < config.generated_share
        is_real = not is_generated and self._frames[number].sensor is not None
        is_bicubic = not is_real and random.random() < config.bicubic_share
        if is_real:
            draft = self._real(self._frames[number], random)
        elif is_generated and config.room_share and random.random() < config.room_share:
            draft = self._simulated(None, is_bicubic, random, self._rooms.for_sample(index))
        else:
            draft = self._simulated(None if is_generated else number, is_bicubic, random)

        # Whole scales put sensor pixels on the network's own grid; registration puts them anywhere.
        side = len(draft.seen.truth)
        top = left = min(round(draft.scale), side - crop)
        if not (is_bicubic or config.fixed_scale) and random.random() < 0.4:
            top, left = random.integers(0, side - crop + 1, 2).tolist()
        images = [image[top : top + crop, left : left + crop] for image in draft.seen[:3]]
        stray, color_kind = math.sqrt(draft.seen.stray), random.random()
        is_related = color_kind > _BLANK_SHARE + _UNRELATED_SHARE
        if not is_related:
            blank = np.full_like(images[0], random.choice([128, int(random.integers(256))]))
            images[0] = blank if color_kind < _BLANK_SHARE else self._photo(crop, random)
        is_told = is_related and random.random() < _TOLD_SHARE
        told = abs(stray + random.normal(0, _TOLD_ERROR)) if is_told else math.nan
        cells = crop // PRIOR_STRIDE
        teacher: Array = np.zeros((cells, cells, 2 * COMPONENTS), np.float32)
        if self._features and draft.window and is_related:
            inner = draft.window.part(left / side, top / side, crop / side)
            size = size_of(self._frames[number].scene.depth)
            teacher = inner.resample(self._features[number], size, cells)
        elif config.teachers == "rooms" and draft.priors is not None and is_related:
            teacher = as_teacher(draft.priors[top : top + crop, left : left + crop], cells)

        turns, step = int(random.integers(4)), int(random.choice([1, -1]))
        color, sensor, truth, taught = (
            torch.from_numpy(np.rot90(image, turns)[::step].copy()) for image in (*images, teacher)
        )
        log_depth, presence = targets(truth, sensor, draft.scale)
        planes = NetworkInput(*(plane[0] for plane in prepare(color, sensor, (draft.scale,) * 2)))
        flag, true_stray, told_stray = (
            torch.full((1, 1, 1), value) for value in (is_bicubic, stray, told)
        )
        bulk, taught = nearest_bulk(truth, draft.scale), taught.permute(2, 0, 1)
        return Sample(
            planes,
            log_depth[None],
            taught,
            flag,
            presence[None],
            true_stray,
            told_stray,
            bulk[None],
        )

    def _real(self, frame: Example, random: np.random.Generator) -> _Draft:
        assert frame.sensor is not None
        crop, (color, truth) = self._config.crop, frame.scene
        window = pick_window(truth, crop, random)
        sensor = resize_nearest(frame.sensor, size_of(truth))
        seen = Observation(
            cv2.resize(window.of(color), (crop, crop)),
            resize_nearest(window.of(sensor), (crop, crop)),
            resize_nearest(window.of(truth), (crop, crop)),
        )
        return _Draft(seen, len(truth) / len(frame.sensor) * crop / window.side, window)

    def _simulated(
        self,
        number: int | None,
        bicubic: bool,
        random: np.random.Generator,
        room: Room | None = None,
    ) -> _Draft:
        """Observe frame `number`, or with None a generated scene: the `room`, or flat shapes."""
        scale = self._config.fixed_scale or faults.random_scale(random, bicubic=bicubic)
        sensor_side = math.ceil(self._config.crop / scale) + 2
        side, window, priors = round(sensor_side * scale), None, None
        if number is None:
            voids = not bicubic and random.random() < _VOID_SHARE
            if room:
                scene, priors = crop_of(room, side, random, voids=voids)
            else:
                photo = partial(self._photo, side, random)
                scene = generate_scene(side, photo, random, soft=bicubic, voids=voids)
            if bicubic and random.random() < 0.6:
                blurred = cv2.GaussianBlur(scene.depth, (0, 0), random.uniform(0.3, 0.9))
                scene = Scene(scene.color, blurred)
        else:
            color, depth = self._frames[number].scene
            zoom = 1 if bicubic and random.random() < 0.5 else log_uniform(random, 1, 2.2)
            window = pick_window(depth, round(side * zoom), random)
            color = cv2.resize(window.of(color), (side, side), interpolation=cv2.INTER_AREA)
            if bicubic:
                depth = cv2.resize(window.of(depth), (side, side), interpolation=cv2.INTER_AREA)
            else:
                depth = faults.sharpen_edges(resize_nearest(window.of(depth), (side, side)))
            scene = Scene(color, depth)
        coarse = scene.depth[::4, ::4]
        if np.isnan(coarse).mean() > 1 - LEAST_KNOWN or np.isfinite(coarse).mean() < 0.1:
            return self._simulated(None, bicubic, random)
        size = sensor_side, sensor_side
        if bicubic:
            seen = faults.observe_bicubic(scene, size, random)
            return _Draft(seen, side / sensor_side, window, priors)
        is_rough = random.random() < self._config.rough_share
        rings = self._config.ringing_share > 0 and random.random() < self._config.ringing_share
        seen = faults.observe_tof(scene, size, random, rough=is_rough, rings=rings)
        if window and self._config.edge_doubt:
            # Captured outlines miss the colour's by an unknown amount, so they teach nothing.
            doubtful = faults.near_edges(scene.depth, self._config.edge_doubt)
            seen = Observation(seen.color, seen.sensor, np.where(doubtful, np.nan, seen.truth))
        return _Draft(seen, side / sensor_side, window, priors)

    def _photo(self, side: int, random: np.random.Generator) -> Color:
        color = self._frames[int(random.integers(len(self._frames)))].scene.color
        window = Window.anywhere(size_of(color), round(side * log_uniform(random, 0.6, 3)), random)
        return cv2.resize(window.of(color), (side, side))
