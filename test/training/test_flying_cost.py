"""A point in mid-air costs more than one on the wrong side of an outline."""

import torch
from support import ROOT

from spfnet_ros.network.cell_rows import by_cell
from spfnet_ros.network.model import Choices
from spfnet_ros.training.checkpoint import Checkpoint
from spfnet_ros.training.choice_loss import choice_loss
from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.samples import Sample


def added_loss(metres):
    """By a cost of 10, if the network is sure of `metres` on a far wall's first two columns."""
    truth = torch.zeros(1, 1, 32, 32)
    truth[..., 16:] = torch.tensor(3.0).log()
    answer = truth.clone()
    answer[..., 16:18] = torch.tensor(metres).log()
    answer = by_cell(answer)
    scale, weight = torch.full((1, 2, 1, 1), 2.0), torch.ones_like(truth)
    sample = Sample(None, truth.exp(), scale, None, truth, truth, truth, weight, None, None, None)
    choices = Choices(answer, answer, answer, 0 * answer, 0 * answer, answer, 0 * answer + 5)
    return (choice_loss(choices, sample, 10) - choice_loss(choices, sample, 1)).item()


def test_only_a_flying_point_costs_more():
    assert added_loss(3.0) == added_loss(1.0) == 0
    assert added_loss(2.0) > 1


def test_a_stored_run_goes_on_with_the_loss_that_it_had():
    stored = Checkpoint.load(ROOT / "test" / "stored" / "format_2" / "checkpoint.pt").config
    assert TrainingConfig().flying_cost > 1
    assert TrainingConfig().continuing(stored).flying_cost == 1
