"""The two optimisers as one."""

import pytest
import torch
from support.training import needs_muon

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
