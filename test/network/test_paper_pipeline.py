"""The papers' models behind the pipeline, the commands and the node."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support.datasets import box_scene, coarse
from support.fake_gpu import pretend_to_have_a_gpu

from spfnet_ros import Pipeline, PriorMaps, Settings
from spfnet_ros.cli.options import load_peers
from spfnet_ros.errors import InputError
from spfnet_ros.network.spfnet_d.propagation import Priors
from spfnet_ros.simulation.resampling import resize_bicubic

COLOR, TRUTH = box_scene()
MAPS = PriorMaps(COLOR[..., ::-1], TRUTH > 2)


@pytest.fixture(scope="module")
def spfnet(reference):
    return reference / "spfnet_t_x8_random.safetensors"


@pytest.fixture(scope="module")
def tof(reference):
    return reference / "dornet_t_tofdsr.safetensors"


def stretched(tensor):
    return (tensor - tensor.min()) / (tensor.max() - tensor.min())


def as_image(tensor):
    return tensor[0].permute(1, 2, 0).squeeze(2).numpy()


@torch.no_grad()
def test_spfnet_gets_its_inputs_as_the_authors_loaders_make_them(reference, spfnet):
    case = load_file(reference / "spfnet_t_x8_case.safetensors")
    pipeline = Pipeline(Settings(weights=spfnet, filter=False, device="cpu"))
    images = Priors(*(stretched(case[name]) for name in Priors._fields))
    expected = 1 + 2 * pipeline.network.model(stretched(case["depth"]), images)
    color = np.rint(255 * as_image(case["rgb"])).astype(np.uint8)
    maps = PriorMaps(2 * as_image(case["normal"]) - 1, 255 * as_image(case["semantic"]))
    found = pipeline.process(color, as_image(1 + 2 * stretched(case["depth"])), maps=maps)
    np.testing.assert_allclose(found.depth, as_image(expected), atol=1e-4)


@torch.no_grad()
def test_dornets_tof_weights_get_depth_over_five_metres_and_stretched_colour(tof):
    pipeline = Pipeline(Settings(weights=tof, filter=False, device="cpu"))
    color, sensor = COLOR // 2 + 20, coarse(TRUTH).astype(np.float32)
    smooth = torch.from_numpy(resize_bicubic(sensor, (128, 96)))[None, None]
    planes = stretched(torch.from_numpy(color).permute(2, 0, 1)[None].float())
    expected = 5 * as_image(pipeline.network.model(smooth / 5, planes))
    np.testing.assert_allclose(pipeline.process(color, sensor).depth, expected, atol=1e-3)


@pytest.mark.parametrize("name", ["spfnet_t_x8_random", "dornet_t_nyu_x8", "dornet_t_tofdsr"])
def test_the_filter_holds_any_model_at_any_size_to_the_sensor(reference, name):
    pipeline = Pipeline(Settings(weights=reference / f"{name}.safetensors"))
    color, maps = COLOR[:45, :61], PriorMaps(*(image[:45, :61] for image in MAPS))
    sensor = np.full((17, 23), 3, np.float32)
    wall = pipeline.process(0 * color, sensor, maps=maps).depth
    # The weights for a phone put this wall 3 % too near, so most of it is left out.
    assert np.isfinite(wall).mean() > (0.1 if "tofdsr" in name else 0.99)
    assert np.nanmax(np.abs(wall / 3 - 1)) < 0.021
    assert np.isnan(pipeline.process(color, 0 * sensor, maps=maps).depth).all()
    sensor[:, 8:12], sensor[:6, 16:] = 1, 0
    depth = pipeline.process(color, sensor, maps=maps).depth
    assert not ((depth > 1.05) & (depth < 2.9)).any()
    assert not (depth[:, 24:29] > 1.05).any()
    assert np.isnan(depth[:14, 45:]).all()


def test_maps_take_the_gpus_way_too(spfnet, monkeypatch):
    pipeline = Pipeline(Settings(weights=spfnet, filter=False, device="cpu", max_width=64))
    expected = pipeline.process(COLOR, coarse(TRUTH), maps=MAPS).depth
    pretend_to_have_a_gpu(monkeypatch)
    pipeline = Pipeline(pipeline.settings.model_copy(update={"device": "auto"}))
    assert pipeline.network.backend.plan.uses_gpu
    found = pipeline.process(COLOR, coarse(TRUTH), maps=MAPS).depth
    np.testing.assert_allclose(found, expected, rtol=0.01)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_agrees_with_the_cpu(spfnet, tof):
    for weights in (spfnet, tof):
        pipelines = (
            Pipeline(Settings(weights=weights, filter=False, device=d)) for d in ("cuda", "cpu")
        )
        depths = [pipeline.process(COLOR, coarse(TRUTH), maps=MAPS).depth for pipeline in pipelines]
        np.testing.assert_allclose(*depths, rtol=1e-3)


@pytest.mark.parametrize(
    ("maps", "cause"),
    [
        (None, "needs a normal and a semantic map"),
        (PriorMaps(TRUTH, TRUTH), r"normal map has the shape \(96, 128, 1\)"),
        (PriorMaps(COLOR, TRUTH * np.nan), "semantic map has values that are not finite"),
    ],
)
def test_spfnet_never_runs_without_its_maps(spfnet, maps, cause):
    with pytest.raises(InputError, match=cause):
        Pipeline(Settings(weights=spfnet)).process(COLOR, coarse(TRUTH), maps=maps)


def test_the_commands_read_maps_from_files(run, folder, spfnet, tmp_path):
    for name, image in MAPS._asdict().items():
        (folder / name).mkdir()
        for number in range(3):
            Image.fromarray(image).save(folder / name / f"{number}.png")
    np.save(tmp_path / "color.npy", COLOR)
    np.save(tmp_path / "depth.npy", coarse(TRUTH))
    maps = "--normal-map", folder / "normal/0.png", "--semantic-map", folder / "semantic/0.png"
    run("image", "color.npy", "depth.npy", "-o", "out.npy", "--weights", spfnet, *maps)
    expected = Pipeline(Settings(weights=spfnet)).process(COLOR, coarse(TRUTH), maps=MAPS).depth
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)
    assert (
        "reads no maps"
        in run("image", "color.npy", "depth.npy", "-o", "a.png", *maps, status=1).err
    )

    scores = json.loads(run("eval", folder, "--scale", 8, "--weights", spfnet, "--json").out)
    assert (scores["model"], scores["coverage"]) == ("SPFNet-T x8", 1)
    assert "built for --scale 8, not 4" in run("eval", folder, "--weights", spfnet, status=1).err


def test_a_peer_is_scored_and_timed_beside_the_model(run, folder, tof):
    options = "--degrade", "tof", "--json"
    beside = json.loads(run("eval", folder, *options, "--peer", tof).out)["methods"]
    alone = json.loads(run("eval", folder, *options, "--weights", tof).out)["methods"]
    assert beside["DORNet-T"] == alone["model"] != beside["model"]
    other = tof.with_name("dornet_t_nyu_x8.safetensors")
    peers = load_peers([tof, other], Pipeline(Settings(engine="torch", network_range="0 9")))
    assert list(peers) == ["dornet_t_tofdsr", "dornet_t_nyu_x8"]
    assert not any(peer.settings.network_range for peer in peers.values())
    options = "--size", "96x64", "--depth", "registered", "--frames", 1, "--no-live", "--json"
    (case,) = json.loads(run("bench", *options, "--peer", tof).out)["cases"]
    assert case["peers"]["DORNet-T"]["gflop"] > 20 * case["gflop"]
    assert case["peers"]["DORNet-T"]["frame_ms"] > 0


@pytest.mark.slow
@pytest.mark.usefixtures("without_joint_bilateral")
def test_dornet_t_scores_what_its_authors_code_does_on_lu(run, data, reference):
    weights = reference / "dornet_t_nyu_x8.safetensors"
    output = run("eval", data / "lu6", "--scale", 8, "--weights", weights, "--json").out
    assert round(json.loads(output)["rmse"], 2) == 2.17


def test_the_node_runs_dornet(bench, driver, tof):
    from support.ros import IMAGES  # the GPU's tests in this file run without ROS

    bench.start(weights=str(tof))
    expected = Pipeline(Settings(weights=tof)).process(*IMAGES).depth
    np.testing.assert_allclose(bench.depth(driver), expected, rtol=1e-4)
    assert "Running DORNet-T (for depth from 0 to 5 m)" in bench.log
