"""Tell a dropout from a small thing that returned no light, by the colour image."""

import math

import torch
from torch import Tensor

from spfnet_ros.stages.kernels.masks import as_float, places_to_check
from spfnet_ros.stages.kernels.windows import Scale

_DIRECTIONS = 8
_DEVIATIONS = 1.5  # of the surroundings' colour, that a thing differs from their mean by
_MARGIN = 12.0  # 8-bit levels on top of that, for noise and shading
_PRINTED_SHARE = 0.45  # of the rim; a thing that the calibration has shifted covers less
_LEAST_SHARE = 0.4  # of a sensor pixel's footprint


class DarkThingFinder:
    """Compares the colour in each small hole with that on rings of measured pixels around it."""

    def __init__(self, scale: Scale, max_hole: int, device: torch.device) -> None:
        angles = [2 * math.pi * n / _DIRECTIONS for n in range(_DIRECTIONS)]
        # In sensor pixels. The outer ring clears the largest hole from any of its corners.
        radii = 1, 1 + max_hole / 3, 1 + max_hole
        rings = [(radius, angle) for radius in radii for angle in angles]
        scale_x, scale_y = (max(ratio, 1) for ratio in scale)
        self._dx = torch.tensor([round(r * scale_x * math.cos(a)) for r, a in rings], device=device)
        self._dy = torch.tensor([round(r * scale_y * math.sin(a)) for r, a in rings], device=device)
        self._stride = max(1, int(min(scale) / 3))  # a few samples of each footprint are enough

    def __call__(
        self, color: Tensor, in_hole: Tensor, is_measured: Tensor, source: Tensor, sensor: Tensor
    ) -> Tensor:
        """Mark the pixels of `sensor`'s shape in which colour shows a thing of its own.

        The other planes are at the output's size; `source` numbers the sensor pixel that each sees.
        """
        height, width = in_hole.shape
        sampled = in_hole[:: self._stride, :: self._stride]
        places = places_to_check(sampled.flatten())
        rows = places // sampled.shape[1] * self._stride
        columns = places % sampled.shape[1] * self._stride
        pixels = rows * width + columns
        ring_rows = (rows[:, None] + self._dy).clamp_(0, height - 1)
        ring = ring_rows * width + (columns[:, None] + self._dx).clamp_(0, width - 1)  # N x 24

        colors = color.reshape(-1, 3)
        own, samples = colors[pixels].float()[:, None], colors[ring].float()
        weights = as_float(is_measured.flatten()[ring])[..., None]
        rim, around = slice(_DIRECTIONS), slice(_DIRECTIONS, None)
        mean = _mean(samples[:, around], weights[:, around])
        deviation = _mean((samples[:, around] - mean).square_(), weights[:, around]).sqrt_()
        contrast = (own - mean).abs_()
        differs = (contrast > _DEVIATIONS * deviation + _MARGIN).any(2)[:, 0]
        # Print goes on past the hole's rim, over pixels that the sensor measured.
        is_alike = (samples[:, rim] - own).abs_().amax(2, True) < contrast.amax(2, True) / 3
        differs &= _mean(as_float(is_alike), weights[:, rim])[:, 0, 0] < _PRINTED_SHARE

        votes = (as_float(differs) - _LEAST_SHARE) * as_float(in_hole.flatten()[pixels])
        # One more place takes the output pixels that see no sensor pixel.
        tally = sensor.new_zeros(sensor.numel() + 1).index_add_(0, source.flatten()[pixels], votes)
        return tally[:-1].view_as(sensor) > 0


def _mean(samples: Tensor, weights: Tensor) -> Tensor:
    """Average N x samples x channels over the samples. With no weight at all, give 0."""
    return (samples * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp_(min=1)
