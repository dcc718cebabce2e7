"""Turn the real captures of the test data into bags: bag_captures.py DATA OUT [NAME...]."""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spfnet_ros import Camera
from spfnet_ros.arrays import to_millimetres
from spfnet_ros.bags.messages import Record, build, header, tf_link, tf_message
from spfnet_ros.bags.writer import check_destination, write_bag
from spfnet_ros.formats.image_files import read_color, read_depth
from spfnet_ros.geometry.transforms import matrix_to_pose

COLOR_FRAME = "camera_color_optical_frame"
DEPTH_TOPIC = "/camera/depth/image_raw"


def azure_kinect(folder: Path) -> Iterator[Record]:
    cameras, stamp = json.loads((folder / "cameras.json").read_bytes()), 10**12
    to_color = np.eye(4)
    to_color[:3, :3] = np.reshape(cameras["depth_to_color"]["R"], (3, 3))
    to_color[:3, 3] = cameras["depth_to_color"]["t_m"]
    link = tf_link(stamp, COLOR_FRAME, "depth_camera_link", matrix_to_pose(to_color))
    yield Record.of("/tf_static", stamp, tf_message([link]))
    yield from _color(stamp, folder / "color.jpg", _camera(**cameras["color"]))
    yield from _depth(stamp, folder / "depth.png", _camera(**cameras["depth"]), "depth_camera_link")


def chair_scan(folder: Path) -> Iterator[Record]:
    for frame in json.loads((folder / "frames.json").read_bytes()):
        stamp, camera = round(frame["time"] * 1e9), _camera(1920, 1440, frame["K_color"])
        yield _pose(stamp, matrix_to_pose(np.reshape(frame["camera_to_world"], (4, 4))))
        if frame["rgb"]:
            yield from _color(stamp, folder / frame["rgb"], camera)
        yield from _depth(stamp, folder / frame["depth"], camera.resized((256, 192)))


def tum_cabinet(folder: Path) -> Iterator[Record]:
    camera = Camera(640, 480, 535.4, 539.2, 320.1, 247.6)
    files = (sorted((folder / kind).iterdir()) for kind in ("rgb", "depth"))
    for (time, *pose), color, depth in zip(np.loadtxt(folder / "poses.txt"), *files, strict=True):
        stamp = round(time * 1e9)
        yield _pose(stamp, pose)
        yield from _color(stamp, color, camera)
        yield from _depth(stamp, depth, camera, unit=1 / 5000)


def _camera(
    width: int, height: int, K: list[float], D: tuple = (), distortion_model: str = "plumb_bob"
) -> Camera:
    return Camera(width, height, K[0], K[4], K[2], K[5], D, distortion_model)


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


CAPTURES = {capture.__name__: capture for capture in (azure_kinect, chair_scan, tum_cabinet)}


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
