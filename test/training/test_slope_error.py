"""The loss tells a rough surface from a smooth one that is just as far off."""

import pytest
import torch

from spfnet_ros.network.cell_rows import by_cell, by_large_cell
from spfnet_ros.network.model import Choices
from spfnet_ros.training.choice_loss import slope_error


@pytest.mark.parametrize("as_cells", [by_cell, by_large_cell])
def test_a_ripple_costs_and_an_offset_or_a_misplaced_outline_does_not(as_cells):
    truth = 0.01 * torch.arange(32.0).expand(1, 1, 32, 32)
    is_odd = (torch.arange(32) % 2)[:, None]

    def cost(error):
        own = as_cells(truth + error)
        choices = Choices(own, 0 * own, 0 * own, -1 + 0 * own, 0 * own, own, 0 * own)
        return slope_error(choices, as_cells(truth), torch.ones_like(own)).item()

    assert cost(0.001 * is_odd) > 0.3
    assert cost(0.001) < 0.001
    assert cost(1.0 * (torch.arange(32) > 15)) < 0.001
