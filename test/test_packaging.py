"""pip and colcon each install a package that runs outside the checkout; launch files work."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from xml.etree import ElementTree

import numpy as np
import pytest
from support import ROOT, TOOL_MODULES
from support.drivers import PARTS, SCENE, assert_shows_the_scene
from support.ros import Driver
from support.scenes import Panel, capture, pinhole

from spfnet_ros import Calibration

RIG = Calibration(pinhole(160, 120), pinhole(40, 30), np.eye(4))
IMAGES = capture([Panel(2)], RIG)
TOPICS = {
    "color/image": "rgb/image_raw",
    "color/camera_info": "rgb/camera_info",
    "depth/image": "tof/image_raw",
    "depth/camera_info": "tof/camera_info",
}
needs_launch = pytest.mark.skipif(not find_spec("ros2launch"), reason="needs ros2 launch")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_of_checkout(folder):
    litter = (".*", "__pycache__", "*.egg-info", "build", "dist", "install", "log", "runs")
    return shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(*litter))


def check_node(bench, command, prefix, **options):
    """The node enhances a frame, with the weights that were installed under `prefix`."""
    bench.run([*command, "--ros-args", "-r", f"__ns:={bench.namespace}"], **options)
    bench.listen("depth/image")
    assert np.abs(bench.depth(Driver(bench, *IMAGES, RIG, ("eye", "eye"))) - 2).max() < 0.01
    assert f" with {prefix}" in bench.log
    assert "XMLPARSER" not in bench.log  # Fast DDS found its profile


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_pip_installs_both_commands_and_the_weights(bench, tmp_path, origin):
    pytest.importorskip("build")
    source, prefix = copy_of_checkout(tmp_path / "source"), tmp_path / "prefix"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", source)  # by way of the sdist
        (target,) = (source / "dist").glob("*.whl")
    else:
        author = ("-c", "user.name=test", "-c", "user.email=test@example.org")
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            run("git", *author, *step, cwd=source)
        target = f"git+{source.as_uri()}"
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    run(sys.executable, "-m", "pip", "install", *offline, "--target", prefix, target)
    shutil.rmtree(source)

    path = os.pathsep.join([str(prefix), os.environ.get("PYTHONPATH", "")])
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}}
    version = ElementTree.parse(ROOT / "package.xml").findtext("version")
    assert run(prefix / "bin" / "spfnet", "--version", **options) == f"spfnet {version}\n"
    check_node(bench, [prefix / "bin" / "spfnet_node"], prefix, **options)


def test_without_the_tools_the_node_loads_and_the_command_names_the_fix():
    code = f"""import sys
