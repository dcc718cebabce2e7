"""Files that users stored in a released format must open in every later release.

Never rewrite the files under stored/: add a folder for each new format version.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.training import needs_muon

from spfnet_ros import Pipeline, Settings
from spfnet_ros.training.config import read_config
from spfnet_ros.training.data import Folders
from spfnet_ros.training.loop import Trainer
from spfnet_ros.training.processes import Process

STORED = Path(__file__).parent / "stored"

pytestmark = pytest.mark.parametrize("version", ["format_1", "format_2", "format_3"])


def test_stored_weights_give_the_answer_they_always_gave(version):
    case = np.load(STORED / version / "case.npz")
    settings = Settings(
        weights=STORED / version / "weights.safetensors",
        filter=False,
        device="cpu",
        precision="full",
    )
    result = Pipeline(settings).process(case["color"], case["sensor"])
    np.testing.assert_allclose(result.depth, case["depth"], rtol=1e-4)
    np.testing.assert_allclose(result.confidence, case["confidence"], atol=1e-3)


@needs_muon
def test_a_stored_checkpoint_resumes(tmp_path, version):
    run = shutil.copytree(STORED / version, tmp_path / "run")
    folders = Folders(run / "data", run, run / "teachers")
    trainer = Trainer(folders, read_config(run / "train.yaml"), Process(torch.device("cpu")))
    assert trainer.step == 40
    assert len(list(trainer.run())) == 2
