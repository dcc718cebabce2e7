"""Unknown pixels, and the few places where the CPU, a GPU and an exported graph part ways."""

import math

import torch
from torch import Tensor


def is_known(image: Tensor) -> Tensor:
    return ~image.isnan()


def nan_outside(image: Tensor, mask: Tensor) -> Tensor:
    return image.where(mask, math.nan)


def places_to_check(mask: Tensor) -> Tensor:
    """Indices into a flat mask that take in all that is set.

    A GPU takes every place: to count the set ones it would wait for the host, and no graph could
    hold that.
    """
    if is_on_host(mask):
        return mask.nonzero()[:, 0]
    return torch.arange(len(mask), device=mask.device)


def some_set_places(mask: Tensor, most: int) -> Tensor:
    """Return the indices that are set in a flat mask.

    A GPU must not wait for their count, so it returns the first `most`, padded with index 0.
    """
    if is_on_host(mask):
        return mask.nonzero()[:, 0]
    slots = (mask.cumsum(0) * mask).clamp_(max=most + 1)  # the first and the last are not used
    return slots.new_zeros(most + 2).scatter_(0, slots, places_to_check(mask))[1:-1]


def is_exporting() -> bool:
    return torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]


def is_on_host(tensor: Tensor) -> bool:
    """Whether Python and OpenCV may read its values."""
    return not _is_queued(tensor)


def _is_queued(tensor: Tensor) -> bool:
    """Whether its operations are recorded, to run later."""
    return not tensor.is_cpu or is_exporting()
