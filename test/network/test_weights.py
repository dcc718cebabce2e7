"""Weight files load whole or not at all."""

import pytest
import safetensors
import safetensors.torch
import torch

from spfnet_ros import Pipeline, Settings
from spfnet_ros.errors import WeightsError
from spfnet_ros.network.spfnet_d.network import Architecture, SpfnetD
from spfnet_ros.network.weights import DEFAULT_WEIGHTS, Provenance, load_weights, save_weights

WHOLE = DEFAULT_WEIGHTS.read_bytes()


def rewritten(change_tensors=lambda tensors: tensors, **changes):
    with safetensors.safe_open(DEFAULT_WEIGHTS, "pt") as file:
        metadata = {key: text for key, text in (file.metadata() | changes).items() if text}
    return safetensors.torch.save(change_tensors(safetensors.torch.load(WHOLE)), metadata)


FAULTS = {
    "empty": (b"", "truncated"),
    "cut in the header": (WHOLE[:100], "truncated"),
    "cut in the tensors": (WHOLE[:-4], "truncated"),
    "a flipped bit": (WHOLE[:-4] + bytes([WHOLE[-4] ^ 1]) + WHOLE[-3:], "damaged"),
    "renamed keys": (
        rewritten(lambda tensors: {f"module.{name}": value for name, value in tensors.items()}),
        "missing.*unexpected, such as module",
    ),
    "one key short": (
        rewritten(lambda tensors: {k: v for k, v in tensors.items() if k != "layers.head.bias"}),
        "1 tensors missing, such as layers.head.bias",
    ),
    "a head for another scale": (
        rewritten(lambda tensors: tensors | {"layers.head.bias": torch.zeros(256)}),
        "wrong shape.*head.bias",
    ),
    "not finite": (
        rewritten(
            lambda tensors: tensors | {"layers.head.bias": tensors["layers.head.bias"] * torch.nan}
        ),
        "not finite",
    ),
    "other ranges": (rewritten(input_ranges="[[-1, 1]]"), "damaged"),
    "another width": (rewritten(architecture='{"fine": 16}'), "wrong shape"),
    "an unknown field": (rewritten(architecture='{"scale": 8}'), "scale"),
    "another model": (rewritten(model="other"), "model.*spfnet_d"),
    "a later format": (rewritten(format_version="4"), "format version 4"),
    "someone else's file": (rewritten(format_version=None), "no format version"),
    "no provenance": (rewritten(provenance=None), "provenance"),
    "no steps": (rewritten(provenance='{"steps": 0}'), "untrained"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_file_is_refused_with_its_name_and_cause(tmp_path, fault):
    content, cause = FAULTS[fault]
    path = tmp_path / "w.safetensors"
    path.write_bytes(content)
    with pytest.raises(WeightsError, match=rf"w\.safetensors .*{cause}"):
        Pipeline(Settings(weights=path))


def test_a_missing_file_is_not_replaced_by_the_default(tmp_path):
    with pytest.raises(WeightsError, match=r"not found.*absent"):
        Pipeline(Settings(weights=tmp_path / "absent"))


def test_a_fresh_network_is_refused_whatever_its_provenance_claims(tmp_path):
    save_weights(SpfnetD(Architecture()), Provenance(steps=1000), tmp_path / "w")
    with pytest.raises(WeightsError, match="untrained"):
        load_weights(tmp_path / "w")


def test_the_file_alone_rebuilds_its_network(tmp_path):
    network = SpfnetD(Architecture(fine=8, middle=12, coarse=16, prior=4, blocks=1))
    torch.nn.init.normal_(network.head.weight)
    save_weights(network, Provenance(steps=3, note="x"), tmp_path / "w")
    loaded, provenance = load_weights(tmp_path / "w")
    assert loaded.architecture == network.architecture
    assert provenance.model_dump() == {"steps": 3, "note": "x"}
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=0, atol=0)
