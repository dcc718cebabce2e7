"""Muon for the large convolutions, and AdamW for the rest."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from spfnet_ros.training.muon import Muon

_WEIGHT_DECAY = 0.1
_GRADIENT_LIMIT = 1.0
_WARM_UP_STEPS, _LONGEST_WARM_UP_SHARE = 560, 0.05
_DECAY_SHARE = 2 / 3
_SMALLEST_FOR_MUON = 1000  # weights in a kernel; each kernel costs Muon a fixed time


def learning_rate_factor(step: int, steps: int) -> float:
    """Rise, hold, then fall to zero: fast at first, as the peak rate keeps coarse layers idle."""
    rise = (step + 1) / min(_WARM_UP_STEPS, _LONGEST_WARM_UP_SHARE * steps)
    decayed = max(0.0, 1 - (steps - step) / (_DECAY_SHARE * steps))
    return min(rise, 1 - math.sqrt(decayed))


class Optimiser:
    def __init__(self, model: nn.Module, scale_loss: bool = False, uses_muon: bool = True) -> None:
        """`scale_loss` keeps float16 gradients from underflowing."""
        self._model = model
        self._kernels = [p for p in model.parameters() if uses_muon and _suits_muon(p)]
        others = [p for p in model.parameters() if not (uses_muon and _suits_muon(p))]
        # Muon takes matrices, so it gets views that share the kernels' memory.
        self._matrices = [kernel.detach().view(len(kernel), -1) for kernel in self._kernels]
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(others, weight_decay=0.0, fused=True)
        ]
        if uses_muon:
            self._parts.append(Muon(self._matrices, _WEIGHT_DECAY))
        self._scaler = torch.GradScaler(others[0].device.type, enabled=scale_loss)

    def step(self, loss: Tensor, learning_rate: float) -> None:
        self._model.zero_grad()
        torch.autograd.backward(self._scaler.scale(loss))
        for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
            matrix.grad = None if kernel.grad is None else kernel.grad.view_as(matrix)
        # Clipping spreads one NaN to every gradient. So it comes before the scaler's check, which
        # then skips the step of both optimisers.
        limit = _GRADIENT_LIMIT * self._scaler.get_scale()
        nn.utils.clip_grad_norm_(self._model.parameters(), limit, foreach=True)
        for part in self._parts:
            part.param_groups[0]["lr"] = learning_rate
            self._scaler.step(part)
        self._scaler.update()

    def state_dict(self) -> list[dict[str, Any]]:
        return [self._scaler.state_dict(), *(part.state_dict() for part in self._parts)]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        if states[0]:  # empty if the run was not in float16
            self._scaler.load_state_dict(states[0])
        for part, state in zip(self._parts, states[1:], strict=True):
            part.load_state_dict(state)


def _suits_muon(parameter: Tensor) -> bool:
    return parameter.ndim == 4 and parameter.numel() >= _SMALLEST_FOR_MUON
