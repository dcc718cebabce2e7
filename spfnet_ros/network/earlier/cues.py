"""Hints on where an outline belongs, which convolutions would be slow to learn for themselves."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.arrays import Scale
from spfnet_ros.network.cell_rows import CELL
from spfnet_ros.network.tensor_ops import block_mean, box_blur, enlarged, known_or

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
    weights = {each: torch.full_like(taps[:, :1, :1, :1], each) for each in {*TAP_LOG_WEIGHTS}}
    return Readings(taps, torch.cat([weights[each] for each in TAP_LOG_WEIGHTS], 1), extremes)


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

    def products(planes: Tensor) -> Tensor:
        """Each colour with all five planes, and then the squares of the two targets."""
        with_color = (planes[:, :3, None] * planes[:, None]).flatten(1, 2)
        return torch.cat([with_color, planes[:, 3:].square()], 1)

    *rows, variances = (box_blur(products(cells), window) - products(mean)).split([5, 5, 5, 2], 1)
    inverse = _inverse_color_covariance(rows)
    pixels, about_mean, deviations = [], [], []
    for target, floor in ((3, DEPTH_FLOOR), (4, HOLE_FLOOR)):
        deviation = (variances[:, target - 3 : target - 2].clamp(min=0) + floor**2).sqrt()
        with_color = torch.cat([row[:, target : target + 1] for row in rows], 1)
        gains = (inverse * with_color[:, None]).sum(2) / deviation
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


def _inverse_color_covariance(rows: list[Tensor]) -> Tensor:
    """Nx3x3xhxw, from rows whose first three planes count. By cofactors: ONNX has no inverse."""
    (rr, rg, rb), (_, gg, gb), (_, _, bb) = (row[:, :3].split(1, 1) for row in rows)
    rr, gg, bb = (torch.cat([rr, gg, bb], 1) + COLOR_FLOOR**2).split(1, 1)
    red, green, blue = (torch.cat(row, 1) for row in ((rr, rg, rb), (rg, gg, gb), (rb, gb, bb)))
    pairs = (green, blue), (blue, red), (red, green)
    cofactors = [torch.linalg.cross(*pair, dim=1) for pair in pairs]
    determinant = channel_dot(red, cofactors[0]).clamp(min=COLOR_FLOOR**6)
    return torch.stack(cofactors, 1) / determinant[:, None]
