"""Every model that a weight file can hold. The file alone chooses."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from pydantic import ValidationError

from spfnet_ros.errors import WeightsError, describe
from spfnet_ros.network.model import Model
from spfnet_ros.network.papers import names
from spfnet_ros.network.papers.base import PaperModel
from spfnet_ros.network.papers.dornet import Dornet
from spfnet_ros.network.papers.spfnet import Spfnet
from spfnet_ros.network.tensor_files import Tensors, fill, read_tensors
from spfnet_ros.network.weights import network_from


class _Published(NamedTuple):
    """A model in its authors' checkpoints, which have no metadata."""

    mark: str  # a tensor that no other model has
    rules: names.Rules
    shaped_like: Callable[[Tensors], PaperModel]


_PUBLISHED = {
    "SPFNet": _Published("conv_dp1.bias", names.SPFNET, Spfnet.shaped_like),
    "DORNet": _Published("R.head.0.bias", names.DORNET, Dornet.shaped_like),
}


def load_model(path: Path) -> Model:
    """Build the network that a file holds, or say why the file cannot be trusted."""
    metadata, tensors = read_tensors(path)
    if "format_version" in metadata:
        return network_from(path, metadata, tensors)[0]
    for title, entry in _PUBLISHED.items():
        if any(name.endswith(entry.mark) for name in tensors):
            return _build(path, title, entry, tensors)
    raise WeightsError(
        f"{path} holds no known model: it has no format version from `spfnet train`, and its "
        f"tensors, such as {min(tensors, default='none')}, are not {' or '.join(_PUBLISHED)}'s"
    )


def exportable(model: Model) -> Model:
    if not model.descriptor.is_exportable:
        name = model.descriptor.name
        raise WeightsError(f"only the real-time model can be exported, and this is {name}")
    return model


def _build(path: Path, title: str, entry: _Published, theirs: Tensors) -> PaperModel:
    tensors = {names.our_name(name, entry.rules): value for name, value in theirs.items()}
    tensors.pop("", None)
    try:
        with torch.device("meta"):  # so that no size in the file is allocated before it is checked
            network = entry.shaped_like(tensors)
    except ValidationError as error:
        raise WeightsError(f"{path} is no {title} of a known size: {describe(error)}") from error
    except (KeyError, TypeError) as error:
        raise WeightsError(f"{path} has the tensors of {title} under other names") from error
    fill(network, tensors, path, network.descriptor.name)
    return network.eval()
