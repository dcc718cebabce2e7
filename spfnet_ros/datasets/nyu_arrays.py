"""NYU's test split as SPFNet's and DORNet's authors keep it: a folder of NumPy arrays."""

from functools import partial
from pathlib import Path

import numpy as np

from spfnet_ros.arrays import Array, PriorMaps, to_metres
from spfnet_ros.datasets.examples import Entry, Example, Scene
from spfnet_ros.errors import InputError

MARK = "test_depth.npy"  # N x H x W, each frame from 0 to 1


def find_in_arrays(folder: Path) -> list[Entry]:
    """The training arrays are left out: without their frames' extremes, they have no unit."""
    depths = _open(folder / MARK)
    colors = _open(folder / "test_images_v2.npy", len(depths))
    extremes = _open(folder / "test_minmax.npy", 2)  # the farthest and the nearest, in metres
    if (
        depths.ndim != 3
        or colors.shape[1:] != (*depths.shape[1:], 3)
        or extremes.shape[1:] != depths.shape[:1]
    ):
        raise InputError(f"the arrays in {folder} do not fit depths of {depths.shape}")

    def read(number: int) -> Example:
        color, (far, near) = colors[number], extremes[:, number]
        if color.dtype != np.uint8:
            color = (255 * color).round().clip(0, 255)
        depth = to_metres(near + (far - near) * depths[number])
        return Example(Scene(np.array(color, np.uint8), depth))

    def read_maps(number: int) -> PriorMaps:
        return PriorMaps(*(_open(file, len(depths))[number] for file in map_files))

    map_files = folder / "test_Normal.npy", folder / "test_Seg.npy"
    has_maps = any(file.exists() for file in map_files)
    return [
        Entry(f"{folder}, frame {n}", partial(read, n), partial(read_maps, n) if has_maps else None)
        for n in range(len(depths))
    ]


def _open(path: Path, length: int = 0) -> Array:
    try:
        array = np.atleast_1d(np.load(path, mmap_mode="r"))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} is missing, cut off, or not an array of numbers") from error
    if length and len(array) != length:
        raise InputError(f"{path} has {len(array)} rows, and needs {length}")
    return array
