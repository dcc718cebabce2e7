"""Hints on where an outline belongs, which convolutions would be slow to learn for themselves."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.arrays import Scale
from spfnet_ros.network.tensor_ops import block_mean, box_blur, enlarged, known_or

CELL = 4  # the network's finest features stand for CELL x CELL pixels

# Offsets in sensor pixels. An outline that is two pixels off and blurred has its surface at three.
TAPS = [(x, y) for x, y in product(range(-3, 4), repeat=2) if x * x + y * y <= 10]

_LEAST_TAP_SPACING = 1.25  # pixels, so that the taps of a fine sensor still span a cell
_TAP_DEVIATION = 1.3  # sensor pixels
TAP_LOG_WEIGHTS = [-(x * x + y * y) / (2 * _TAP_DEVIATION**2) for x, y in TAPS]
NO_READING = 1e3  # log metres: so far from any layer that it has no weight
FIT_WINDOW = 6.0  # sensor pixels
COLOR_FLOOR = 0.02  # of full brightness
DEPTH_FLOOR = 0.01  # log depth: relief below this is no outline
HOLE_FLOOR = 0.2  # share of a cell: scattered dropouts are no outline
FIT_LIMIT = 3.0  # deviations
EDGE_GAIN = 0.4  # gives about 1 on a plain edge


class Readings(NamedTuple):
    """The sensor's readings round each cell. All are at 1/CELL size, in log metres."""

    taps: Tensor  # N x len(TAPS) x h x w
    log_weights: Tensor  # N x len(TAPS) x 1 x 1: lower for distant taps
    extremes: Tensor  # Nx2xhxw, the nearest and the farthest; the filled depth if there is none


class ColorFit(NamedTuple):
    """What a linear function of colour says about each pixel, in deviations from the local mean."""

    pixels: Tensor  # Nx2xHxW: how far it is, and how much of a hole
    cells: Tensor  # Nx4xhxw: the sensor's own depth and holes in that unit, and their deviations


def tap_offsets(scale: Scale) -> list[tuple[int, int]]:
    """`TAPS` in output pixels, from the second pixel of a cell's second row."""
    step_x, step_y = (max(ratio, _LEAST_TAP_SPACING) for ratio in scale)
    return [(round(x * step_x), round(y * step_y)) for x, y in TAPS]


def window_in_cells(sensor_pixels: float, scale: Scale) -> tuple[float, float]:
    side_x, side_y = (max(3.0, sensor_pixels * ratio / CELL) for ratio in scale)
    return side_x, side_y


def gather_readings(measured: Tensor, filled: Tensor, scale: Scale) -> Readings:
    """`measured` is Nx1xHxW log depth with NaN, and `filled` the same with its holes filled."""
    offsets = tap_offsets(scale)
    reach = max(max(offset) for offset in offsets)
    padded = functional.pad(measured, (reach,) * 4, mode="replicate")
    height, width = filled.shape[2:]
    corners = ((reach + 1 + dy, reach + 1 + dx) for dx, dy in offsets)
    views = [padded[..., y : y + height - 1 : CELL, x : x + width - 1 : CELL] for y, x in corners]
    taps = torch.cat(views, 1)
    farthest = known_or(taps, -NO_READING).amax(1, keepdim=True)
    taps = known_or(taps, NO_READING)
    extremes = torch.cat([taps.amin(1, keepdim=True), farthest], 1)
    extremes = extremes.where(farthest > -NO_READING, filled[..., 1::CELL, 1::CELL])
    # Filled in place: a tensor made from a list would be a copy from the host in a CUDA graph.
    log_weights = [torch.full_like(taps[:, :1, :1, :1], weight) for weight in TAP_LOG_WEIGHTS]
    return Readings(taps, torch.cat(log_weights, 1), extremes)


def fit_to_color(rgb: Tensor, depth: Tensor, holes: Tensor, scale: Scale) -> ColorFit:
    """The guided filter (He, Sun and Tang, ECCV 2010), fitted on cells and read at pixels.

    Its window is wide enough that an outline two sensor pixels off leaves most pixels on the right
    side. `rgb` is Nx3xHxW from 0 to 1; `depth` (log metres) and `holes` are Nx1xHxW.
    """
    window = window_in_cells(FIT_WINDOW, scale)
    colors, levels, gaps = (block_mean(image, CELL) for image in (rgb, depth, holes))
    # No result depends on the mean depth, but it would cost the variances most of their digits.
    cells = torch.cat([colors, levels - levels.mean((2, 3), keepdim=True), gaps], 1)
    mean = box_blur(cells, window)
    pairs = [(i, j) for i in range(3) for j in range(i, 5)] + [(3, 3), (4, 4)]

    def products(planes: Tensor) -> Tensor:
        return torch.stack([planes[:, i] * planes[:, j] for i, j in pairs], 1)

    moments = box_blur(products(cells), window) - products(mean)
    covariance = dict(zip(pairs, moments.split(1, 1), strict=True))
    inverse = _inverse_color_covariance(covariance)
    pixels, about_mean, deviations = [], [], []
    for target, floor in ((3, DEPTH_FLOOR), (4, HOLE_FLOOR)):
        deviation = (covariance[target, target].clamp(min=0) + floor**2).sqrt()
        with_color = torch.cat([covariance[channel, target] for channel in range(3)], 1)
        gains = torch.cat([channel_dot(row, with_color) for row in inverse], 1) / deviation
        line = enlarged(torch.cat([gains, channel_dot(gains, mean[:, :3])], 1), CELL)
        pixels.append((channel_dot(line[:, :3], rgb) - line[:, 3:]).clamp(-FIT_LIMIT, FIT_LIMIT))
        about_mean.append((cells - mean)[:, target : target + 1] / deviation)
        deviations.append((deviation / floor).log() / 2)
    return ColorFit(torch.cat(pixels, 1), torch.cat(about_mean + deviations, 1))


def color_edges(rgb: Tensor, contrast: Tensor) -> Tensor:
    """Nx1xHxW strength of the colour's gradient, against its Nx1xHxW local contrast."""
    padded = functional.pad(rgb, (1, 1, 1, 1), mode="replicate")
    across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    energy = channel_dot(across, across) + channel_dot(down, down)
    return EDGE_GAIN * energy.sqrt() / contrast


def channel_dot(first: Tensor, second: Tensor) -> Tensor:
    """NxCxHxW twice to Nx1xHxW."""
    return (first * second).sum(1, keepdim=True)


def _inverse_color_covariance(covariance: dict[tuple[int, int], Tensor]) -> list[Tensor]:
    """Its three rows, each Nx3xhxw, by cofactors: ONNX has no matrix inverse."""
    rr, gg, bb = (covariance[channel, channel] + COLOR_FLOOR**2 for channel in range(3))
    rg, rb, gb = covariance[0, 1], covariance[0, 2], covariance[1, 2]
    red = [gg * bb - gb * gb, rb * gb - rg * bb, rg * gb - rb * gg]
    green = [red[1], rr * bb - rb * rb, rg * rb - rr * gb]
    blue = [red[2], green[2], rr * gg - rg * rg]
    determinant = (rr * red[0] + rg * red[1] + rb * red[2]).clamp(min=COLOR_FLOOR**6)
    return [torch.cat(row, 1) / determinant for row in (red, green, blue)]
