"""Subscribe to the node as each mapper of docs/use/mapping.md does, by the names given there.

OctoMap and Cyclone DDS are the real programs. RTAB-Map and nvblox are played.
"""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from rclpy.qos import qos_profile_system_default
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from support import ROOT
from support.ros import IMAGES, REGISTERED, RIG, Driver

from spfnet_ros.evaluation.maps.octomap import Octree, centres_of

PAGE = dict(re.findall(r"(\S+):=(/spfnet/\S+)", (ROOT / "docs" / "use" / "mapping.md").read_text()))
HALF_WIDTH = 0.2  # metres, of the panel at 1 m before the wall at 3 m


@pytest.fixture(scope="module")
def receive(shared_bench):
    shared_bench.start()
    driver = Driver(shared_bench, *IMAGES, RIG, REGISTERED)

    def receive(topics, qos):
        """One message from each topic, all with one stamp: the exact synchronisers need that."""
        for topic, kind in topics.items():
            if topic not in shared_bench.received:
                shared_bench.listen_to(shared_bench.namespace + topic, kind, qos, key=topic)
        frame = shared_bench.frame(driver)
        return [frame[topic] for topic in topics]

    return receive


def assert_is_the_scene(x, z):
    is_near = z < 2
    assert np.abs(z / np.where(is_near, 1, 3) - 1).max() < 0.005  # the guard allows 0.4 % at a rim
    assert (x[is_near].min(), x[is_near].max()) == pytest.approx(
        (-HALF_WIDTH, HALF_WIDTH), abs=0.02
    )


def assert_projects_to_the_scene(depth, info, focal, centre):
    """As a consumer that ignores `step`, binning, the ROI and distortion."""
    assert depth.encoding == "32FC1"
    z = np.frombuffer(depth.data, "<f4").reshape(info.height, info.width)
    x = (np.arange(info.width) - centre) / focal * z
    assert_is_the_scene(x[np.isfinite(z)], z[np.isfinite(z)])


def test_rtabmap_gets_registered_images_and_the_colour_cameras_p(receive):
    kinds = {"rgb_topic": Image, "depth_topic": Image, "camera_info_topic": CameraInfo}
    topics = {PAGE[name]: kind for name, kind in kinds.items()}
    color, depth, info = receive(topics, qos_profile_system_default)
    assert (color.encoding, color.width, color.height) == ("rgb8", depth.width, depth.height)
    assert color.header == depth.header == info.header
    assert_projects_to_the_scene(depth, info, info.p[0], info.p[2])


def test_nvblox_gets_an_info_with_each_image_and_k(receive):
    topics = {
        PAGE[f"camera_0/{stream}/{name}"]: kind
        for stream in ("depth", "color")
        for name, kind in (("image", Image), ("camera_info", CameraInfo))
    }
    depth, info, color, color_info = receive(topics, qos_profile_system_default)
    assert_projects_to_the_scene(depth, info, info.k[0], info.k[2])
    assert (color.encoding, len(color.data)) == ("rgb8", 3 * color_info.width * color_info.height)


@pytest.mark.skipif(not shutil.which("graph2tree"), reason="needs Debian's octomap-tools")
def test_octomap_builds_the_scene_and_nothing_between_its_surfaces(receive):
    tree = Octree()
    for _ in range(2):
        (cloud,) = receive({"/spfnet/points": PointCloud2}, 5)
        points = np.frombuffer(cloud.data, "<f4").reshape(-1, cloud.point_step // 4)[:, :3]
        tree.add(np.zeros(3), points)
    x, _, z = centres_of(tree.occupied_cells()).T
    is_near = z < 2
    assert np.abs(z - np.where(is_near, 1, 3)).max() < 0.05
    assert (x[is_near].min(), x[is_near].max()) == pytest.approx((-0.2, 0.2), abs=0.05)
    assert is_near.sum() > 100 < (~is_near).sum()


@pytest.mark.skipif(not find_spec("cyclonedds"), reason="needs: pip install cyclonedds")
def test_a_cyclone_dds_reader_gets_depth_and_its_camera_info(receive, shared_bench, tmp_path):
    script, file = ROOT / "test" / "support" / "cyclone_reader.py", tmp_path / "frame.npz"
    topics = f"{shared_bench.namespace}/spfnet/depth"
    with subprocess.Popen(
        [sys.executable, script, os.environ["ROS_DOMAIN_ID"], topics, file]
    ) as reader:
        try:
            while reader.poll() is None:
                receive({"/spfnet/depth/image": Image}, 5)
        finally:
            reader.kill()
    assert reader.returncode == 0
    frame = np.load(file)
    z, k = frame["depth"], frame["k"]
    assert (z.shape, frame["frame_id"]) == ((120, 160), "eye")
    x = (np.arange(160) - k[2]) / k[0] * z
    assert_is_the_scene(x[np.isfinite(z)], z[np.isfinite(z)])
