"""Bags that hold only RTAB-Map's RGBDImage, and bags whose colour is video."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from rosbags.typesys import get_types_from_msg
from support import bags
from support.codecs import encode_rvl
from support.scenes import pinhole

from spfnet_ros import Calibration
from spfnet_ros.bags.launch_line import launch_line
from spfnet_ros.bags.messages import STORE, build, header, make
from spfnet_ros.bags.reader import open_bag
from spfnet_ros.bags.recording import Recording
from spfnet_ros.bags.sources import Choices
from spfnet_ros.messages.images import decode_depth
from spfnet_ros.settings import NodeSettings

RIG = Calibration(pinhole(96, 72), pinhole(48, 36), np.eye(4))
COLOR, DEPTH = bags.images(0, RIG)
RGBD, VIDEO = "rtabmap_msgs/msg/RGBDImage", "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
DEFINITIONS = {
    RGBD: "std_msgs/Header header\n"
    + "".join(
        f"sensor_msgs/{kind} {stream}{ending}\n"
        for kind, ending in (
            ("CameraInfo", "_camera_info"),
            ("Image", ""),
            ("CompressedImage", "_compressed"),
        )
        for stream in ("rgb", "depth")
    )
    + "geometry_msgs/Point32[] points\nuint8[] descriptors",
    VIDEO: "std_msgs/Header header\nuint8[] data",
}
for store in (STORE, bags.NOETIC):
    for kind, text in DEFINITIONS.items():
        store.register(get_types_from_msg(text, kind))


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def rgbd(depth_format=None, data=b"", depth_camera=RIG.depth):
    """As rgbd_sync writes it: the depth image keeps its own frame id."""
    stamp, color = bags.START, bags.image(bags.START, "eye", COLOR)
    depth = bags.image(stamp, "tof", DEPTH)
    nothing = replace(
        build.image(header(0, ""), DEPTH, ""), width=0, height=0, data=COLOR.ravel()[:0]
    )
    message = make(
        RGBD,
        header=header(stamp, "eye"),
        rgb_camera_info=bags.info(stamp, "eye", RIG.color),
        depth_camera_info=bags.info(stamp, "eye", depth_camera),
        rgb=nothing if depth_format else color,
        depth=nothing if depth_format else depth,
        rgb_compressed=bags.compressed(
            stamp, "eye", "png", png(COLOR[..., ::-1]) * bool(depth_format)
        ),
        depth_compressed=bags.compressed(stamp, "tof", depth_format or "", data),
        points=[make("geometry_msgs/Point32", x=1, y=2, z=3)],
        descriptors=np.arange(50, dtype=np.uint8),
    )
    return [("/rgbd_image", stamp, message)]


PACKINGS = {
    "raw": rgbd(),
    "one lens for both": rgbd(depth_camera=RIG.color),
    "png": rgbd("png", png(DEPTH)),
    "png with one lens": rgbd("png", png(DEPTH), RIG.color),
    "floats in png": rgbd("png", png((DEPTH / np.float32(1000)).view("u1").reshape(36, 48, 4))),
    "rvl": rgbd("rvl", b"DEPTHRVL" + np.uint32([48, 36]).tobytes() + encode_rvl(DEPTH)),
    "compressedDepth": rgbd("16UC1; compressedDepth png", bytes(12) + png(DEPTH)),
}


@pytest.mark.parametrize(
    ("packing", "write"),
    [*((name, bags.write_ros2) for name in PACKINGS), ("raw", bags.write_ros1)],
)
def test_an_rgbd_image_gives_what_its_parts_give(run, tmp_path, pipeline, packing, write):
    name = "in.bag" if write is bags.write_ros1 else "in"
    run("bag", write(tmp_path / name, PACKINGS[packing]), "-o", "out")
    (depth,) = bags.read(tmp_path / "out")[bags.OUTPUT]
    expected = pipeline.process(COLOR, DEPTH, RIG).depth
    np.testing.assert_allclose(decode_depth(depth), expected, rtol=1e-4)
    assert depth.header.frame_id == "eye"


def test_a_packing_that_is_not_known_is_named_and_not_taken_for_millimetres(run, tmp_path):
    bag = bags.write_ros2(tmp_path / "in", rgbd("png:10:100", png(DEPTH)))
    assert "rgbd_split" in run("bag", bag, "-o", "out", status=1).err


def test_colour_as_video_is_named_with_the_command_that_decodes_it(run, tmp_path):
    packet = make(VIDEO, header=header(bags.START, "eye"), data=np.zeros(9, np.uint8))
    events = [
        *bags.without(bags.recording(1), bags.COLOR),
        ("/cam/color/ffmpeg", bags.START, packet),
    ]
    bag, command = bags.write_ros2(tmp_path / "in", events), "-r in/ffmpeg:=/cam/color/ffmpeg"
    assert command in run("bag", bag, "-o", "out").err
    assert command in run("eval", bag, status=1).err


def test_video_in_a_compressed_image_is_named_too(run, tmp_path):
    frame = f"{bags.COLOR}/compressed", bags.START, bags.compressed(bags.START, "eye", "h264", b"x")
    bag = bags.write_ros2(tmp_path / "in", [*bags.without(bags.recording(1), bags.COLOR), frame])
    assert "'h264' video" in run("bag", bag, "-o", "out", status=1).err


def test_a_launch_line_names_no_topic_that_only_the_reader_has(tmp_path):
    with open_bag(bags.write_ros2(tmp_path / "in", rgbd())) as bag:
        line = launch_line(Recording(bag, Choices(), NodeSettings()), NodeSettings(), {}, None)
    assert line.endswith("color_topic:=YOUR_COLOR_TOPIC depth_topic:=YOUR_DEPTH_TOPIC")
