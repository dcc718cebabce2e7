"""Tell a dropout from a small thing that returned no light, by the colour image."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.arrays import Array
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.stages.kernels.masks import some_set_places
from spfnet_ros.stages.kernels.windows import Neighbours, Scale, closed, window_any

DIRECTIONS = 8
DEVIATIONS = 1.5  # of the surroundings' colour, that a thing differs from their mean by
MARGIN = 12.0  # 8-bit levels on top of that, for noise and shading
PRINTED_SHARE = 0.45  # of the rim; a thing that the calibration has shifted covers less
LEAST_SHARE = 0.401  # of a sensor pixel's footprint; not a round share, so that none ties with it
_GPU_SHARE = 0.1  # of the image. A GPU checks no more holes than this, and leaves the others open.

_NEAREST_THING = 0.4  # metres, down to which a thing's parallax is searched
_SEARCH_STEP = 8  # output pixels; small changes of the transform then keep the search as it is


class Search(NamedTuple):
    """The box of output pixels, relative to a hole, in which colour may show what made it."""

    centre: tuple[int, int]
    radius: tuple[int, int]


def parallax_search(output: Camera, depth_to_color: Array) -> Search | None:
    """A hole is registered at its background's depth, and a nearer thing lies off to one side."""
    tx, ty, tz = (depth_to_color[:3, 3] / _NEAREST_THING).tolist()
    half_shifts = output.fx * tx / 2, output.fy * ty / 2
    spread = abs(tz) * max(output.size) / 2  # at the image's border
    if max(map(abs, half_shifts)) + spread < 0.5:
        return None
    x, y = (_SEARCH_STEP * round(shift / _SEARCH_STEP) for shift in half_shifts)
    slack = _SEARCH_STEP * (1 + round(spread / _SEARCH_STEP))
    return Search((x, y), (abs(x) + slack, abs(y) + slack))


class DropoutFinder:
    """Compares the colour in each small hole with that on rings of measured pixels around it."""

    def __init__(self, scale: Scale, max_hole: int, device: torch.device) -> None:
        angles = [2 * math.pi * n / DIRECTIONS for n in range(DIRECTIONS)]
        # In sensor pixels. The outer ring clears the largest hole from any of its corners.
        radii = 1, 1 + max_hole / 3, 1 + max_hole
        rings = [(radius, angle) for radius in radii for angle in angles]
        scale_x, scale_y = (max(ratio, 1) for ratio in scale)
        self.dx = torch.tensor([round(r * scale_x * math.cos(a)) for r, a in rings], device=device)
        self.dy = torch.tensor([round(r * scale_y * math.sin(a)) for r, a in rings], device=device)
        self.stride = max(1, int(min(scale) / 2))  # a few samples of each footprint are enough
        self.spot_radius = math.ceil(max(scale_x, scale_y) * (max_hole + 1) / 2)
        self.search: Search | None = None

    def __call__(
        self, color: Tensor, in_hole: Tensor, is_measured: Tensor, source: Tensor, sensor: Tensor
    ) -> Tensor:
        """Mark the holes, in an image of `sensor`'s shape, where colour shows nothing of its own.

        The other planes are at the output's size; `source` numbers the sensor pixel that each sees.
        """
        sampled = in_hole[:: self.stride, :: self.stride]
        places = some_set_places(sampled.flatten(), math.ceil(_GPU_SHARE * sampled.numel()))
        rows = places // sampled.shape[1] * self.stride
        columns = places % sampled.shape[1] * self.stride
        pixels = rows * in_hole.shape[1] + columns

        shows_a_thing = self._stands_out(color, is_measured, rows, columns)
        if self.search:
            shows_a_thing |= self._has_dark_spot_aside(color, self.search).flatten()[pixels]
        votes = (LEAST_SHARE - shows_a_thing.float()) * in_hole.flatten()[pixels].float()
        # One more place takes the output pixels that see no sensor pixel.
        tally = sensor.new_zeros(sensor.numel() + 1).index_add_(0, source.flatten()[pixels], votes)
        return tally[:-1].view_as(sensor) > 0

    def _stands_out(
        self, color: Tensor, is_measured: Tensor, rows: Tensor, columns: Tensor
    ) -> Tensor:
        """Tell for each of N pixels whether its colour is unlike that of its surroundings."""
        height, width = is_measured.shape
        ring_rows = (rows[:, None] + self.dy).clamp_(0, height - 1)
        ring = ring_rows * width + (columns[:, None] + self.dx).clamp_(0, width - 1)  # N x 24
        colors = color.reshape(-1, 3)
        own, samples = colors[rows * width + columns].float()[:, None], colors[ring].float()
        weights = is_measured.flatten()[ring].float()[..., None]

        rim, around = slice(DIRECTIONS), slice(DIRECTIONS, None)
        mean = _mean(samples[:, around], weights[:, around])
        deviation = _mean((samples[:, around] - mean).square_(), weights[:, around]).sqrt_()
        contrast = (own - mean).abs_()
        differs = (contrast > DEVIATIONS * deviation + MARGIN).any(2)[:, 0]
        # Print goes on past the hole's rim, over pixels that the sensor measured.
        is_alike = (samples[:, rim] - own).abs_().amax(2, True) < contrast.amax(2, True) / 3
        is_print = _mean(is_alike.float(), weights[:, rim])[:, 0, 0] >= PRINTED_SHARE
        # On a bold pattern the deviation hides anything, but a black thing is darker than all.
        is_darkest = (samples.amax(2) > own.amax(2) + MARGIN) | (weights[..., 0] == 0)
        return (differs & ~is_print) | is_darkest.all(1)

    def _has_dark_spot_aside(self, color: Tensor, search: Search) -> Tensor:
        brightness = color[..., 1].contiguous()  # green
        surroundings = closed(brightness, self.spot_radius)
        darkening = surroundings - brightness
        is_spot = (darkening > brightness) & (darkening > int(MARGIN))  # under half as bright
        near_a_spot = window_any(is_spot, search.radius)
        return Neighbours(near_a_spot, max(map(abs, search.centre)), False).at(*search.centre)


def _mean(samples: Tensor, weights: Tensor) -> Tensor:
    """Average N x samples x channels over the samples. With no weight at all, give 0."""
    return (samples * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp_(min=1)
