"""The models of weight formats 1 and 2, whatever their weights."""

import pytest
import torch
from support.networks import as_images

from spfnet_ros.network.cell_rows import by_pixel
from spfnet_ros.network.earlier import layer_head
from spfnet_ros.network.earlier.inputs import prepare


def step(scale=4, color_edge=32):
    """1 m left of column 32, and 3 m right of it behind a column of holes."""
    color, depth = torch.zeros(48, 64, 3, dtype=torch.uint8), torch.ones(48, 64)
    color[:, color_edge:, 1], depth[:, 32:] = 200, 3
    depth[:, 32 : 32 + scale] = torch.nan
    return prepare(*as_images(color, depth)[:2], (scale, scale))


@pytest.mark.parametrize("scale", [2, 4, 8])
def test_both_surfaces_are_on_offer_two_sensor_pixels_from_an_edge(scale):
    choices = layer_head.choices(torch.zeros(1, layer_head.PLANES, 12, 16), step(scale))
    near, far = (by_pixel(layer)[0, 0].exp() for layer in (choices.near, choices.far))
    assert (near[:, : 32 + 2 * scale] - 1).abs().max() < 0.005
    assert (far[:, 32 - scale :] - 3).abs().max() < 0.015


def test_the_fit_to_colour_steps_at_the_colour_edge_and_not_at_the_sensors():
    fitted_depth = step(color_edge=29).detail[0, 4, 24]
    assert fitted_depth.diff().argmax() == 28
    assert fitted_depth[28] < 0 < fitted_depth[29]
