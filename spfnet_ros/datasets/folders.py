"""Data sets that are folders of images."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np

from spfnet_ros.arrays import Color, PriorMaps, to_metres
from spfnet_ros.datasets.examples import LEVELS_RANGE, Entry, Example, Scene
from spfnet_ros.errors import InputError, prefix_errors
from spfnet_ros.formats.compressed import decode_color_file, decode_file
from spfnet_ros.formats.image_files import read_maps

Split = Literal["train", "test"]

_ROLES = ("rgb", "depth", "sensor")
_MAPS = ("normal", "semantic")
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"}
_NAME_ENDINGS = (  # in the order of _ROLES and _MAPS; empty where a layout has none
    ("_RGB", "_HR_gt", "_LR_fill_depth", "_RGB_normal", "_RGB_segment"),  # RGB-D-D
    ("_rgb_crop", "_tgv_gt_crop", "_depth_crop_fill", "_rgb_crop_normal", ""),  # TOFDSR
    ("output_color", "output_depth", "", "output_normal", "output_segment"),  # Lu, Middlebury
)
_ROLE_FOLDER = re.compile(
    r"(rgbdd_)?(rgb|gt|lr|lr_filled|rgb_segment|(rgb|train|test)_normal)", re.IGNORECASE
)
_SPLIT_FOLDER = re.compile(r"(?:.*_)?(train|test)\d*", re.IGNORECASE)
_NOISY_FOLDER = re.compile(r"RGBDD_RGB.*_Noisy", re.IGNORECASE)  # copies, under the same names


def find_in_folder(folder: Path, split: Split) -> list[Entry]:
    """Plain folders have no splits: all their frames are in both."""
    if (folder / "rgb").is_dir() and (folder / "depth").is_dir():
        roles = [role for role in _ROLES if (folder / role).is_dir()]
        found = (
            (p.stem, role, p) for role in (*roles, *_MAPS) for p in _images(folder / role, "*")
        )
        return _grouped(found, roles)
    paths = list(_in_split(folder, split))
    entries: list[Entry] = []
    for layout in _NAME_ENDINGS:
        endings = {role: end for role, end in zip((*_ROLES, *_MAPS), layout, strict=True) if end}
        if entries and "sensor" not in endings:
            break  # beside a real sensor's frames, files of these names are someone's results
        entries += _grouped(_by_name_ending(paths, endings), [r for r in _ROLES if r in endings])
    return entries


def read_photos(folder: Path) -> Iterator[Color]:
    paths = _images(folder, "*")
    if not paths:
        raise InputError(f"{folder} is not a folder with images")
    return map(_read_color, paths)


def _in_split(folder: Path, split: Split) -> Iterator[Path]:
    for path in _images(folder, "**/*"):
        parents = path.relative_to(folder).parts[:-1]
        splits = {match[1].lower() for match in map(_SPLIT_FOLDER.fullmatch, parents) if match}
        if splits <= {split} and not any(map(_NOISY_FOLDER.fullmatch, parents)):
            yield path


def _by_name_ending(paths: list[Path], endings: dict[str, str]) -> Iterator[tuple[str, str, Path]]:
    for path, (role, ending) in product(paths, endings.items()):
        if path.stem.endswith(ending):
            home = next(
                parent for parent in path.parents if not _ROLE_FOLDER.fullmatch(parent.name)
            )
            is_segments = path.parent.name.lower() == "rgb_segment"  # TOFDSR's have colour's names
            yield (
                f"{path.stem.removesuffix(ending)} {home}",
                "semantic" if is_segments else role,
                path,
            )


def _images(folder: Path, pattern: str) -> list[Path]:
    images = (path for path in folder.glob(pattern) if path.suffix.lower() in _IMAGE_SUFFIXES)
    return sorted(path for path in images if not path.name.startswith("."))


def _grouped(found: Iterable[tuple[str, str, Path]], roles: list[str]) -> list[Entry]:
    groups: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for name, role, path in found:
        groups[name][role].append(path)
    entries = []
    for _, group in sorted(groups.items()):
        files, maps = ({role: group[role] for role in wanted} for wanted in (roles, _MAPS))
        if any(files.values()):
            maps_reader = partial(_read_maps, maps) if any(maps.values()) else None
            entries.append(Entry(_name(files), partial(_read, files), maps_reader))
    return entries


def _name(files: dict[str, list[Path]]) -> str:
    return str(next(paths[0] for paths in files.values() if paths))


def _check_one_each(files: dict[str, list[Path]]) -> None:
    for role, paths in files.items():
        if not paths:
            raise InputError(f"{_name(files)} has no {role} image of the same name")
        if len(paths) > 1:
            raise InputError(f"{paths[0]} and {paths[1]} share a name: keep one")


def _read_maps(files: dict[str, list[Path]]) -> PriorMaps:
    _check_one_each(files)
    return read_maps(*(paths[0] for paths in files.values()))


def _read_color(path: Path) -> Color:
    with prefix_errors(path):
        return decode_color_file(path.read_bytes())


def _read(files: dict[str, list[Path]]) -> Example:
    _check_one_each(files)
    color = _read_color(files["rgb"][0])
    with prefix_errors(files["depth"][0]):
        truth = decode_file(files["depth"][0].read_bytes())
        in_levels = truth.dtype == np.uint8
        depth = to_metres(LEVELS_RANGE[0] + truth / 100 if in_levels else truth)
    sensor = None
    if "sensor" in files:
        with prefix_errors(files["sensor"][0]):
            sensor = to_metres(decode_file(files["sensor"][0].read_bytes()))
    return Example(Scene(color, depth), sensor, in_levels)
