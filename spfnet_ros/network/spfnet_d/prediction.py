"""What a network says about each pixel."""

from typing import NamedTuple

import torch
from torch import Tensor

CONFIDENCE_TOLERANCE = 0.02  # confidence is the chance of being within this share of the truth


class Prediction(NamedTuple):
    log_depth: Tensor  # Nx1xHxW, log metres
    log_error: Tensor  # Nx1xHxW, log of the scale of log_depth's error
    presence: Tensor | None = None  # Nx1xHxW log odds that a measured thing covers the pixel

    def confidence(self) -> Tensor:
        """The chance of an error within CONFIDENCE_TOLERANCE.

        The formula is Laplace's law. The layer head is trained on this chance itself, so it holds
        at edges too, where errors follow no such law.
        """
        return 1 - torch.exp(-CONFIDENCE_TOLERANCE * torch.exp(-self.log_error))
