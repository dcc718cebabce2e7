"""Turn the real captures of the test data into bags: bag_captures.py DATA OUT [NAME...]."""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from captures import SEQUENCES, azure_rig, camera_from

from spfnet_ros import Camera
from spfnet_ros.arrays import to_millimetres
from spfnet_ros.bags.messages import Record, build, header, tf_link, tf_message
from spfnet_ros.bags.writer import check_destination, write_bag
from spfnet_ros.formats.image_files import read_color, read_depth
from spfnet_ros.geometry.transforms import matrix_to_pose

COLOR_FRAME = "camera_color_optical_frame"
DEPTH_TOPIC = "/camera/depth/image_raw"


def azure_kinect(folder: Path) -> Iterator[Record]:
    rig, stamp = azure_rig(folder), 10**12
    link = tf_link(stamp, COLOR_FRAME, "depth_camera_link", matrix_to_pose(rig.depth_to_color))
    yield Record.of("/tf_static", stamp, tf_message([link]))
    yield from _color(stamp, folder / "color.jpg", rig.color)
    yield from _depth(stamp, folder / "depth.png", rig.depth, "depth_camera_link")


def chair_scan(folder: Path) -> Iterator[Record]:
    for frame in json.loads((folder / "frames.json").read_bytes()):
        stamp, camera = round(frame["time"] * 1e9), camera_from(1920, 1440, frame["K_color"])
        yield _pose(stamp, matrix_to_pose(np.reshape(frame["camera_to_world"], (4, 4))))
        if frame["rgb"]:
            yield from _color(stamp, folder / frame["rgb"], camera)
        yield from _depth(stamp, folder / frame["depth"], camera.resized((256, 192)))


def registered_sequence(folder: Path) -> Iterator[Record]:
    camera, unit = SEQUENCES[folder.name]
    files = (sorted((folder / kind).iterdir()) for kind in ("rgb", "depth"))
    for (time, *pose), color, depth in zip(np.loadtxt(folder / "poses.txt"), *files, strict=True):
        stamp = round(time * 1e9) or 1  # ROS reads a stamp of zero as none
        yield _pose(stamp, pose)
        yield from _color(stamp, color, camera)
        yield from _depth(stamp, depth, camera, unit=unit)


def _pose(stamp: int, pose: list[float]) -> Record:
    return Record.of("/tf", stamp, tf_message([tf_link(stamp, "world", COLOR_FRAME, pose)]))


def _color(stamp: int, file: Path, camera: Camera) -> Iterator[Record]:
    head = header(stamp, COLOR_FRAME)
    yield Record.of("/camera/color/camera_info", stamp, build.info(head, camera))
    yield Record.of("/camera/color/image_raw", stamp, build.image(head, read_color(file), "rgb8"))


def _depth(
    stamp: int, file: Path, camera: Camera, frame: str = COLOR_FRAME, unit: float = 0
) -> Iterator[Record]:
    head, metres = header(stamp, frame), read_depth(file, unit)
    pixels, encoding = (metres, "32FC1") if unit else (to_millimetres(metres), "16UC1")
    yield Record.of("/camera/depth/camera_info", stamp, build.info(head, camera))
    yield Record.of(DEPTH_TOPIC, stamp, build.image(head, pixels, encoding))


CAPTURES = {"azure_kinect": azure_kinect, "chair_scan": chair_scan}
CAPTURES |= dict.fromkeys(SEQUENCES, registered_sequence)


def write_capture(name: str, data: Path, out: Path, frames: float = math.inf) -> Path:
    check_destination(out / name, [], overwrite=False)
    with write_bag(out / name) as writer:
        for record in CAPTURES[name](data / name):
            writer.write(record)
            frames -= record.topic == DEPTH_TOPIC
            if not frames:
                break
    return out / name


if __name__ == "__main__":
    for name in sys.argv[3:] or CAPTURES:
        print(write_capture(name, Path(sys.argv[1]), Path(sys.argv[2])))
