"""Weight files: safetensors that carry their format version, architecture and provenance."""

import hashlib
import json
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.torch
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from spfnet_ros.errors import WeightsError, describe
from spfnet_ros.formats.output_files import write_whole
from spfnet_ros.network.earlier.network import EarlierArchitecture, EarlierSpfnetD
from spfnet_ros.network.papers.distilled import FullArchitecture, FullSpfnetD
from spfnet_ros.network.spfnet_d.network import Architecture, InputRanges, SpfnetD
from spfnet_ros.network.tensor_files import Tensors, fill, read_tensors

DEFAULT_WEIGHTS = Path(__file__).parent.parent / "weights" / "spfnet_d.safetensors"
_SHIPPED = {"": DEFAULT_WEIGHTS, "bicubic": DEFAULT_WEIGHTS.with_stem("bicubic")}
FORMAT_VERSIONS = "1", "2", "3"  # 2 adds the layer head, and 3 the model spfnet_d_dense

Trainable = SpfnetD | EarlierSpfnetD | FullSpfnetD
AnyArchitecture = Architecture | EarlierArchitecture | FullArchitecture
_ARCHITECTURES: dict[str, type[AnyArchitecture]] = {
    "spfnet_d_dense": Architecture,
    "spfnet_d": EarlierArchitecture,
    "spfnet_d_full": FullArchitecture,
}


class Provenance(BaseModel):
    """Where weights came from. Training adds its settings, data and scores as further fields."""

    model_config = ConfigDict(extra="allow")

    steps: int


class _Metadata(BaseModel):
    model: Literal["spfnet_d_dense", "spfnet_d", "spfnet_d_full"]
    architecture: str
    provenance: str
    sha256: str
    input_ranges: str = "[]"


def find_weights(name: str) -> Path:
    """The file for the `weights` setting. A file of one's own called bicubic is ./bicubic."""
    return _SHIPPED.get(name) or Path(name).expanduser()


def build_network(architecture: AnyArchitecture) -> Trainable:
    if isinstance(architecture, FullArchitecture):
        return FullSpfnetD(architecture)
    if isinstance(architecture, EarlierArchitecture):
        return EarlierSpfnetD(architecture)
    return SpfnetD(architecture)


def save_weights(network: Trainable, provenance: Provenance, path: Path) -> None:
    tensors = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    ranges = network.input_ranges if isinstance(network, SpfnetD) else []
    header = _Metadata(
        model=network.architecture.model,
        architecture=network.architecture.model_dump_json(),
        provenance=provenance.model_dump_json(),
        sha256=checksum_of(tensors, ranges),
        input_ranges=json.dumps(ranges),
    )
    metadata = {"format_version": FORMAT_VERSIONS[-1], **header.model_dump()}
    write_whole(path, safetensors.torch.save(tensors, metadata))


def load_weights(path: Path = DEFAULT_WEIGHTS) -> tuple[Trainable, Provenance]:
    """A file that `spfnet train` wrote. `registry.load_model` takes the authors' too."""
    return network_from(path, *read_tensors(path))


def network_from(
    path: Path, metadata: dict[str, str], tensors: Tensors
) -> tuple[Trainable, Provenance]:
    version = metadata.get("format_version")
    if version is None:
        raise WeightsError(f"{path} has no format version: `spfnet train` did not write it")
    if version not in FORMAT_VERSIONS:
        raise WeightsError(
            f"{path} has format version {version}; this release reads versions "
            + ", ".join(FORMAT_VERSIONS)
        )
    try:
        header = _Metadata.model_validate(metadata)
        architecture = _ARCHITECTURES[header.model].model_validate_json(header.architecture)
        provenance = Provenance.model_validate_json(header.provenance)
        input_ranges = TypeAdapter(InputRanges).validate_json(header.input_ranges)
    except ValidationError as error:
        raise WeightsError(f"{path} has unusable metadata: {describe(error)}") from error

    network = build_network(architecture)
    fill(network, tensors, path, "the architecture it declares")
    if checksum_of(tensors, input_ranges) != header.sha256:
        raise WeightsError(f"{path} is damaged: its tensors do not match its checksum")
    if provenance.steps < 1 or not network.head.weight.any():
        raise WeightsError(f"{path} holds untrained weights")
    if isinstance(network, SpfnetD):
        network.input_ranges = input_ranges
    return network.eval(), provenance


def checksum_of(tensors: Tensors, input_ranges: InputRanges) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].numpy().tobytes())
    digest.update(np.array(input_ranges, "<f8").tobytes())
    return digest.hexdigest()