sys.modules.update(dict.fromkeys({TOOL_MODULES}))  # None makes an import fail
import spfnet_ros.ros.node, spfnet_ros.cli.entry
print("the node has loaded")
spfnet_ros.cli.entry.main()"""
    done = subprocess.run([sys.executable, "-c", code, "bag"], capture_output=True, text=True)
    assert done.stdout == "the node has loaded\n", done.stderr
    assert "pip install -r" in done.stderr


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    pytest.importorskip("colcon_ros")
    folder = tmp_path_factory.mktemp("workspace")
    copy_of_checkout(folder / "src" / "spfnet_ros")
    run(sys.executable, "-m", "colcon", "build", cwd=folder)
    return folder


def sourced(workspace, *command):
    return [
        "bash",
        "-c",
        'source "$0" && exec "$@"',
        workspace / "install/local_setup.bash",
        *command,
    ]


def test_colcon_installs_both_commands_and_the_weights(bench, workspace):
    prefix = workspace / "install" / "spfnet_ros"
    commands = prefix / "lib" / "spfnet_ros"  # where `ros2 run` looks
    assert run(*sourced(workspace, "which", "spfnet")).strip() == str(commands / "spfnet")
    share = prefix / "share" / "spfnet_ros"
    for shared in [*ROOT.glob("launch/*.py"), *ROOT.glob("config/**/*.*")]:
        assert (share / shared.relative_to(ROOT)).is_file()
    assert (share / "config" / "fastdds.xml").is_file()
    assert next(prefix.glob("lib/*/*-packages/spfnet_ros/presets/realsense.yaml"))
    check_node(bench, sourced(workspace, commands / "spfnet_node"), prefix, cwd=workspace)


def test_colcon_test_runs_pytest(workspace):
    options = ("--return-code-on-test-failure", "--pytest-args", "test/test_settings.py")
    run(sys.executable, "-m", "colcon", "test", *options, cwd=workspace)
    assert "test_a_bad_value" in (workspace / "build" / "spfnet_ros" / "pytest.xml").read_text()


def launch(bench, workspace, file, *arguments):
    arguments += (f"namespace:={bench.namespace}", "color_topic:=rgb/image_raw")
    arguments += ("depth_topic:=tof/image_raw", "depth_to_color:=[0, 0, 0.5, 0, 0, 0, 1]")
    bench.run(sourced(workspace, "ros2", "launch", "spfnet_ros", file, *arguments), cwd=workspace)
    bench.listen("depth/image")


@needs_launch
def test_the_launch_file_remaps_and_arguments_overrule_the_file(bench, workspace, tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("/**:\n  ros__parameters:\n    max_width: 80\n    max_range: 1.0\n")
    launch(bench, workspace, "spfnet.launch.py", f"params_file:={file}", "max_range:=9")
    depth = bench.depth(Driver(bench, *IMAGES, RIG, topics=TOPICS))
    assert depth.shape == (60, 80)
    assert np.nanmedian(depth) == pytest.approx(2.5, abs=0.01)


@needs_launch
@pytest.mark.parametrize("camera", PARTS)
def test_one_launch_line_serves_each_camera(bench, workspace, camera):
    arguments = f"camera:={camera}", f"namespace:={bench.namespace}"
    command = sourced(workspace, "ros2", "launch", "spfnet_ros", "spfnet.launch.py", *arguments)
    bench.run(command, cwd=workspace)
    bench.listen("depth/image", "depth/camera_info", "color/image")
    assert_shows_the_scene(bench.frame(PARTS[camera].play(bench, SCENE)))


ROBOT = """<launch>
  <arg name="depth_unit" default="16UC1"/>
  <arg name="params_file" default="nav2.yaml"/>
  <push-ros-namespace namespace="{namespace}"/>
  <include file="$(find-pkg-share spfnet_ros)/launch/include.launch.py">
    <arg name="spfnet_namespace" value="broken"/>
    <arg name="spfnet_max_range" value="-1"/>
  </include>
  <include file="$(find-pkg-share spfnet_ros)/launch/include.launch.py">
    <arg name="spfnet_color_topic" value="rgb/image_raw"/>
    <arg name="spfnet_depth_topic" value="tof/image_raw"/>
  </include>
  <arg name="camera_namespace" default="the_drivers_own"/>
  <executable cmd="echo $(var camera_namespace)" output="screen"/>
</launch>"""


@needs_launch
def test_in_a_robots_launch_file_no_argument_leaks_and_no_exit_spreads(bench, workspace, tmp_path):
    (file := tmp_path / "robot.launch.xml").write_text(ROBOT.format(namespace=bench.namespace))
    bench.run(sourced(workspace, "ros2", "launch", file), cwd=workspace)
    bench.listen("depth/image")
    bench.wait_for(lambda: "process has died" in bench.log)
    depth = bench.depth(Driver(bench, *IMAGES, RIG, ("eye", "eye"), topics=TOPICS))
    assert np.abs(depth - 2).max() < 0.01
    assert "the_drivers_own" in bench.log


@needs_launch
def test_the_replay_launch_file_plays_a_bag_through_the_node(bench, workspace, tmp_path):
    rosbag2 = pytest.importorskip("rosbag2_py")
    from rclpy.serialization import serialize_message

    bag = tmp_path / "my bag"
    writer = rosbag2.SequentialWriter()
    writer.open(
        rosbag2.StorageOptions(uri=str(bag), storage_id="sqlite3"), rosbag2.ConverterOptions("", "")
    )
    identity = {} if os.environ["ROS_DISTRO"] == "humble" else {"id": 0}
    for name, message in Driver(bench, *IMAGES, RIG).messages.items():
        topic, kind = (
            f"{bench.namespace}/{TOPICS[name]}",
            f"sensor_msgs/msg/{type(message).__name__}",
        )
        writer.create_topic(
            rosbag2.TopicMetadata(name=topic, type=kind, serialization_format="cdr", **identity)
        )
        for second in range(1, 4):
            message.header.stamp.sec = second
            writer.write(topic, serialize_message(message), second * 10**9)
    del writer  # closes the bag

    launch(bench, workspace, "replay.launch.py", f"bag:={bag}")
    bench.wait_for(lambda: 3 * 10**9 in bench.received["depth/image"])
    assert 2 * 10**9 in bench.received["depth/image"]
