"""Recordings of the camera makers' viewers, laid out byte by byte as their writers do it."""

import sqlite3
import struct
from contextlib import closing
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
import zstandard
from PIL import Image
from rosbags import rosbag1
from support import bags
from support.bags import OUTPUT, START
from support.codecs import encode_file
from support.scenes import transform

from spfnet_ros import Calibration
from spfnet_ros.bags.messages import STORE, make
from spfnet_ros.messages.images import decode_color, decode_depth

RIG = Calibration(
    replace(bags.RIG.color, distortion=(0.08, -0.05, 0.004, -0.003, 0.02)),
    replace(bags.RIG.depth, fy=39, cx=24, distortion=(0.3, 0.1, 0.002, 0.005, 0.02)),
    transform((0.03, -0.004, 0.002), (3, -1, 2)),
)
COLOR, DEPTH = bags.images(rig=RIG)
JPEG = bytes(encode_file(".jpg", COLOR[..., ::-1]))


def assert_is_the_frame(folder, pipeline, colors=COLOR):
    found = bags.read(folder)
    (depth,), (color,) = found[OUTPUT], found["/spfnet/color/image"]
    expected = pipeline.process(colors, DEPTH, RIG)
    # The files round the calibration to float32 or to six decimals.
    is_equal = np.isclose(decode_depth(depth), expected.depth, rtol=2e-3, equal_nan=True)
    assert is_equal.mean() > 0.99
    assert np.abs(decode_color(color).astype(int) - expected.color).mean() < 2


def write_realsense_db3(path, is_compressed):
    def text(data):
        return make("std_msgs/String", data=data)

    def numbers(values):
        return ",".join(f"{value:f}" for value in values)

    events = [("/device_0/sensor_0/option/Depth_Units/value", 0, text("0.000250"))]
    for stream, pixels, camera, pose, encoding in (
        ("sensor_0/Depth_0", DEPTH * 4, RIG.depth, np.eye(4), "mono16"),
        ("sensor_0/Infrared_1", DEPTH, RIG.depth, np.eye(4), "16UC1"),
        ("sensor_1/Color_0", COLOR, RIG.color, RIG.depth_to_color, "rgb8"),
    ):
        image = bags.image(10**8, stream[9:-2], pixels)
        image.encoding = encoding
        lens = (
            f"width={camera.width};height={camera.height};fx={camera.fx};ppx={camera.cx};"
            f"fy={camera.fy};ppy={camera.cy};model=Inverse Brown Conrady;"
            f"coeffs={numbers(camera.distortion)}"
        )
        motion = f"rotation={numbers(pose[:3, :3].T.flat)};translation={numbers(pose[:3, 3])}"
        events += [
            (f"/device_0/{stream}/camera_info", 0, text(lens)),
            (f"/device_0/{stream}/image/data", 10**8, image),
            (f"/device_0/{stream}/image/metadata", 10**8, text("Frame number=1;")),
            (f"/device_0/{stream}/tf/ref_0", 0, text(motion)),
        ]
    with closing(sqlite3.connect(path)) as database, database:
        columns = "name, type, serialization_format, offered_qos_profiles"
        database.execute(f"CREATE TABLE topics(id INTEGER PRIMARY KEY, {columns})")
        database.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        for number, (topic, time, message) in enumerate(events, 1):
            data = bytes(STORE.serialize_cdr(message, kind := message.__msgtype__))
            data = zstandard.compress(data, 1) if is_compressed else data
            database.execute(
                "INSERT INTO topics VALUES (?, ?, ?, 'cdr', '')", (number, topic, kind)
            )
            database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", (number, time, data))
    return path


@pytest.mark.parametrize("is_compressed", [False, True])
def test_realsense_viewers_db3(run, pipeline, tmp_path, is_compressed):
    path = write_realsense_db3(tmp_path / "20260624_101500.db3", is_compressed)
    run("bag", path, "-o", "out", *(["--camera", "realsense"] if is_compressed else []))
    assert_is_the_frame(tmp_path / "out", pipeline)


def write_orbbec_bag(path, color_encoding, steps, properties):
    def array(data):
        return struct.pack("<I", len(data)) + data

    header = struct.pack("<III", 0, START // 10**9, 0) + array(b"")
    color = JPEG if color_encoding == "mjpg" else COLOR.tobytes()
    messages = []
    for stream, camera, encoding, data, pose in (
        (1, RIG.depth, "mono16", DEPTH.tobytes(), np.zeros((4, 4))),
        (2, RIG.color, color_encoding, color, np.zeros((4, 4))),
        (3, RIG.depth, "mono16", (DEPTH * steps).tobytes(), RIG.depth_to_color),
    ):
        image = header + struct.pack("<II", camera.height, camera.width) + array(encoding.encode())
        image += struct.pack("<BI", 0, len(data) // camera.height) + array(data)
        image += struct.pack("<f4Q", 0, 7, 1, 2, 3) + array(b"meta") + struct.pack("<IB", 4, 16)
        k1, k2, p1, p2, k3 = camera.distortion
        profile = header + struct.pack(
            "<2B12f3H12fB",
            *(stream, 8, *pose[:3, :3].flat, *1000 * pose[:3, 3], *camera.size, 30),
            *(camera.fx, camera.fy, camera.cx, camera.cy, k1, k2, k3, 0, 0, 0, p1, p2, 4),
        )
        messages += [
            (f"/cam/sensor_{stream}/frameType_{stream}", "sensor_msgs/msg/Image", image),
            (f"/cam/streamProfileType_{stream}", "custom_msg/msg/OBStreamProfileInfo", profile),
        ]
    for number, value in properties.items():
        data = header + struct.pack("<I", number) + array(value) + struct.pack("<I", len(value))
        messages.append(("/cam/property", "custom_msg/msg/OBProperty", data))
    with rosbag1.Writer(path) as writer:
        connections = {
            topic: writer.add_connection(topic, kind, msgdef="Header header", md5sum="0" * 32)
            for topic, kind in {topic: kind for topic, kind, _ in messages}.items()
        }
        for topic, _, data in messages:
            writer.write(connections[topic], START, data)
    return path


@pytest.mark.parametrize(
    ("color_encoding", "steps", "properties"),
    [
        ("mjpg", 1, {}),
        ("rgb8", 5, {85: b"\1", 75: struct.pack("<i", 4)}),
        ("rgb8", 4, {176: struct.pack("<f", 0.25)}),
    ],
    ids=["Femto", "precision level", "flexible unit"],
)
def test_orbbec_viewers_bag(run, pipeline, tmp_path, color_encoding, steps, properties):
    run("bag", write_orbbec_bag(tmp_path / "a.bag", color_encoding, steps, properties), "-o", "out")
    colors = np.array(Image.open(BytesIO(JPEG))) if color_encoding == "mjpg" else COLOR
    assert_is_the_frame(tmp_path / "out", pipeline, colors)


def test_orbbec_viewers_disparity_is_not_taken_for_depth(run, tmp_path):
    path = write_orbbec_bag(tmp_path / "a.bag", "rgb8", 1, {85: b"\0", 3004: b"\1"})
    assert "holds disparity, not depth" in run("bag", path, "-o", "out", status=1).err
