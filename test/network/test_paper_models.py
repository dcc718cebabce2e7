"""SPFNet and DORNet against the papers' counts and their authors' outputs."""

import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from spfnet_ros.network.papers.base import PaperInput
from spfnet_ros.network.papers.branch import BranchSize
from spfnet_ros.network.papers.deformable import deformable_conv
from spfnet_ros.network.papers.spfnet import Spfnet
from spfnet_ros.network.registry import load_model
from spfnet_ros.network.spfnet_d.propagation import Priors


@pytest.fixture(autouse=True)
def _no_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def assert_within(found, expected, gap):
    torch.testing.assert_close(found, expected, rtol=0, atol=gap)


@pytest.mark.parametrize(
    ("width", "scale", "millions"), [(42, 8, 30.68), (42, 16, 31.1), (6, 16, 0.65)]
)
def test_spfnet_has_the_papers_parameter_count(width, scale, millions):
    with torch.device("meta"):
        network = Spfnet(BranchSize(width=width, scale=scale))
    assert round(sum(p.numel() for p in network.parameters()) / 1e6, 2) == millions


def test_spfnet_t_matches_its_reference_after_each_stage(reference):
    network = load_model(reference / "spfnet_t_x8_random.safetensors")
    case, stages = load_file(reference / "spfnet_t_x8_case.safetensors"), []
    for stage in network.branch.stages:
        stage.register_forward_hook(lambda _, __, output: stages.append(output[0]))
    output = network(case["depth"], Priors(case["normal"], case["semantic"], case["rgb"]))
    assert network.descriptor.name == "SPFNet-T x8"
    assert_within(output, case["output"], 1e-5)
    assert_within(stages, [case[f"stage{number}_depth_features"] for number in (1, 2, 3)], 1e-5)


def test_dornet_t_matches_its_reference(reference):
    network = load_model(reference / "dornet_t_nyu_x8.safetensors")
    case = load_file(reference / "dornet_t_nyu_x8_case.safetensors")
    assert_within(network(case["depth"], case["rgb"]), case["output"], 1e-4)


def test_a_deformable_convolution_follows_each_taps_offset_and_gain():
    features, kernel = torch.randn(1, 2, 7, 9), torch.randn(3, 2, 3, 3)
    offsets, gains = torch.zeros(1, 18, 7, 9), torch.ones(1, 9, 7, 9)
    offsets[0, 2 * 5], offsets[0, 2 * 5 + 1], gains[0, 5] = -2, 0.25, 0.5  # the tap to the right
    wide = functional.pad(kernel, (1, 1, 1, 1))
    wide[..., 2, 3] = 0
    wide[..., 0, 3], wide[..., 0, 4] = (0.5 * share * kernel[..., 1, 2] for share in (0.75, 0.25))
    expected = functional.conv2d(features, wide, padding=2)
    assert_within(deformable_conv(features, offsets, gains, kernel), expected, 1e-5)


class LargestTensor(TorchDispatchMode):
    values = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        self.values = max(self.values, *(x.numel() for x in tree_leaves(result)))
        return result


def test_spfnets_memory_is_linear_in_pixels_at_x4():
    """At 640x480, each of the authors' similarity matrices has 1200 values for every pixel."""
    with torch.device("meta"):
        network = Spfnet(BranchSize(width=6, scale=4))
        for size in ((240, 320), (480, 640)):
            color, depth, maps = (torch.empty(1, planes, *size) for planes in (3, 1, 4))
            with LargestTensor() as largest:
                network.predict_batch(PaperInput(color, depth, (4, 4), maps))
            assert largest.values == 4 * 6 * depth.numel()  # the widest features
