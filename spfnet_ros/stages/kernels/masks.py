"""Comparisons and selections for whole images, equal to torch's own and two to three times faster.

torch's CPU kernels are not vectorised where floats and booleans meet. These stay with one type.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor


def less(left: Tensor, right: Tensor | float) -> Tensor:
    return _compare(torch.lt, left, right)


def more(left: Tensor, right: Tensor | float) -> Tensor:
    return _compare(torch.gt, left, right)


def at_most(left: Tensor, right: Tensor | float) -> Tensor:
    return _compare(torch.le, left, right)


def at_least(left: Tensor, right: Tensor | float) -> Tensor:
    return _compare(torch.ge, left, right)


def is_known(image: Tensor) -> Tensor:
    """Not NaN."""
    return _compare(torch.eq, image, image)


def as_float(mask: Tensor) -> Tensor:
    return mask.float() if _is_plain(mask) else mask.view(torch.uint8).float()


def nan_outside(image: Tensor, mask: Tensor) -> Tensor:
    """float32 `image`, with NaN outside `mask`."""
    if _is_plain(image):
        return image.where(mask, math.nan)
    ones = as_float(mask)
    return ones.div_(ones).mul_(image)  # 1 / 1 keeps a value, and 0 / 0 is NaN


def where(mask: Tensor, inside: Tensor, outside: Tensor | float) -> Tensor:
    """`torch.where` for float32 images."""
    if _is_plain(inside):
        return inside.where(mask, outside)
    # On the floats' bits, (inside ^ outside) * mask ^ outside selects without touching a NaN.
    bits = torch.as_tensor(outside, dtype=torch.float32).view(torch.int32)
    differences = inside.view(torch.int32) ^ bits
    return differences.mul_(mask.view(torch.uint8).int()).bitwise_xor_(bits).view(torch.float32)


def places_to_check(mask: Tensor) -> Tensor:
    """Indices into a flat mask that take in all that is set.

    A GPU takes every place: to count the set ones it would wait for the host, and no graph could
    hold that.
    """
    return torch.arange(len(mask), device=mask.device) if _is_plain(mask) else mask.nonzero()[:, 0]


def some_set_places(mask: Tensor, most: int) -> Tensor:
    """Return the indices that are set in a flat mask.

    A GPU must not wait for their count, so it returns the first `most`, padded with index 0.
    """
    if not _is_plain(mask):
        return mask.nonzero()[:, 0]
    slots = (mask.cumsum(0) * mask).clamp_(max=most + 1)  # the first and the last are not used
    return slots.new_zeros(most + 2).scatter_(0, slots, places_to_check(mask))[1:-1]


def is_exporting() -> bool:
    return torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]


def _compare(relation: Callable[..., Tensor], left: Tensor, right: Tensor | float) -> Tensor:
    """`left` has the result's shape."""
    if _is_plain(left):
        return relation(left, right)
    return relation(left, right, out=left.new_empty(left.shape)).bool()


def _is_plain(tensor: Tensor) -> bool:
    """A GPU and an exported graph do best with the one operation."""
    return not tensor.is_cpu or is_exporting()


def is_on_host(tensor: Tensor) -> bool:
    """Whether Python and OpenCV may read its values."""
    return not _is_plain(tensor)
