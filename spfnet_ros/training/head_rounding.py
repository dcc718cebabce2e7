"""Put the last layer's weights on the steps of int8, so that an engine's rounding changes nothing.

Each pixel of a cell has an output of its own there. Plain rounding would err differently for each,
and print that pattern on every wall. The method is that of Frantar et al. (GPTQ, ICLR 2023).
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from spfnet_ros.network.spfnet_d.int8 import WEIGHT_STEPS, weight_steps
from spfnet_ros.network.spfnet_d.network import SpfnetD

_DAMPING = 0.005  # of the inputs' mean energy, since some never leave zero


@torch.no_grad()
def round_head(network: SpfnetD, batches: Iterable[tuple[Any, ...]]) -> None:
    """Round for one input after another, and let the later ones and the bias make up for it."""
    head, moments = network.head, _input_moments(network, batches)
    moments.diagonal().add_(_DAMPING * moments.diagonal().mean())
    shares = torch.linalg.cholesky(moments.inverse(), upper=True).to(head.weight)
    steps, original = weight_steps(head.weight), head.weight.flatten(1)
    sets_the_step = original.abs() == original.abs().amax(1, keepdim=True)
    weights = torch.cat([original, head.bias[:, None]], 1)  # type: ignore[index]
    for n, share in enumerate(shares[:-1]):
        rounded = (weights[:, n] / steps).round().clamp(-WEIGHT_STEPS, WEIGHT_STEPS) * steps
        error = weights[:, n] - original[:, n].where(sets_the_step[:, n], rounded)
        weights -= error.outer(share / share[n])
    head.load_state_dict({"weight": weights[:, :-1, None, None], "bias": weights[:, -1]})


def _input_moments(network: SpfnetD, batches: Iterable[tuple[Any, ...]]) -> Tensor:
    """The products of each two of the head's inputs. The last input is the bias's, which is 1."""
    moments = []

    def measure(_: nn.Module, inputs: tuple[Tensor]) -> None:
        cells = functional.pad(inputs[0].movedim(1, -1).flatten(0, 2), (0, 1), value=1)
        moments.append(cells.T @ cells / len(cells))

    with network.head.register_forward_pre_hook(measure):
        for batch in batches:
            network(*batch)
    return torch.stack(moments).mean(0).cpu().double()
