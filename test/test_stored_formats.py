"""Files that users stored in a released format must open in every later release.

Never rewrite the files under stored/: add a folder for each new format version.
"""

import shutil
from pathlib import Path

import numpy as np
import torch
from support.training import needs_muon

from spfnet_ros import Pipeline, Settings
from spfnet_ros.training.config import read_config
from spfnet_ros.training.data import Folders
from spfnet_ros.training.loop import Trainer
from spfnet_ros.training.processes import Process

FORMAT_1 = Path(__file__).parent / "stored" / "format_1"


def test_version_1_weights_give_the_answer_they_always_gave():
    case = np.load(FORMAT_1 / "case.npz")
    settings = Settings(
        weights=FORMAT_1 / "weights.safetensors", filter=False, device="cpu", precision="full"
    )
    result = Pipeline(settings).process(case["color"], case["sensor"])
    np.testing.assert_allclose(result.depth, case["depth"], rtol=1e-4)
    np.testing.assert_allclose(result.confidence, case["confidence"], atol=1e-3)


@needs_muon
def test_a_version_1_checkpoint_resumes(tmp_path):
    run = shutil.copytree(FORMAT_1, tmp_path / "run")
    folders = Folders(run / "data", run, run / "teachers")
    trainer = Trainer(folders, read_config(run / "train.yaml"), Process(torch.device("cpu")))
    assert trainer.step == 40
    assert len(list(trainer.run())) == 2
