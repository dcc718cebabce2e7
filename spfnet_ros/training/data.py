"""Everything that a run reads, checked and made ready before its first step."""

import hashlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from spfnet_ros.arrays import size_of
from spfnet_ros.datasets.examples import Example, Scene, read_all
from spfnet_ros.datasets.folders import read_photos
from spfnet_ros.datasets.layouts import find_entries
from spfnet_ros.errors import InputError
from spfnet_ros.progress import Track
from spfnet_ros.simulation.paints import painted_picture
from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.feature_cache import FeatureCache
from spfnet_ros.training.frame_store import store_frames
from spfnet_ros.training.processes import Process
from spfnet_ros.training.samples import LEAST_KNOWN, Samples
from spfnet_ros.training.teachers import Teachers

_SMALLEST_SIDE = 32  # pixels
_PAINTED, _PAINTED_SIDE = 300, 192  # pictures; pixels


class Data(NamedTuple):
    training: Samples
    validation: Samples
    frames: dict[str, int]  # how many are for training and for validation
    digest: str  # tells one data set from another


class Folders(NamedTuple):
    data: Path | None  # None where a run renders all its own
    out: Path
    teacher_cache: Path
    photos: Path | None = None  # textures for generated scenes


def load_data(
    folders: Folders, config: TrainingConfig, process: Process, dtype: torch.dtype, track: Track
) -> Data:
    if folders.data:
        frames = _read_frames(folders.data, folders.out, config, track)
    elif config.generated_share < 1:
        raise InputError("name a folder of data, or set generated_share to 1 in the recipe")
    else:
        frames = _painted_frames()
    photos = _stored_photos(folders.photos, folders.out) if folders.photos else []
    is_real = frames[0].sensor is not None  # a layout has sensor images for all frames, or none
    # The last frames, not a random few: neighbouring frames often show the same room.
    split = len(frames) - max(1, round(config.validation_share * len(frames)))
    training, held_out = frames[:split], frames[split:]

    features = []
    if config.distillation and config.teachers == "models":
        colors = [frame.scene.color for frame in training]
        teachers = partial(Teachers, process.device, dtype)
        with process.leader_first():
            cache = FeatureCache(folders.teacher_cache, teachers, colors)
            features = [cache.features(c) for c in track(colors, "teachers", len(colors))]

    # Where there is a real sensor, that is what the weights are for.
    validation_config = config.model_copy(update={"generated_share": 0.0}) if is_real else config
    return Data(
        Samples(training, config, stream=0, features=features, photos=photos),
        Samples(held_out, validation_config, stream=1, photos=photos),
        {"training": len(training), "validation": len(held_out)},
        _digest(frames + photos),
    )


def _read_frames(data: Path, out: Path, config: TrainingConfig, track: Track) -> list[Example]:
    entries = find_entries(data, "train")
    if len(entries) < 2:
        raise InputError(f"{data} needs two frames or more: some are kept for validation")
    checked = read_all(
        track(entries, "checking", len(entries)), partial(_unfit, border=config.border)
    )
    frames = store_frames((_inside(frame, config.border) for frame in checked), out)
    if frames[0].sensor is None:
        _check_density(frames, data)
    return frames


def _stored_photos(folder: Path, out: Path) -> list[Example]:
    no_depth = np.full((1, 1), np.nan, np.float32)
    return store_frames((Example(Scene(color, no_depth)) for color in read_photos(folder)), out)


def _painted_frames() -> list[Example]:
    """Generated scenes take only their textures from frames, so these need no depth."""
    random, unknown = np.random.default_rng(0), np.full((_PAINTED_SIDE,) * 2, np.nan, np.float32)
    return [
        Example(Scene(painted_picture(_PAINTED_SIDE, random), unknown)) for _ in range(_PAINTED)
    ]


def _check_density(frames: Iterable[Example], data: Path) -> None:
    known = np.median([np.isfinite(frame.scene.depth).mean() for frame in frames])
    if known < LEAST_KNOWN:
        raise InputError(
            f"a typical frame in {data} has depth at {known:.0%} of its pixels, which is "
            "too sparse to simulate a sensor from: add the real readings in sensor/"
        )


def _digest(frames: Iterable[Example]) -> str:
    digest = hashlib.sha256()
    for frame in frames:
        for image in (*frame.scene, frame.sensor):
            digest.update(b"" if image is None else image.tobytes())
    return digest.hexdigest()


def _unfit(frame: Example, border: int) -> str | None:
    if frame.in_levels:
        return "its depth has 8 bits; training needs 16-bit millimetres"
    if min(frame.scene.depth.shape) < 2 * border + _SMALLEST_SIDE:
        return f"{size_of(frame.scene.depth)} is too small with a border of {border} pixels"
    return None


def _inside(frame: Example, border: int) -> Example:
    """A frame with a real sensor stays whole: a border would cut through the sensor's pixels."""
    if frame.sensor is not None:
        return frame
    height, width = frame.scene.depth.shape
    images = (image[border : height - border, border : width - border] for image in frame.scene)
    return Example(Scene(*images))
