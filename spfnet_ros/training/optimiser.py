"""Muon for the convolutions and AdamW for the rest."""

from typing import Any

import torch

from spfnet_ros.errors import SpfnetError
from spfnet_ros.network.spfnet_d import SpfnetD

_WEIGHT_DECAY = 0.02
_GRADIENT_LIMIT = 2.0
_WARM_UP_SHARE = 1 / 75
_DECAY_SHARE = 0.6


def learning_rate_factor(step: int, steps: int) -> float:
    """Rise, hold, then fall in a straight line to zero."""
    return min(1.0, (step + 1) / (_WARM_UP_SHARE * steps), (steps - step) / (_DECAY_SHARE * steps))


class Optimiser:
    def __init__(self, network: SpfnetD) -> None:
        """`network` must be in channels-last layout."""
        if not hasattr(torch.optim, "Muon"):
            raise SpfnetError(f"training needs torch 2.9 or newer; this is {torch.__version__}")
        self._network = network
        self._kernels = [parameter for parameter in network.parameters() if parameter.ndim == 4]
        others = [parameter for parameter in network.parameters() if parameter.ndim != 4]
        # torch's Muon takes matrices only, so it gets views that share the kernels' memory.
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        self._parts: tuple[torch.optim.Optimizer, ...] = (
            torch.optim.Muon(
                self._matrices, weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(others, weight_decay=0.0),
        )

    def step(self, loss: torch.Tensor, learning_rate: float) -> None:
        self._network.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), _GRADIENT_LIMIT)
        for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
        for part in self._parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)


def _as_matrix(kernel: torch.Tensor) -> torch.Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
