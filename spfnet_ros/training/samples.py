"""An endless, seeded supply of training samples. Sample i is the same on every run."""

import math
from collections.abc import Callable, Sequence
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
from spfnet_ros.simulation.scenes import generate_scene
from spfnet_ros.stages.kernels.windows import window_min
from spfnet_ros.training import faults
from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.crops import Window, pick_window
from spfnet_ros.training.faults import Observation
from spfnet_ros.training.feature_cache import COMPONENTS

LEAST_KNOWN = 0.5  # share of a crop's truth; from less, a simulated sensor reads mostly holes


class Sample(NamedTuple):
    planes: NetworkInput
    truth: Tensor  # 1xHxW log metres, NaN where unknown
    teacher: Tensor  # 2 COMPONENTS x H/8 x W/8; zero where there is none
    is_bicubic: Tensor  # bool, 1x1x1

    def mapped(self, change: Callable[[Tensor], Tensor]) -> "Sample":
        return Sample(NetworkInput(*map(change, self.planes)), *map(change, self[1:]))


class _Draft(NamedTuple):
    """An observation with a margin round the crop, and where it came from."""

    seen: Observation
    scale: float
    window: Window | None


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

    def __getitem__(self, index: int) -> Sample:
        config, crop = self._config, self._config.crop
        random = np.random.default_rng([config.seed, self._stream, index])
        number = int(random.integers(len(self._frames)))
        is_generated = random.random() < config.generated_share
        is_real = not is_generated and self._frames[number].sensor is not None
        is_bicubic = not is_real and random.random() < config.bicubic_share
        if is_real:
            draft = self._real(self._frames[number], random)
        else:
            draft = self._simulated(None if is_generated else number, is_bicubic, random)

        # Whole scales put sensor pixels on the network's own grid; registration puts them anywhere.
        side = len(draft.seen.truth)
        top = left = min(round(draft.scale), side - crop)
        if not (is_bicubic or config.fixed_scale) and random.random() < 0.4:
            top, left = random.integers(0, side - crop + 1, 2).tolist()
        images = [image[top : top + crop, left : left + crop] for image in draft.seen]
        cells = crop // PRIOR_STRIDE
        teacher: Array = np.zeros((cells, cells, 2 * COMPONENTS), np.float32)
        if self._features and draft.window and images[0].std() > 0:
            inner = draft.window.part(left / side, top / side, crop / side)
            size = size_of(self._frames[number].scene.depth)
            teacher = inner.resample(self._features[number], size, cells)

        turns, step = int(random.integers(4)), int(random.choice([1, -1]))
        color, sensor, truth, taught = (
            torch.from_numpy(np.rot90(image, turns)[::step].copy()) for image in (*images, teacher)
        )
        # Guessing the inside of a large hole is not the network's job.
        if sensor.isnan().any():
            truth[window_min(sensor, (math.ceil(2 * draft.scale),) * 2).isinf()] = math.nan
        planes = NetworkInput(*(plane[0] for plane in prepare(color, sensor, (draft.scale,) * 2)))
        flag = torch.full((1, 1, 1), is_bicubic)
        return Sample(planes, truth.log()[None], taught.permute(2, 0, 1), flag)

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

    def _simulated(self, number: int | None, bicubic: bool, random: np.random.Generator) -> _Draft:
        """Observe frame `number`, or with None a generated scene."""
        scale = self._config.fixed_scale or faults.random_scale(random, bicubic=bicubic)
        sensor_side = math.ceil(self._config.crop / scale) + 2
        side, window = round(sensor_side * scale), None
        if number is None:
            scene = generate_scene(side, lambda: self._photo(side, random), random, soft=bicubic)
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
        if np.isfinite(scene.depth[::4, ::4]).mean() < LEAST_KNOWN:
            return self._simulated(None, bicubic, random)
        observe = faults.observe_bicubic if bicubic else faults.observe_tof
        return _Draft(observe(scene, (sensor_side,) * 2, random), side / sensor_side, window)

    def _photo(self, side: int, random: np.random.Generator) -> Color:
        color = self._frames[int(random.integers(len(self._frames)))].scene.color
        window = Window.anywhere(size_of(color), round(side * log_uniform(random, 0.6, 3)), random)
        return cv2.resize(window.of(color), (side, side))
