"""Each camera's preset beside its driver's part, and what the launch arguments make of it."""

import subprocess
import sys

import pytest
from rcl_interfaces.srv import GetParameters
from support import ROOT
from support.drivers import PARTS, SCENE, assert_shows_the_scene

from spfnet_ros.errors import InputError
from spfnet_ros.presets import camera_names
from spfnet_ros.ros.launch_plan import file_without, plan_launch, reliable_playback

CONFIG = ROOT / "config"


def plan(**arguments):
    return plan_launch({name: str(value) for name, value in arguments.items()}, CONFIG)


@pytest.mark.parametrize("camera", camera_names())
def test_the_preset_alone_gives_true_geometry(bench, camera):
    planned = plan(camera=camera)
    rules = [":=".join(rule) for rule in planned.remappings]
    bench.start(rules, engine="auto", **planned.parameters)
    bench.listen("depth/image", "depth/camera_info", "color/image")
    frame = bench.frame(PARTS[camera].play(bench, SCENE), period=1)  # the images are large
    assert_shows_the_scene(frame)
    assert frame["depth/image"].header.frame_id == planned.fixed_frame


def test_without_a_preset_the_info_lies_beside_each_image():
    assert dict(plan(camera="", depth_topic="tof/image_raw/compressedDepth").remappings) == {
        "color/image": "/camera/color/image_raw",
        "color/camera_info": "/camera/color/camera_info",
        "depth/image": "tof/image_raw/compressedDepth",
        "depth/camera_info": "tof/camera_info",
    }


@pytest.mark.parametrize("namespace", ["front", "/front", "/front/"])
def test_a_preset_follows_the_drivers_namespace(namespace):
    topics = dict(plan(camera="OAK-ToF", camera_namespace=namespace).remappings)
    assert topics["depth/image"] == "/front/tof/image_raw"
    assert topics["depth/camera_info"] == "/front/right/camera_info"


def test_a_copy_of_the_defaults_keeps_the_preset_and_a_change_overrules_it(tmp_path):
    file, defaults = tmp_path / "mine.yaml", (CONFIG / "spfnet.yaml").read_text()
    file.write_text(defaults + "other:\n  ros__parameters:\n    radial: false\n")
    assert plan(camera="ifm_o3r", params_file=file).parameters == plan(camera="ifm_o3r").parameters
    file.write_text(defaults.replace("sync_tolerance: 0.02", "sync_tolerance: 0.01"))
    found = plan(camera="ifm_o3r", params_file=file, inverse_distortion="false").parameters
    assert found == {"radial": "True", "inverse_distortion": "false"}


@pytest.mark.parametrize(
    ("node", "is_ours"),
    [("/rear/spfnet", True), ("/*/spfnet", True), ("/**", True), ("/front/spfnet", False)],
)
def test_a_short_file_overrules_the_preset_of_its_own_node_alone(tmp_path, node, is_ours):
    (file := tmp_path / "a.yaml").write_text(f"{node}: {{ros__parameters: {{rectified: auto}}}}")
    found = plan(camera="oak_tof", namespace="rear", params_file=file).parameters
    assert found == ({} if is_ours else {"rectified": "depth"})


@pytest.mark.parametrize(
    ("topic", "rectified"),
    [
        ({"color_topic": "/kinect2/qhd/image_color"}, "depth"),
        ({"color_topic": "/kinect2/qhd/image_color_rect"}, None),
        ({"depth_topic": "/kinect2/sd/image_depth"}, None),
    ],
)
def test_a_preset_says_nothing_of_another_kind_of_image(topic, rectified):
    assert plan(camera="kinect_v2", **topic).parameters.get("rectified") == rectified


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"camera": "kinect"}, "choose one of azure_kinect, ifm_o3r"),
        ({"params_file": "absent.yaml"}, "not found: absent.yaml"),
        ({"params_file": ROOT / "docs" / "images" / "outlines.png"}, "outlines.png is not YAML"),
    ],
)
def test_a_bad_argument_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        plan(**arguments)


def test_a_bag_plays_its_images_reliably_in_every_transport():
    qos = reliable_playback(plan(camera="azure_kinect", depth_topic="tof/image"), "/front")
    assert {"/rgb/image_raw", "/rgb/image_raw/compressed", "/front/tof/image"} <= qos.keys()
    assert {each["reliability"] for each in qos.values()} == {"reliable"}


def test_the_launch_files_need_nothing_from_pip():
    code = "import sys, spfnet_ros.ros.launch_plan, spfnet_ros.ros.transport\n"
    code += "sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_file_that_names_the_node_loses_to_an_argument_all_the_same(bench, tmp_path):
    """Launch gives its arguments as a later file for all nodes, as `Bench.start` does."""
    (file := tmp_path / "mine.yaml").write_text(
        f"{bench.namespace}/spfnet:\n  ros__parameters:\n    max_range: 4.0\n    min_range: 2e-1\n"
        "/**:\n  ros__parameters:\n    max_range: 5.0\n"
    )
    file.write_text(file_without(file, {"max_range"}))
    bench.start(files=[file], max_range=9.0)
    values = bench.call(GetParameters, "get_parameters", names=["max_range", "min_range"]).values
    assert [value.double_value for value in values] == [9, 0.2]
