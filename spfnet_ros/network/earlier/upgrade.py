"""Start a network from trained weights that have the step head, or priors on another grid."""

import torch

from spfnet_ros.network.earlier import layer_head, step_head
from spfnet_ros.network.earlier.inputs import DEPTH_PLANES, DETAIL, STEP_CELLS, STEP_DETAIL
from spfnet_ros.network.earlier.network import EarlierArchitecture, EarlierSpfnetD
from spfnet_ros.network.model import CELL


def rebuilt_as(architecture: EarlierArchitecture, trained: EarlierSpfnetD) -> EarlierSpfnetD:
    if trained.architecture == architecture:
        return trained
    if trained.architecture.head != architecture.head:
        trained = with_layer_head(trained)
    network = EarlierSpfnetD(architecture)
    network.load_state_dict(trained.state_dict())
    return network


def with_layer_head(trained: EarlierSpfnetD) -> EarlierSpfnetD:
    """Every trained weight keeps its meaning. New inputs and outputs start at zero."""
    network = EarlierSpfnetD(trained.architecture.model_copy(update={"head": "layers"}))
    cells = DETAIL * CELL**2
    depth_inputs = [*range(STEP_DETAIL * CELL**2), *range(cells, cells + STEP_CELLS)]
    color_inputs = range(DEPTH_PLANES, network.state_dict()["depth_stem.0.weight"].shape[1])
    shared = range(layer_head.PIXEL_PLANES, layer_head.PIXEL_PLANES + step_head.CELL_PLANES)
    outputs = [*range(step_head.PIXEL_PLANES), *shared]
    places = {  # the axis that grew, and where the trained weights lie along it
        "depth_stem.0.weight": (1, [*depth_inputs, *color_inputs]),
        "depth_shortcut.weight": (1, depth_inputs),
        "head.weight": (0, outputs),
        "head.bias": (0, outputs),
    }
    tensors = network.state_dict()
    for name, value in trained.state_dict().items():
        if name in places:
            axis, indices = places[name]
            tensors[name].zero_().index_copy_(axis, torch.tensor(indices), value)
        else:
            tensors[name].copy_(value)
    return network
