"""The authors' checkpoints load as they are, or are refused with the cause."""

import io
import os

import pytest
import torch
from safetensors.torch import load_file

from spfnet_ros import Pipeline, Settings
from spfnet_ros.errors import DeviceError, WeightsError
from spfnet_ros.network.registry import load_model

SPFNET, NYU, TOF = (
    f"{name}.safetensors" for name in ("spfnet_t_x8_random", "dornet_t_nyu_x8", "dornet_t_tofdsr")
)


def saved(contents):
    file = io.BytesIO()
    torch.save(contents, file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "prefix"), [(SPFNET, ""), (NYU, ""), (TOF, ""), (TOF, "module.srn.")]
)
def test_a_pth_file_gives_the_same_network_whatever_its_name(reference, tmp_path, name, prefix):
    tensors = {prefix + key: value for key, value in load_file(reference / name).items()}
    (path := tmp_path / "best [1].PTH").write_bytes(saved(tensors))
    found, expected = load_model(path), load_model(reference / name)
    assert found.descriptor == expected.descriptor
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), rtol=0, atol=0)


def test_dornets_file_tells_how_its_depth_was_scaled(reference):
    assert [load_model(reference / name).descriptor.depth_range for name in (NYU, TOF)] == [
        (),
        (0, 5),
    ]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (SPFNET, {"tail.1.body.8.bias": None}, "SPFNet-T x8: 1 tensors missing"),
        (SPFNET, {"up1.downModule.2.0.bias": None}, "does not match SPFNet-T x4"),
        (SPFNET, {"conv_dp1.bias": torch.zeros(10**6)}, "no SPFNet of a known size: width"),
        (TOF, {"R.head.0.bias": torch.zeros(10**6)}, "does not match DORNet.*wrong shape"),
        (TOF, {"R.tail.0.bias": torch.tensor([torch.nan])}, "not finite"),
        (TOF, {"R.tail.0.bias": torch.zeros(1).half()}, "wrong shape or type"),
        (TOF, {"R.more": torch.zeros(1)}, "1 tensors unexpected"),
    ],
)
def test_a_checkpoint_that_is_not_whole_is_refused(reference, tmp_path, name, change, cause):
    tensors = load_file(reference / name) | change
    path = tmp_path / "w.pth"
    path.write_bytes(saved({key: value for key, value in tensors.items() if value is not None}))
    with pytest.raises(WeightsError, match=rf"w\.pth .*{cause}"):
        load_model(path)


OTHER = saved({"layer.weight": torch.full((4000,), 2.0)})
FAULTS = {
    "another network": (OTHER, "no known model.*layer.weight"),
    "no tensors": (saved({}), "no known model"),
    "cut off": (OTHER[:9000], "truncated"),
    "a flipped bit": (OTHER[:9000] + bytes([OTHER[9000] ^ 1]) + OTHER[9001:], "damaged"),
    "a web page": (b"<!DOCTYPE html>", "not a checkpoint"),
    "a training run's": (saved({"history": []}), "give weights.safetensors"),
    "a whole module": (saved(torch.nn.Linear(1, 1)), "Python objects"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_an_unknown_or_damaged_checkpoint_is_refused(tmp_path, fault):
    contents, cause = FAULTS[fault]
    (tmp_path / "w.pth").write_bytes(contents)
    with pytest.raises(WeightsError, match=rf"w\.pth .*{cause}"):
        Pipeline(Settings(weights=tmp_path / "w.pth"))


def test_loading_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "w.pth").write_bytes(saved({"conv_dp1.bias": MakesAFolder()}))
    with pytest.raises(WeightsError, match="could run code"):
        load_model(tmp_path / "w.pth")
    assert not (tmp_path / "ran").exists()


def test_a_torch_whose_safe_loading_has_a_hole_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.5.1"))
    (tmp_path / "w.pth").write_bytes(OTHER)
    with pytest.raises(WeightsError, match=r"safely only by torch 2\.6"):
        load_model(tmp_path / "w.pth")


def test_what_only_the_real_time_model_can_do_is_refused(reference, run, folder):
    with pytest.raises(DeviceError, match="DORNet-T runs in torch alone"):
        Pipeline(Settings(weights=reference / TOF, engine="openvino"))
    weights = "--weights", reference / TOF
    assert "this is DORNet-T" in run("export", *weights, status=1).err
    assert "did not write it" in run("train", folder, "--out", "run", *weights, status=1).err
