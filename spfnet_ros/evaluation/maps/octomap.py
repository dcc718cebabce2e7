"""An occupancy map, built by OctoMap's own programs."""

import re
import shutil
import subprocess
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.errors import SpfnetError

CELL = 0.05  # metres

_COMMANDS = (
    "log2graph scans.log scans.graph",
    f"graph2tree -i scans.graph -o map.bt -res {CELL}",
    "bt2vrml map.bt",
)
_BOX = re.compile(r"translation (\S+) (\S+) (\S+).*?size (\S+)", re.DOTALL)
_BITS = 16  # of a cell's number along each axis, as in OctoMap


def require_octomap() -> None:
    if not all(shutil.which(command.split()[0]) for command in _COMMANDS):
        raise SpfnetError("this needs OctoMap's programs: sudo apt install octomap-tools")


def cells_of(points: Array, side: float = CELL) -> Array:
    """One int64 for the cell of each of Nx3 points."""
    numbers = np.floor(points / side).astype(np.int64) + (1 << _BITS - 1)
    return np.asarray(numbers @ (1 << _BITS * np.arange(3)))


def centres_of(cells: Array) -> Array:
    numbers = (cells[:, None] >> _BITS * np.arange(3)) % (1 << _BITS)
    return np.asarray((numbers - (1 << _BITS - 1) + 0.5) * CELL)


class Octree:
    def __init__(self) -> None:
        self._lines: list[str] = []

    def add(self, origin: Array, points: Array) -> None:
        """One scan of Nx3 points. OctoMap counts a cell once in a scan, so one point will do."""
        self._lines.append("NODE {} {} {} 0 0 0".format(*origin))
        ends = centres_of(np.unique(cells_of(points))) - origin
        self._lines += (f"{x:.4f} {y:.4f} {z:.4f}" for x, y, z in ends.tolist())

    def occupied_cells(self) -> Array:
        with TemporaryDirectory() as folder:
            Path(folder, "scans.log").write_text("\n".join(self._lines) + "\n")
            for command in _COMMANDS:
                subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
            boxes = np.array(_BOX.findall(Path(folder, "map.bt.wrl").read_text()), float)
        centres = []
        for *centre, side in boxes:  # eight occupied cells merge into one larger box
            steps = np.arange(CELL / 2, side, CELL) - side / 2
            centres += [np.add(centre, step) for step in product(steps, repeat=3)]
        return cells_of(np.reshape(centres, (-1, 3)))
