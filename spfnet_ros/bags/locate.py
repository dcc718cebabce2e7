"""The files that make up the bag at a path."""

import re
from pathlib import Path

import yaml

from spfnet_ros.errors import InputError

METADATA = "metadata.yaml"

_STORAGE = re.compile(r"(.*)\.(mcap|db3|bag)(\.zstd|\.active)?", re.IGNORECASE | re.DOTALL)
# A part's number comes last, or in newer ROS 2 first. Both that and ROS 1 may date each part.
_NUMBERED = (
    re.compile(r"(?P<number>\d+)_(?P<name>.*)_\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d"),
    re.compile(r"(?P<name>.*?)(?:_?\d{4}(?:-\d\d){5})?_(?P<number>\d+)", re.DOTALL),
)


def storage_of(path: Path) -> str:
    """mcap, db3 or bag by the file's name, or empty."""
    match = _STORAGE.fullmatch(path.name)
    return match[2].lower() if match else ""


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / METADATA).is_file() or bool(_storage_files(path))
    return path.name == METADATA or bool(storage_of(path))


def bag_name(path: Path) -> str:
    path = path.absolute()
    return path.parent.name if path.name == METADATA else _STORAGE.sub(r"\1", path.name)


def bag_files(path: Path) -> list[Path]:
    """In the order of their recording."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not is_bag(path):
        raise InputError(f"{path} is not a bag: give a bag's folder, or a .mcap, .db3 or .bag file")
    if path.is_file() and path.name != METADATA:
        return [path]
    folder = path if path.is_dir() else path.parent
    # A recorder that was killed leaves no list of its files.
    found = _storage_files(folder)
    listed = [folder / name for name in listed_names(folder / METADATA)]
    if missing := [file.name for file in listed if not file.is_file()]:
        raise InputError(
            f"{folder} lacks {', '.join(missing)}, which its {METADATA} lists. "
            "To read one of its files alone, name that file"
        )
    return listed or _parts_of_one_bag(folder, found)


def listed_names(metadata: Path) -> list[str]:
    try:
        facts = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]
        return [Path(name).name for name in facts["relative_file_paths"]]
    except (FileNotFoundError, NotADirectoryError, yaml.YAMLError, TypeError, KeyError):
        return []


def _storage_files(folder: Path) -> list[Path]:
    files = (path for path in folder.iterdir() if storage_of(path) and path.is_file())
    return sorted(path for path in files if not path.name.startswith("."))


def _parts_of_one_bag(folder: Path, files: list[Path]) -> list[Path]:
    if not files:
        raise InputError(f"{folder} holds no .mcap, .db3 or .bag file")
    # The recorder deletes a part only once it has packed it, so the packed one may be half done.
    files = [file for file in files if file.with_suffix("") not in files]
    names, numbers = set(), []
    for file in files:
        stem = _STORAGE.sub(r"\1", file.name)
        split = next(filter(None, (form.fullmatch(stem) for form in _NUMBERED)), None)
        names.add((split["name"] if split else stem, storage_of(file)))
        numbers.append(int(split["number"]) if split else -2)  # never next to a part's number
    first = min(numbers)
    if len(names) > 1 or sorted(numbers) != list(range(first, first + len(files))):
        raise InputError(
            f"the files in {folder} are not the numbered parts of one bag. Name one of them, or "
            f"move the others away: {', '.join(file.name for file in files)}"
        )
    return [file for _, file in sorted(zip(numbers, files, strict=True))]
