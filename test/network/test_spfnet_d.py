"""The network's parts against the paper's equations, and the choice of device."""

import pytest
import torch
from support.networks import as_images
from torch.nn import functional

from spfnet_ros.errors import DeviceError
from spfnet_ros.network.cell_rows import by_cell, by_large_cell, by_pixel
from spfnet_ros.network.model import ModelInput
from spfnet_ros.network.spfnet_d.embedding import KernelGenerator, filter_per_pixel
from spfnet_ros.network.spfnet_d.propagation import patch_similarity
from spfnet_ros.network.spfnet_d.sizing import at_working_size
from spfnet_ros.network.weights import load_weights
from spfnet_ros.runtime import device


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def random_images():
    color = torch.randint(0, 256, (48, 64, 3), dtype=torch.uint8)
    return as_images(color, 1 + torch.rand(48, 64))


def test_patch_similarity_is_equation_3():
    prior, depth = torch.randn(2, 2, 5, 6, 7)
    patches = (functional.unfold(features, 3, padding=1) for features in (prior, depth))
    expected = functional.cosine_similarity(*patches, dim=1).view(2, 1, 6, 7)
    torch.testing.assert_close(patch_similarity(prior, depth), expected)


def test_guided_filtering_is_equation_7():
    features, kernels = torch.randn(2, 5, 6, 7), torch.randn(2, 9, 6, 7)
    patches = functional.unfold(features, 3, padding=1).view(2, 5, 9, 6, 7)
    expected = (patches * kernels[:, None]).sum(2) + features
    torch.testing.assert_close(filter_per_pixel(features, kernels), expected)


def test_a_kernel_never_sums_to_more_than_one():
    kernels = KernelGenerator(4)(100 * torch.randn(1, 4, 8, 8), torch.rand(1, 1, 8, 8))
    assert kernels.abs().sum(1).max().item() == pytest.approx(1)


def test_the_priors_are_embedded_as_normal_then_semantic_then_rgb():
    network, _ = load_weights()
    stage, enhanced_from, enhanced, embedded = network.layers.priors, [], [], []
    stage.propagation.register_forward_pre_hook(lambda _, inputs: enhanced_from.extend(inputs[1]))
    stage.propagation.register_forward_hook(lambda _, __, output: enhanced.extend(output[0]))
    for mutual_filter in stage.embedding.filters:
        mutual_filter.register_forward_pre_hook(lambda _, inputs: embedded.append(inputs[1]))
    distilled = network.encode(network.prepare(random_images())).priors

    torch.testing.assert_close(enhanced_from, list(distilled), rtol=0, atol=0)
    assert list(map(id, embedded)) == list(map(id, enhanced))


def test_every_parameter_shapes_the_output():
    network, _ = load_weights()
    for name, value in network.named_parameters():
        if name.endswith("divisor"):  # a small one cancels out where a kernel is normalised
            value.data.fill_(9)
    sum(network(random_images())).square().sum().backward()
    assert [name for name, value in network.named_parameters() if not value.grad.any()] == []


@pytest.mark.parametrize(("scale", "gap"), [(2, 2), (4, 4), (8, 8), (1, 40)])
def test_both_surfaces_are_on_offer_beside_an_edge_and_across_a_hole(scale, gap):
    network, depth = load_weights()[0], torch.ones(48, 128)
    depth[:, 40:], depth[:, 40 : 40 + gap] = 3, torch.nan
    cells = network.prepare(as_images(torch.zeros(48, 128, 3).byte(), depth, float(scale)))
    middle = (40 + gap // 2) // 4
    assert cells.near[0, :, 0, : middle + 1].exp().max() == pytest.approx(1, abs=0.005)
    assert cells.far[0, :, 0, middle:].exp().min() == pytest.approx(3, abs=0.015)


def test_large_cells_hold_each_pixel_once_and_in_its_place():
    image = torch.rand(2, 1, 16, 24)
    cells = by_large_cell(image)
    assert torch.equal(by_pixel(cells), image)
    assert torch.equal(cells[:, :, 1], by_cell(image[..., 0::2, 1::2]))


def test_a_slope_has_no_stairs_in_large_cells():
    rows, columns = torch.meshgrid(torch.arange(64.0), torch.arange(96.0), indexing="ij")
    ramp = 0.004 * rows - 0.002 * columns
    images = as_images(torch.zeros(64, 96, 3).byte(), ramp.exp(), 1.0)
    smooth = by_pixel(load_weights()[0].prepare(images, in_large_cells=True).smooth)
    assert (smooth[0, 0] - ramp)[16:-16, 16:-16].abs().max() < 1e-5  # two cells from the border


@pytest.mark.parametrize(
    ("shape", "scale", "is_large"),
    [((720, 960), 1.2, True), ((720, 960), 2.0, False), ((480, 640), 1.0, False)],
)
def test_only_a_large_frame_from_a_fine_sensor_has_large_cells(shape, scale, is_large):
    inputs = ModelInput(torch.zeros(*shape, 3).byte(), torch.ones(shape), (scale, scale))
    assert at_working_size(lambda _, in_large_cells: in_large_cells, inputs) is is_large


@pytest.fixture
def _cpu_only_torch(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)


@pytest.mark.usefixtures("_cpu_only_torch")
def test_auto_warns_only_of_a_gpu_that_torch_cannot_use(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(device, "_DRIVER_FILES", [tmp_path / "nvidia0"])
    assert device.choose_device("auto").warning is None
    (tmp_path / "nvidia0").touch()
    choice = device.choose_device("auto")
    assert choice.device.type == "cpu"
    assert "CPU-only build" in choice.warning


@pytest.mark.usefixtures("_cpu_only_torch")
def test_cuda_without_one_stops_with_the_cause(monkeypatch):
    with pytest.raises(DeviceError, match="CPU-only build"):
        device.choose_device("cuda")
    monkeypatch.setattr(torch.version, "cuda", "12.4")
    with pytest.raises(DeviceError, match="finds no usable GPU"):
        device.choose_device("cuda")


def test_auto_takes_cuda_where_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "Orin")
    assert device.choose_device("auto") == (torch.device("cuda:0"), "cuda:0 (Orin)", None)
    assert device.choose_device("cpu").device.type == "cpu"
    with pytest.raises(DeviceError, match="only 1"):
        device.choose_device("cuda:1")
