"""A webcam beside a sensor that sends only a cloud: no TF, no CameraInfo, and one file."""

import array

import numpy as np
import sensor_msgs.msg
from std_msgs.msg import Header
from support import bags
from support.bags import RIG
from support.clouds import cloud, points_of
from support.ros import Driver

from spfnet_ros import Pipeline
from spfnet_ros.calibration.words import pose_text
from spfnet_ros.formats.info_files import as_setting
from spfnet_ros.messages.images import decode_depth
from spfnet_ros.presets.parameter_files import as_parameter_file


def make(kind, **fields):
    if "data" in fields:
        fields["data"] = array.array("B", fields["data"].tobytes())
    return getattr(sensor_msgs.msg, kind)(**fields)


def test_the_node_needs_nothing_but_the_saved_file(bench, tmp_path):
    color, millimetres = bags.images()
    topics = {"color/image": "webcam/image_raw", "depth/image": "tof/cloud"}
    saved = {
        "color_topic": topics["color/image"],
        "depth_topic": topics["depth/image"],
        "fixed_frame": "eye",
        "depth_to_color": pose_text(RIG.depth_to_color),
        "color_info": as_setting(bags.info(0, "", RIG.color)),
    }
    (tmp_path / "rig.yaml").write_text(as_parameter_file(saved))
    bench.start(files=[tmp_path / "rig.yaml"])
    bench.listen("depth/image", "color/image", "obstacles")
    driver = Driver(bench, color, millimetres, RIG, qos=None, topics=topics)
    points = points_of(millimetres / 1000, RIG.depth)
    driver.messages = {
        "color/image": driver.messages["color/image"],
        "depth/image": cloud(make, Header(frame_id="tof"), points),
    }
    driver.advertise(5)
    frame = bench.frame(driver)
    found, expected = (
        decode_depth(frame["depth/image"]),
        Pipeline().process(color, millimetres, RIG),
    )
    assert frame["depth/image"].header.frame_id == "eye"
    assert (
        np.mean(np.abs(found - expected.depth) < 0.01) > 0.97 * np.isfinite(expected.depth).mean()
    )
    assert frame["obstacles"].width == millimetres.size
    assert "cannot read" in bench.set("color_info", "nowhere.yaml").reason
