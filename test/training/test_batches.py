"""What each step is given."""

import torch

from spfnet_ros.training.batches import batches_from
from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.processes import Process
from spfnet_ros.training.samples import Sample


def test_each_use_of_a_batch_differs_and_keeps_its_planes_together():
    plane = torch.arange(16.0).view(1, 4, 4)
    color = plane + torch.tensor([0, 100, 200]).view(3, 1, 1)
    sample = Sample(color, *[plane] * (len(Sample._fields) - 1))
    config = TrainingConfig(steps=24, reuse=24, batch=1, workers=0)
    batches = list(batches_from(0, [sample], config, Process(torch.device("cpu"))))
    assert len({batch.color.numpy().tobytes() for batch in batches}) == 24
    for batch in batches:
        assert (batch.color % 100 == batch.truth).all()
