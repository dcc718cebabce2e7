"""Decoded frames in a nameless file: any amount of data fits, and a killed run leaves nothing."""

import mmap
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.datasets.examples import Example, Scene


class _Place(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    offset: int


def store_frames(frames: Iterable[Example], folder: Path) -> list[Example]:
    """The same frames, as read-only views of a file in `folder`."""
    with tempfile.TemporaryFile(dir=folder) as file:

        def write(image: Array) -> _Place:
            file.write(bytes(-file.tell() % 8))  # keeps floats aligned
            place = _Place(image.shape, image.dtype, file.tell())
            file.write(image.tobytes())
            return place

        places = [
            [write(image) for image in (*frame.scene, frame.sensor) if image is not None]
            for frame in frames
        ]
        file.flush()
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    views: list[list[Array]] = [
        [np.ndarray(shape, dtype, memory, offset) for shape, dtype, offset in frame]
        for frame in places
    ]
    return [Example(Scene(color, depth), *sensor) for color, depth, *sensor in views]  # type: ignore[arg-type]
