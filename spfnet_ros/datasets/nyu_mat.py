"""NYU Depth v2 as its authors publish it: `nyu_depth_v2_labeled.mat`, which is HDF5."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from spfnet_ros.arrays import to_metres
from spfnet_ros.datasets.examples import Entry, Example, Scene
from spfnet_ros.datasets.folders import Split
from spfnet_ros.errors import InputError, SpfnetError

_TRAINING_FRAMES = 1000  # the paper trains on the first 1000 and tests on the other 449


def find_in_mat(path: Path, split: Split) -> list[Entry]:
    try:
        import h5py
    except ImportError as error:
        raise SpfnetError(f"reading {path} needs h5py: install the train extra") from error
    try:
        file = h5py.File(path)
        images, depths = file["images"], file["depths"]  # N x 3 x W x H, and N x W x H metres
    except (OSError, KeyError) as error:
        raise InputError(f"{path} is cut off or is not NYU's labelled .mat: {error}") from error
    if (images.ndim, depths.ndim) != (4, 3) or images.shape[:2] != (len(depths), 3):
        raise InputError(f"{path} has images of {images.shape} and depths of {depths.shape}")
    numbers = range(len(depths))
    numbers = numbers[:_TRAINING_FRAMES] if split == "train" else numbers[_TRAINING_FRAMES:]
    names = {number: f"{path}, frame {number}" for number in numbers}
    return [Entry(name, partial(_read, images, depths, n, name)) for n, name in names.items()]


def _read(images: Any, depths: Any, number: int, name: str) -> Example:
    try:
        return Example(Scene(np.ascontiguousarray(images[number].T), to_metres(depths[number].T)))
    except OSError as error:
        raise InputError(f"{name} is damaged: {error}") from error
