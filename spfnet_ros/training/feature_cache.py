"""Teacher features on disk: computed once for each image, and cut to their main components."""

import hashlib
import io
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from spfnet_ros.arrays import Array, Color
from spfnet_ros.formats.output_files import write_whole

COMPONENTS = 8  # of each teacher: 19 kB for a 4:3 frame, against 1.5 MB whole
_BASIS_FRAMES = 32

Describe = Callable[[Color], list[Tensor]]


class FeatureCache:
    """Files are named by the image's content, so runs and data sets can share one folder."""

    def __init__(
        self, folder: Path, load_teachers: Callable[[], Describe], colors: Sequence[Color]
    ) -> None:
        """The first use of a folder fits its components to a spread of `colors`."""
        self._folder, self._load_teachers, self._colors = folder, load_teachers, colors
        folder.mkdir(parents=True, exist_ok=True)

    def features(self, color: Color) -> Array:
        """Rows x columns x 2 COMPONENTS float16: geometry, then semantics."""
        path = self._folder / f"{hashlib.sha256(color.tobytes()).hexdigest()[:32]}.npy"
        if not path.exists():
            whole = torch.cat(self._describe(color)).permute(1, 2, 0).numpy()
            _save(path, (whole @ self._basis[:-1] + self._basis[-1]).astype(np.float16))
        return np.asarray(np.load(path))

    @cached_property
    def _describe(self) -> Describe:
        return self._load_teachers()

    @cached_property
    def _basis(self) -> Array:
        """From both teachers' channels to the components. The last row is the offset."""
        path = self._folder / "basis.npy"
        if not path.exists():
            spread = np.unique(np.linspace(0, len(self._colors) - 1, _BASIS_FRAMES, dtype=int))
            frames = [self._describe(self._colors[index]) for index in spread]
            fits = [_whitening(maps) for maps in zip(*frames, strict=True)]
            matrices, offsets = zip(*fits, strict=True)
            _save(path, torch.vstack([torch.block_diag(*matrices), torch.cat(offsets)]).numpy())
        return np.asarray(np.load(path))


def _whitening(maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The matrix and offset that give the main components, at zero mean and unit variance."""
    vectors = torch.cat([features.flatten(1) for features in maps], 1)
    variances, directions = torch.linalg.eigh(torch.cov(vectors))
    matrix = (directions * variances.clamp(min=1e-12).rsqrt())[:, -COMPONENTS:].flip(1)
    return matrix, -vectors.mean(1) @ matrix


def _save(path: Path, array: Array) -> None:
    contents = io.BytesIO()
    np.save(contents, array)
    write_whole(path, contents.getvalue())
