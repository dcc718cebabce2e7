"""The layer head and its inputs, whatever the weights."""

import pytest
import torch
from support.scenes import blotchy_color

from spfnet_ros.network.inputs import prepare
from spfnet_ros.network.spfnet_d import layer_head, step_head
from spfnet_ros.network.spfnet_d.network import Architecture, SpfnetD
from spfnet_ros.network.spfnet_d.upgrade import with_layer_head
from spfnet_ros.training.muon import Muon


def step(scale=4, color_edge=32):
    """1 m left of column 32, and 3 m right of it behind a column of holes."""
    color, depth = torch.zeros(48, 64, 3, dtype=torch.uint8), torch.ones(48, 64)
    color[:, color_edge:, 1], depth[:, 32:] = 200, 3
    depth[:, 32 : 32 + scale] = torch.nan
    return prepare(color, depth, (scale, scale))


@pytest.mark.parametrize("scale", [2, 4, 8])
def test_both_surfaces_are_on_offer_two_sensor_pixels_from_an_edge(scale):
    choices = layer_head.choices(torch.zeros(1, layer_head.PLANES, 12, 16), step(scale))
    near, far = (layer[0, 0].exp() for layer in (choices.near, choices.far))
    assert (near[:, : 32 + 2 * scale] - 1).abs().max() < 0.005
    assert (far[:, 32 - scale :] - 3).abs().max() < 0.015


def test_the_fit_to_colour_steps_at_the_colour_edge_and_not_at_the_sensors():
    fitted_depth = step(color_edge=29).detail[0, 4, 24]
    assert fitted_depth.diff().argmax() == 28
    assert fitted_depth[28] < 0 < fitted_depth[29]


def test_a_step_heads_weights_keep_their_meaning_under_the_layer_head():
    torch.manual_seed(0)
    trained = SpfnetD(Architecture(fine=4, middle=4, coarse=4, prior=2, stages=1))
    torch.nn.init.normal_(trained.head.weight)
    planes = prepare(torch.from_numpy(blotchy_color(64, 48)), 1 + torch.rand(48, 64), (4, 4))
    before, after = (net.encode(planes).head for net in (trained, with_layer_head(trained)))
    pixels = step_head.PIXEL_PLANES
    torch.testing.assert_close(after[:, :pixels], before[:, :pixels])
    cells = after[:, layer_head.PIXEL_PLANES :][:, : step_head.CELL_PLANES]
    torch.testing.assert_close(cells, before[:, pixels:])


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch 2.9")
@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_muon_steps_as_torchs_does(shape):
    torch.manual_seed(0)
    ours, theirs = torch.ones(shape), torch.ones(shape)
    optimisers = Muon([ours], 0.1), torch.optim.Muon([theirs], adjust_lr_fn="match_rms_adamw")
    for gradient in torch.randn(3, *shape):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.1
            optimiser.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - 1).norm()  # torch's rounds to bfloat16
