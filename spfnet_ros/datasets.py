"""Folders of registered pairs: `rgb/NAME.*` beside `depth/NAME.png`."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth, size_of, to_metres
from spfnet_ros.errors import InputError

_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"}


class Scene(NamedTuple):
    color: Color
    depth: Depth


class Pair(NamedTuple):
    color: Path
    depth: Path

    def read(self, *, allow_levels: bool = False) -> Scene:
        """Load both files.

        The paper's test sets hold unitless 8-bit levels. With `allow_levels` these become
        2 m + 1 cm per level, so that an error in centimetres is the error in levels.
        """
        color = _read(self.color, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        depth = _read(self.depth, cv2.IMREAD_UNCHANGED)
        if size_of(color) != size_of(depth):
            raise InputError(
                f"{self.color} and {self.depth} differ in size: "
                f"{size_of(color)} and {size_of(depth)}"
            )
        if allow_levels and depth.dtype == np.uint8:
            depth = 2 + depth / 100
        try:
            return Scene(cv2.cvtColor(color, cv2.COLOR_BGR2RGB), to_metres(depth))
        except InputError as error:
            raise InputError(f"{self.depth}: {error}") from error


def find_pairs(folder: Path) -> list[Pair]:
    colors, depths = _images_by_stem(folder / "rgb"), _images_by_stem(folder / "depth")
    if unpaired := sorted(colors.keys() ^ depths.keys()):
        names = ", ".join(str((colors | depths)[stem]) for stem in unpaired[:10])
        raise InputError(f"{len(unpaired)} file(s) have no partner of the same name: {names}")
    if not colors:
        raise InputError(f"{folder} has no images in rgb/ and depth/")
    return [Pair(colors[stem], depths[stem]) for stem in sorted(colors)]


def _images_by_stem(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: the data needs an rgb/ and a depth/ folder")
    images: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith("."):
            if path.stem in images:
                raise InputError(f"{images[path.stem]} and {path} share a name: keep one")
            images[path.stem] = path
    return images


def _read(path: Path, flags: int) -> Array:
    image = cv2.imread(str(path), flags)
    if image is None:
        raise InputError(f"{path} is not a readable image")
    return image
