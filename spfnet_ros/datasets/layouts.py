"""Find the frames at a path, whichever layout it has."""

from pathlib import Path

from spfnet_ros.datasets import nyu_arrays
from spfnet_ros.datasets.examples import Entry
from spfnet_ros.datasets.folders import Split, find_in_folder
from spfnet_ros.datasets.nyu_mat import find_in_mat
from spfnet_ros.errors import InputError


def find_entries(path: Path, split: Split) -> list[Entry]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    is_mat = path.is_file() and path.suffix.lower() == ".mat"
    if split == "test" and (path / nyu_arrays.MARK).is_file():
        return nyu_arrays.find_in_arrays(path)
    entries = find_in_mat(path, split) if is_mat else find_in_folder(path, split)
    if not entries:
        raise InputError(
            f"{path} has no frames to {split} on. It must be a folder with images in rgb/ and "
            "depth/, an RGB-D-D or TOFDSR folder, or NYU's labelled .mat"
        )
    return entries
