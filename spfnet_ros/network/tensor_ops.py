"""Sliding-window operations on the last two axes of a tensor. Sizes and offsets are (x, y)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

SIZE_MULTIPLE = 16  # our models' coarsest features stand for 16 x 16 pixels
_MOST_HALVINGS = 13  # bring 8192 pixels to one


def is_known(image: Tensor) -> Tensor:
    return ~image.isnan()


def is_exporting() -> bool:
    return torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]


def known_or(image: Tensor, otherwise: float) -> Tensor:
    if is_exporting():  # torch exports `nan_to_num` through float64, which TensorRT does not take
        return image.masked_fill(image.isnan(), otherwise)
    return image.nan_to_num(otherwise, math.inf, -math.inf)


class Neighbours:
    """Shifted views of an image: `at(dx, dy)[y, x]` is `image[y + dy, x + dx]`, or `outside`."""

    def __init__(self, image: Tensor, reach: int, outside: float) -> None:
        self._padded = functional.pad(image, (reach,) * 4, value=outside)
        self._reach = reach
        self._height, self._width = image.shape[-2:]

    def at(self, dx: int, dy: int) -> Tensor:
        top, left = self._reach + dy, self._reach + dx
        return self._padded[..., top : top + self._height, left : left + self._width]


def window_min(image: Tensor, radius: tuple[int, int]) -> Tensor:
    """Minimum within `radius` of each pixel. NaN is skipped; a window of NaN alone gives +inf."""
    return _window_extreme(image, radius, torch.minimum, math.inf)


def window_max(image: Tensor, radius: tuple[int, int]) -> Tensor:
    """Maximum within `radius` of each pixel. NaN is skipped; a window of NaN alone gives -inf."""
    return _window_extreme(image, radius, torch.maximum, -math.inf)


def _window_extreme(
    image: Tensor,
    radius: tuple[int, int],
    pick: Callable[[Tensor, Tensor], Tensor],
    neutral: float,
) -> Tensor:
    # Doubling the span takes log(radius) passes; max_pool2d takes radius squared.
    image = functional.pad(image, (radius[0], radius[0], radius[1], radius[1]), value=neutral)
    image = known_or(image, neutral)
    for axis, reach in zip((-1, -2), radius, strict=True):
        span, wanted = 1, 2 * reach + 1
        while span < wanted:
            step = min(span, wanted - span)
            length = image.shape[axis] - step
            image = pick(image.narrow(axis, 0, length), image.narrow(axis, step, length))
            span += step
    return image


def box_blur(image: Tensor, size: tuple[float, float]) -> Tensor:
    """Mean of an NxCxHxW image over a centred box whose sides need not be whole pixels."""
    reach_x, reach_y = (math.ceil((max(side, 1) - 1) / 2) for side in size)
    image = functional.pad(image, (reach_x, reach_x, reach_y, reach_y), mode="replicate")
    whole = 2 * reach_y + 1, 2 * reach_x + 1
    if whole == size[::-1]:  # one kernel on a GPU, for the loop's eight or more
        return functional.avg_pool2d(image, whole, 1)
    for axis, side, reach in ((-1, size[0], reach_x), (-2, size[1], reach_y)):
        if reach == 0:
            continue
        length = image.shape[axis] - 2 * reach
        end_weight = (side - (2 * reach - 1)) / 2
        total = image.narrow(axis, 0, length) + image.narrow(axis, 2 * reach, length)
        total *= end_weight
        for offset in range(1, 2 * reach):
            total += image.narrow(axis, offset, length)
        image = total.div_(side)
    return image


def padded_to_whole_blocks(image: Tensor, side: int = SIZE_MULTIPLE) -> Tensor:
    """Repeat the last column and row of an NxCxHxW image."""
    # No negative number goes into the remainder, on which ONNX engines disagree.
    below, right = (side - 1 - (extent - 1) % side for extent in image.shape[2:])
    if not is_exporting() and not (below or right):
        return image
    return functional.pad(image, (0, right, 0, below), "replicate")


def block_mean(image: Tensor, side: int) -> Tensor:
    """Reduce an NxCxHxW image of whole blocks."""
    return functional.avg_pool2d(image, side)


def enlarged(image: Tensor, factor: int) -> Tensor:
    return functional.interpolate(image, scale_factor=float(factor), mode="bilinear")


def fill_holes(image: Tensor) -> Tensor:
    """Replace the NaN of an Nx1xHxW image by ever wider means of the known pixels round them."""
    # An exported graph must serve any size.
    halvings = _MOST_HALVINGS if is_exporting() else (max(image.shape[-2:]) - 1).bit_length()
    return _filled(torch.cat([known_or(image, 0.0), is_known(image).float()], 1), halvings)


def _filled(both: Tensor, halvings: int) -> Tensor:
    """`both` is Nx2xHxW: the values, and 1 where they are known. Elsewhere both planes are 0."""
    values, known = both.split(1, 1)
    if not halvings:
        return values
    height, width = both.shape[-2:]
    means = block_mean(functional.pad(both, (0, width % 2, 0, height % 2)), 2)
    coarse = enlarged(_filled(means / means[:, 1:].clamp(min=1 / 8), halvings - 1), 2)
    return torch.lerp(coarse[..., :height, :width], values, known)
