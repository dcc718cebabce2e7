"""Hints on where an outline belongs, which convolutions would be slow to learn for themselves."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.stages.kernels.windows import Scale, block_mean, box_blur, enlarged

CELL = 4  # the network's finest features stand for CELL x CELL pixels

# Offsets in sensor pixels. An outline that is two pixels off and blurred has its surface at three.
TAPS = [(x, y) for x, y in product(range(-3, 4), repeat=2) if x * x + y * y <= 10]

_LEAST_TAP_SPACING = 1.25  # pixels, so that the taps of a fine sensor still span a cell
_TAP_DEVIATION = 1.3  # sensor pixels
_NO_READING = 1e3  # log metres: so far from any layer that it has no weight
_FIT_WINDOW = 6.0  # sensor pixels
_COLOR_FLOOR = 0.02  # of full brightness
_DEPTH_FLOOR = 0.01  # log depth: relief below this is no outline
_HOLE_FLOOR = 0.2  # share of a cell: scattered dropouts are no outline


class Readings(NamedTuple):
    """The sensor's readings round each cell. All are at 1/CELL size, in log metres."""

    taps: Tensor  # N x len(TAPS) x h x w
    log_weights: Tensor  # N x len(TAPS) x 1 x 1: lower for distant taps
    extremes: Tensor  # Nx2xhxw, the nearest and the farthest; the filled depth if there is none


class ColorFit(NamedTuple):
    """What a linear function of colour says about each pixel, in deviations from the local mean."""

    pixels: Tensor  # Nx2xHxW: how far it is, and how much of a hole
    cells: Tensor  # Nx4xhxw: the sensor's own depth and holes in that unit, and their deviations


def gather_readings(measured: Tensor, filled: Tensor, scale: Scale) -> Readings:
    """`measured` is Nx1xHxW log depth with NaN, and `filled` the same with its holes filled."""
    step_x, step_y = (max(ratio, _LEAST_TAP_SPACING) for ratio in scale)
    offsets = [(round(x * step_x), round(y * step_y)) for x, y in TAPS]
    reach = max(max(offset) for offset in offsets)
    padded = functional.pad(measured, (reach,) * 4, mode="replicate")
    height, width = filled.shape[2:]
    corners = ((reach + 1 + dy, reach + 1 + dx) for dx, dy in offsets)
    views = [padded[..., y : y + height - 1 : CELL, x : x + width - 1 : CELL] for y, x in corners]
    taps = torch.cat(views, 1)
    farthest = taps.nan_to_num(-_NO_READING).amax(1, keepdim=True)
    taps = taps.nan_to_num_(_NO_READING)
    extremes = torch.cat([taps.amin(1, keepdim=True), farthest], 1)
    extremes = extremes.where(farthest > -_NO_READING, filled[..., 1::CELL, 1::CELL])
    # Filled in place: a tensor made from a list would be a copy from the host in a CUDA graph.
    log_weights = [
        torch.full_like(taps[:, :1, :1, :1], -(x * x + y * y) / (2 * _TAP_DEVIATION**2))
        for x, y in TAPS
    ]
    return Readings(taps, torch.cat(log_weights, 1), extremes)


def fit_to_color(rgb: Tensor, depth: Tensor, holes: Tensor, scale: Scale) -> ColorFit:
    """The guided filter (He, Sun and Tang, ECCV 2010), fitted on cells and read at pixels.

    Its window is wide enough that an outline two sensor pixels off leaves most pixels on the right
    side. `rgb` is Nx3xHxW from 0 to 1; `depth` (log metres) and `holes` are Nx1xHxW.
    """
    side_x, side_y = (max(3.0, _FIT_WINDOW * ratio / CELL) for ratio in scale)
    cells = torch.cat([block_mean(image, CELL) for image in (rgb, depth, holes)], 1)
    mean = box_blur(cells, (side_x, side_y))
    pairs = [(i, j) for i in range(3) for j in range(i, 5)] + [(3, 3), (4, 4)]

    def products(planes: Tensor) -> Tensor:
        return torch.stack([planes[:, i] * planes[:, j] for i, j in pairs], 1)

    moments = box_blur(products(cells), (side_x, side_y)) - products(mean)
    covariance = dict(zip(pairs, moments.split(1, 1), strict=True))
    inverse = _inverse_color_covariance(covariance)
    pixels, about_mean, deviations = [], [], []
    for target, floor in ((3, _DEPTH_FLOOR), (4, _HOLE_FLOOR)):
        deviation = (covariance[target, target].clamp(min=0) + floor**2).sqrt()
        with_color = torch.cat([covariance[channel, target] for channel in range(3)], 1)
        gains = torch.cat([channel_dot(row, with_color) for row in inverse], 1) / deviation
        line = enlarged(torch.cat([gains, channel_dot(gains, mean)], 1), CELL)
        pixels.append(channel_dot(line, rgb).sub_(line[:, 3:]).clamp_(-3, 3))
        about_mean.append((cells - mean)[:, target : target + 1] / deviation)
        deviations.append((deviation / floor).log() / 2)
    return ColorFit(torch.cat(pixels, 1), torch.cat(about_mean + deviations, 1))


def color_edges(rgb: Tensor, contrast: Tensor) -> Tensor:
    """Nx1xHxW strength of the colour's gradient, against its Nx1xHxW local contrast."""
    padded = functional.pad(rgb, (1, 1, 1, 1), mode="replicate")
    across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    energy = channel_dot(across, across).add_(channel_dot(down, down))
    return energy.sqrt_().div_(contrast).mul_(0.4)  # about 1 on a plain edge


def channel_dot(first: Tensor, second: Tensor) -> Tensor:
    """Nx1xHxW from the first three channels of two images, without making their whole product."""
    total = first[:, :1] * second[:, :1]
    for channel in (1, 2):
        total.addcmul_(first[:, channel : channel + 1], second[:, channel : channel + 1])
    return total


def _inverse_color_covariance(covariance: dict[tuple[int, int], Tensor]) -> list[Tensor]:
    """Its three rows, each Nx3xhxw, by cofactors: ONNX has no matrix inverse."""
    rr, gg, bb = (covariance[channel, channel] + _COLOR_FLOOR**2 for channel in range(3))
    rg, rb, gb = covariance[0, 1], covariance[0, 2], covariance[1, 2]
    red = [gg * bb - gb * gb, rb * gb - rg * bb, rg * gb - rb * gg]
    green = [red[1], rr * bb - rb * rb, rg * rb - rr * gb]
    blue = [red[2], green[2], rr * gg - rg * rg]
    determinant = (rr * red[0] + rg * red[1] + rb * red[2]).clamp(min=_COLOR_FLOOR**6)
    return [torch.cat(row, 1) / determinant for row in (red, green, blue)]
