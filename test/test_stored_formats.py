"""Files that users stored in a released format must open in every later release.

Never rewrite the files under stored/: add a folder for each new format version.
"""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from spfnet_ros import Pipeline, Settings
from spfnet_ros.training.config import read_config
from spfnet_ros.training.loop import Trainer

FORMAT_1 = Path(__file__).parent / "stored" / "format_1"


def test_version_1_weights_give_the_answer_they_always_gave():
    case = np.load(FORMAT_1 / "case.npz")
    settings = Settings(weights=FORMAT_1 / "weights.safetensors", filter=False, device="cpu")
    result = Pipeline(settings).process(case["color"], case["sensor"])
    np.testing.assert_allclose(result.depth, case["depth"], rtol=1e-4)
    np.testing.assert_allclose(result.confidence, case["confidence"], atol=1e-3)


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch 2.9")
def test_a_version_1_checkpoint_resumes(tmp_path):
    case = np.load(FORMAT_1 / "case.npz")
    for kind, image in (("rgb", case["color"]), ("depth", np.uint16(case["depth"] * 1000))):
        (tmp_path / kind).mkdir()
        for name in ("a.png", "b.png"):
            cv2.imwrite(str(tmp_path / kind / name), image)
    run = shutil.copytree(FORMAT_1, tmp_path / "run")
    trainer = Trainer(tmp_path, run, read_config(run / "train.yaml"), torch.device("cpu"))
    assert trainer.progress.step == 40
    assert len(list(trainer.run())) == 2
