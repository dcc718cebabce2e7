"""Read the tensors of a file without running any of it, and put them into a network."""

import pickle
import zipfile
from pathlib import Path

import safetensors
import torch
from torch import Tensor, nn

from spfnet_ros.errors import WeightsError

Tensors = dict[str, Tensor]

_TORCH_SUFFIXES = (".pth", ".pt", ".ckpt")
_FIRST_SAFE_TORCH = "2.6"  # before it, weights_only could be made to run code: CVE-2025-32434


def read_tensors(path: Path) -> tuple[dict[str, str], Tensors]:
    """The file's metadata, and its tensors."""
    if not path.is_file():
        raise WeightsError(f"weight file not found: {path}")
    if path.suffix.lower() in _TORCH_SUFFIXES:
        return {}, _read_checkpoint(path)
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            names = file.keys()
            return file.metadata() or {}, {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, OSError) as error:
        raise WeightsError(
            f"{path} is truncated, or is not a safetensors file (a torch checkpoint must end in "
            f".pth): {error}"
        ) from error


def fill(network: nn.Module, tensors: Tensors, path: Path, expectation: str) -> None:
    """All of them or none. `network` may be on the meta device."""
    if mismatch := _mismatch(network.state_dict(), tensors):
        raise WeightsError(f"{path} does not match {expectation}: {mismatch}")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise WeightsError(f"{path} holds values that are not finite")
    # Copies, since a file that is mapped into memory may be replaced.
    network.load_state_dict({name: value.clone() for name, value in tensors.items()}, assign=True)


def _read_checkpoint(path: Path) -> Tensors:
    if torch.__version__ < _FIRST_SAFE_TORCH:
        raise WeightsError(f"{path} can be read safely only by torch {_FIRST_SAFE_TORCH} or newer")
    try:
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():  # torch does not look at the checksums
                raise WeightsError(f"{path} is damaged: {damaged} does not match its checksum")
        contents = torch.load(path, map_location="cpu", weights_only=True)
    except WeightsError:
        raise
    except pickle.UnpicklingError as error:
        raise WeightsError(
            f"{path} holds Python objects, which could run code. Save its state_dict alone"
        ) from error
    except Exception as error:  # zipfile and torch raise many kinds
        raise WeightsError(
            f"{path} is truncated, or is not a checkpoint of torch 1.6 or later: {error}"
        ) from error
    if not isinstance(contents, dict) or not all(
        isinstance(name, str) and isinstance(value, Tensor) for name, value in contents.items()
    ):
        raise WeightsError(
            f"{path} is not a plain state_dict. Of a `spfnet train` run, give weights.safetensors"
        )
    return contents


def _mismatch(expected: Tensors, found: Tensors) -> str:
    def form(tensor: Tensor) -> object:
        return tensor.shape, tensor.dtype, tensor.layout

    shared = expected.keys() & found.keys()
    faults = {
        "missing": expected.keys() - shared,
        "unexpected": found.keys() - shared,
        "of the wrong shape or type": {n for n in shared if form(found[n]) != form(expected[n])},
    }
    return "; ".join(
        f"{len(names)} tensors {fault}, such as {min(names)}"
        for fault, names in faults.items()
        if names
    )
