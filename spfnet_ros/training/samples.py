"""An endless, seeded supply of training samples. Sample i is the same on every run."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset

from spfnet_ros.arrays import Color
from spfnet_ros.datasets import Scene
from spfnet_ros.network.inputs import NetworkInput, prepare
from spfnet_ros.simulation.resampling import resize_nearest
from spfnet_ros.simulation.scenes import generate_scene, log_uniform
from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.faults import observe, random_scale
from spfnet_ros.windows import window_min


class Sample(NamedTuple):
    planes: NetworkInput
    truth: torch.Tensor  # 1xHxW log metres, NaN where unknown


class Samples(Dataset[Sample]):
    def __init__(self, scenes: Sequence[Scene], config: TrainingConfig, stream: int) -> None:
        """Samples of different `stream`s share no random numbers."""
        self._scenes, self._config, self._stream = scenes, config, stream

    def __getitem__(self, index: int) -> Sample:
        random = np.random.default_rng([self._config.seed, self._stream, index])
        crop, scale = self._config.crop, random_scale(random)
        sensor_side = math.ceil(crop / scale) + 2
        side = round(sensor_side * scale)
        if random.random() < self._config.generated_share:
            scene = generate_scene(side, lambda: self._photo(side, random), random)
        else:
            scene = self._captured(side, random)
        seen = observe(scene, (sensor_side, sensor_side), random)

        # Whole scales put sensor pixels on the network's own grid; registration puts them anywhere.
        aligned = random.random() < 0.6
        top, left = (round(scale),) * 2 if aligned else random.integers(0, side - crop + 1, 2)
        color, depth, truth = (
            torch.from_numpy(image[top : top + crop, left : left + crop].copy())
            for image in (seen.color, seen.depth, scene.depth)
        )
        # Guessing the inside of a large hole is not the network's job.
        reach = math.ceil(2 * scale)
        truth[window_min(depth, (reach, reach)).isinf()] = math.nan
        planes = prepare(color, depth, (side / sensor_side,) * 2)
        return Sample(NetworkInput(*(plane[0] for plane in planes)), truth.log()[None])

    def _captured(self, side: int, random: np.random.Generator) -> Scene:
        color, depth = self._patch(round(side * log_uniform(random, 1, 2.2)), random)
        color = cv2.resize(color, (side, side), interpolation=cv2.INTER_AREA)
        depth = resize_nearest(depth, (side, side))
        turns, step = int(random.integers(4)), random.choice([1, -1])
        color, depth = (np.rot90(image, turns)[::step].copy() for image in (color, depth))
        return Scene(color, depth)

    def _photo(self, side: int, random: np.random.Generator) -> Color:
        color = self._patch(round(side * log_uniform(random, 0.5, 2)), random).color
        return cv2.resize(color, (side, side))

    def _patch(self, side: int, random: np.random.Generator) -> Scene:
        color, depth = self._scenes[int(random.integers(len(self._scenes)))]
        side = min(side, *depth.shape)
        top, left = (random.integers(extent - side + 1) for extent in depth.shape)
        window: tuple[slice, slice] = np.s_[top : top + side, left : left + side]
        return Scene(color[window], depth[window])
