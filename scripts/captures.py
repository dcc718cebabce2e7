"""Read the real captures of the test data, for the other scripts."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros import Calibration, Camera
from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.evaluation.bags.agreement import Sight
from spfnet_ros.formats.image_files import read_color, read_depth
from spfnet_ros.geometry.transforms import pose_to_matrix

# Each is registered. The number is metres per step of its depth, or 0 for millimetres.
SEQUENCES = {
    "hololens": (Camera(540, 360, 495.57, 495.48, 269.50, 169.19), 0),
    "tum_cabinet": (Camera(640, 480, 535.4, 539.2, 320.1, 247.6), 1 / 5000),
    "tum_desk": (Camera(640, 480, 517.3, 516.5, 318.6, 255.3), 1 / 5000),
}


class Shot(NamedTuple):
    seconds: float
    color: Color
    sight: Sight


def sequence(folder: Path) -> Iterator[Shot]:
    camera, unit = SEQUENCES[folder.name]
    files = (sorted((folder / kind).iterdir()) for kind in ("rgb", "depth"))
    for (time, *pose), color, depth in zip(np.loadtxt(folder / "poses.txt"), *files, strict=True):
        sight = Sight(read_depth(depth, unit), camera, pose_to_matrix(pose))
        yield Shot(time, read_color(color), sight)


def four_times_coarser(depth: Depth, noise: float, random: np.random.Generator) -> Depth:
    """Each pixel is the mean of the known ones among 4x4."""
    planes = np.nan_to_num(depth), np.float32(np.isfinite(depth))
    total, share = (
        cv2.resize(x, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) for x in planes
    )
    mean = total / np.where(share >= 0.5, share, np.nan)
    return np.float32(mean * random.normal(1, noise, total.shape))


def camera_from(
    width: int, height: int, K: list[float], D: tuple = (), distortion_model: str = "plumb_bob"
) -> Camera:
    return Camera(width, height, K[0], K[4], K[2], K[5], D, distortion_model)


def azure_rig(folder: Path) -> Calibration:
    cameras, to_color = json.loads((folder / "cameras.json").read_bytes()), np.eye(4)
    to_color[:3, :3] = np.reshape(cameras["depth_to_color"]["R"], (3, 3))
    to_color[:3, 3] = cameras["depth_to_color"]["t_m"]
    return Calibration(camera_from(**cameras["color"]), camera_from(**cameras["depth"]), to_color)


def read_pair(folder: Path, prefix: str = "") -> tuple[Color, Array]:
    return read_color(folder / f"{prefix}color.jpg"), read_depth(folder / f"{prefix}depth.png")
