"""Weight files: safetensors that carry their format version, architecture and provenance."""

import hashlib
from pathlib import Path
from typing import Any, Literal

import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel, ConfigDict, ValidationError

from spfnet_ros.errors import WeightsError
from spfnet_ros.files import write_whole
from spfnet_ros.network.spfnet_d import Architecture, SpfnetD
from spfnet_ros.validation import describe

DEFAULT_WEIGHTS = Path(__file__).parent.parent / "weights" / "spfnet_d.safetensors"
FORMAT_VERSION = "1"


class Provenance(BaseModel):
    """Where weights came from. Training adds its settings, data and scores as further fields."""

    model_config = ConfigDict(extra="allow")

    steps: int


class _Header(BaseModel):
    model: Literal["spfnet_d"]
    architecture: str
    provenance: str
    sha256: str


def save_weights(network: SpfnetD, provenance: Provenance, path: Path) -> None:
    tensors = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    header = _Header(
        model="spfnet_d",
        architecture=network.architecture.model_dump_json(),
        provenance=provenance.model_dump_json(),
        sha256=checksum_of(tensors),
    )
    metadata = {"format_version": FORMAT_VERSION, **header.model_dump()}
    write_whole(path, safetensors.torch.save(tensors, metadata))


def load_weights(path: Path = DEFAULT_WEIGHTS) -> tuple[SpfnetD, Provenance]:
    """Build the network that a file describes, or say why the file cannot be trusted."""
    metadata, tensors = _read(path)
    version = metadata.get("format_version")
    if version is None:
        raise WeightsError(f"{path} has no format version: `spfnet train` did not write it")
    if version != FORMAT_VERSION:
        raise WeightsError(
            f"{path} has format version {version}; this release reads version {FORMAT_VERSION}"
        )
    try:
        header = _Header.model_validate(metadata)
        architecture = Architecture.model_validate_json(header.architecture)
        provenance = Provenance.model_validate_json(header.provenance)
    except ValidationError as error:
        raise WeightsError(f"{path} has unusable metadata: {describe(error)}") from error

    network = SpfnetD(architecture)
    if mismatch := _mismatch(network.state_dict(), tensors):
        raise WeightsError(f"{path} does not match the architecture it declares: {mismatch}")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise WeightsError(f"{path} holds values that are not finite")
    if checksum_of(tensors) != header.sha256:
        raise WeightsError(f"{path} is damaged: its tensors do not match its checksum")
    if provenance.steps < 1 or not tensors["head.weight"].any():
        raise WeightsError(f"{path} holds untrained weights")
    network.load_state_dict(tensors)
    return network.eval(), provenance


def _read(path: Path) -> tuple[dict[str, str], dict[str, torch.Tensor]]:
    if not path.is_file():
        raise WeightsError(f"weight file not found: {path}")
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            names = file.keys()
            return file.metadata() or {}, {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, OSError) as error:
        raise WeightsError(f"{path} is truncated or is not a safetensors file: {error}") from error


def _mismatch(expected: dict[str, Any], found: dict[str, torch.Tensor]) -> str:
    shared = expected.keys() & found.keys()
    faults = {
        "missing": expected.keys() - shared,
        "unexpected": found.keys() - shared,
        "of the wrong shape or type": {
            name
            for name in shared
            if (found[name].shape, found[name].dtype) != (expected[name].shape, torch.float32)
        },
    }
    return "; ".join(
        f"{len(names)} tensors {fault}, such as {min(names)}"
        for fault, names in faults.items()
        if names
    )


def checksum_of(tensors: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].numpy().tobytes())
    return digest.hexdigest()
