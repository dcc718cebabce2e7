"""Data sets that are folders of images."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from spfnet_ros.arrays import to_metres
from spfnet_ros.camera.compressed import decode_color_file, decode_file
from spfnet_ros.datasets.frames import Entry, Frame, Scene
from spfnet_ros.errors import InputError, blaming

Split = Literal["train", "test"]

_ROLES = ("rgb", "depth", "sensor")
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"}
_NAME_ENDINGS = (  # in the order of _ROLES
    ("_RGB", "_HR_gt", "_LR_fill_depth"),  # RGB-D-D
    ("_rgb_crop", "_tgv_gt_crop", "_depth_crop_fill"),  # TOFDSR
)
_ROLE_FOLDERS = {"rgbdd_rgb", "rgbdd_gt", "rgbdd_lr", "rgb", "gt", "lr", "lr_filled"}
_SPLIT_FOLDER = re.compile(r"(?:.*_)?(train|test)\d*", re.IGNORECASE)


def find_in_folder(folder: Path, split: Split) -> list[Entry]:
    """Plain folders have no splits: all their frames are in both."""
    if (folder / "rgb").is_dir() and (folder / "depth").is_dir():
        roles = [role for role in _ROLES if (folder / role).is_dir()]
        found = ((p.stem, role, p) for role in roles for p in _images((folder / role).iterdir()))
        return _grouped(found, roles)
    return _grouped(_by_name_ending(folder, split), _ROLES)


def _by_name_ending(folder: Path, split: Split) -> Iterator[tuple[str, str, Path]]:
    for path in _images(folder.rglob("*")):
        parents = path.relative_to(folder).parts[:-1]
        splits = {match[1].lower() for match in map(_SPLIT_FOLDER.fullmatch, parents) if match}
        if splits <= {split}:
            home = path.parent.parent if path.parent.name.lower() in _ROLE_FOLDERS else path.parent
            for endings in _NAME_ENDINGS:
                for role, ending in zip(_ROLES, endings, strict=True):
                    if path.stem.endswith(ending):
                        yield f"{path.stem.removesuffix(ending)} {home}", role, path


def _images(paths: Iterable[Path]) -> list[Path]:
    images = (path for path in paths if path.suffix.lower() in _IMAGE_SUFFIXES)
    return sorted(path for path in images if not path.name.startswith("."))


def _grouped(found: Iterable[tuple[str, str, Path]], roles: Iterable[str]) -> list[Entry]:
    groups: dict[str, dict[str, list[Path]]] = defaultdict(lambda: {role: [] for role in roles})
    for name, role, path in found:
        groups[name][role].append(path)
    return [Entry(_name(files), partial(_read, files)) for _, files in sorted(groups.items())]


def _name(files: dict[str, list[Path]]) -> str:
    return str(next(paths[0] for paths in files.values() if paths))


def _read(files: dict[str, list[Path]]) -> Frame:
    for role, paths in files.items():
        if not paths:
            raise InputError(f"{_name(files)} has no {role} image of the same name")
        if len(paths) > 1:
            raise InputError(f"{paths[0]} and {paths[1]} share a name: keep one")
    with blaming(files["rgb"][0]):
        color = decode_color_file(files["rgb"][0].read_bytes())
    with blaming(files["depth"][0]):
        truth = decode_file(files["depth"][0].read_bytes())
        in_levels = truth.dtype == np.uint8
        depth = to_metres(2 + truth / 100 if in_levels else truth)
    sensor = None
    if "sensor" in files:
        with blaming(files["sensor"][0]):
            sensor = to_metres(decode_file(files["sensor"][0].read_bytes()))
    return Frame(Scene(color, depth), sensor, in_levels)
