from unittest.mock import patch

import pytest
import torch


@pytest.fixture
def muon_in_float32(monkeypatch):
    """Muon multiplies in bfloat16, which AVX2 only emulates, at many times the cost.

    This is for the longer runs, where rounding is not the subject. The others keep Muon as it is.
    """
    step = torch.optim.Muon.step

    def step_in_float32(optimiser, *arguments, **options):
        with patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
            return step(optimiser, *arguments, **options)

    monkeypatch.setattr(torch.optim.Muon, "step", step_in_float32)


@pytest.fixture
def first_pictures_only(monkeypatch):
    """For tests that look at no picture: drawing them takes longer than a tiny run's steps."""
    from spfnet_ros.training import loop  # not above: a robot lacks its plotting library

    def once(draw):
        unused = [draw]
        return lambda *arguments: unused and unused.pop()(*arguments)

    for name in ("draw_curves", "draw_samples"):
        monkeypatch.setattr(loop, name, once(getattr(loop, name)))
