"""The two optimisers as one."""

import pytest
import torch
from support.training import needs_muon

from spfnet_ros.training.muon import Muon
from spfnet_ros.training.optimiser import Optimiser


@needs_muon
@pytest.mark.parametrize("overflow", [torch.nan, torch.inf])
def test_an_overflow_in_muons_gradients_harms_no_weight(overflow):
    layer = torch.nn.Conv2d(16, 16, 3)  # Muon takes the kernel, and AdamW the bias
    optimiser, before = Optimiser(layer, scale_loss=True), layer.weight.detach().clone()
    optimiser.step((layer.weight * overflow).sum() + layer.bias.sum(), 0.01)
    assert layer.bias.isfinite().all()
    assert torch.equal(layer.weight, before)
    optimiser.step(layer.weight.square().sum() + layer.bias.sum(), 0.01)
    assert layer.weight.norm() < before.norm()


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
