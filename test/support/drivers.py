"""Each supported driver's part: its topics, encodings, frames, lens labels, QoS and TF.

These follow the drivers' sources, which docs/use/cameras.md names, and never the presets.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from std_msgs.msg import Header

from spfnet_ros import Calibration, Camera
from spfnet_ros.arrays import to_millimetres
from spfnet_ros.messages.images import decode_color, decode_depth
from spfnet_ros.ros.messages import build
from support.codecs import encode_file
from support.ros import MILLISECOND, Driver
from support.scenes import (
    FEMTO,
    OPTICAL,
    Panel,
    capture,
    distance_to_plane,
    rays,
    render,
    shrunk,
    transform,
)

_TO_CHANNELS = {"bgr8": cv2.COLOR_RGB2BGR, "bgra8": cv2.COLOR_RGB2BGRA}


@dataclass
class Part:
    rig: Calibration  # as the images truly are
    topics: tuple  # colour, its info, depth, its info
    frames: tuple  # colour, depth
    links: list  # (parent, child, the matrix from child to parent)
    encoding: str
    queue: int
    told: Calibration | None = None  # what CameraInfo says, where that differs
    color_offset: int = 0  # milliseconds
    is_radial: bool = False

    def play(self, bench, panels):
        color, depth = capture(panels, self.rig)
        if self.is_radial:
            depth = np.nan_to_num(depth * np.linalg.norm(rays(self.rig.depth), axis=2))
        depth = depth.astype(np.float32) if self.is_radial else to_millimetres(depth)
        names = ("color/image", "color/camera_info", "depth/image", "depth/camera_info")
        topics = dict(zip(names, self.topics, strict=True))
        driver = Driver(bench, color, depth, self.told or self.rig, self.frames, None, topics)
        if self.encoding == "jpeg":
            driver.compress("color/image", "jpeg", encode_file(".jpg", color[..., ::-1]))
        elif self.encoding != "rgb8":
            pixels = cv2.cvtColor(color, _TO_CHANNELS[self.encoding])
            header = Header(frame_id=self.frames[0])
            driver.messages["color/image"] = build.image(header, pixels, self.encoding)
        driver.color_offset = self.color_offset * MILLISECOND
        driver.advertise(self.queue)
        if self.links:
            bench.publish_tf(self.links)
        return driver


def _labelled(rig, color_model, depth_model):
    color = replace(rig.color, distortion_model=color_model)
    return replace(rig, color=color, depth=replace(rig.depth, distortion_model=depth_model))


def _through_body_frames(rig):
    """Orbbec and RealSense hang both optical frames from body frames below camera_link."""
    color_to_depth = OPTICAL @ np.linalg.inv(rig.depth_to_color) @ np.linalg.inv(OPTICAL)
    return [
        ("camera_link", "camera_depth_frame", np.eye(4)),
        ("camera_depth_frame", "camera_depth_optical_frame", OPTICAL),
        ("camera_link", "camera_color_frame", color_to_depth),
        ("camera_color_frame", "camera_color_optical_frame", OPTICAL),
    ]


def _azure_kinect():
    color_lens = 0.3301, -2.4894, -0.0002, -0.0001, 1.4537, 0.2089, -2.3029, 1.3751
    depth_lens = 0.548, -0.021, 0, -0.0001, -0.0027, 0.89, 0.0861, -0.0139
    rig = Calibration(
        Camera(1280, 720, 611.8, 611.9, 639.3, 365.9, color_lens, "rational_polynomial"),
        Camera(640, 576, 504.6, 504.7, 332.8, 348.8, depth_lens, "rational_polynomial"),
        transform((-0.0321, -0.0022, 0.0039), (-4.9, 0, 0)),
    )
    return Part(
        rig,
        ("/rgb/image_raw", "/rgb/camera_info", "/depth/image_raw", "/depth/camera_info"),
        ("rgb_camera_link", "depth_camera_link"),
        [
            ("camera_base", "depth_camera_link", transform((0, 0, 0.0018), (-96, 0, -90))),
            ("depth_camera_link", "rgb_camera_link", np.linalg.inv(rig.depth_to_color)),
        ],
        "bgra8",
        queue=1,
        color_offset=1,
    )


def _orbbec_femto():
    color = replace(FEMTO.color, distortion=(*FEMTO.color.distortion, 0, 0, 0))
    names = "color/image_raw", "color/camera_info", "depth/image_raw", "depth/camera_info"
    return Part(
        FEMTO,
        tuple(f"/camera/{name}" for name in names),
        ("camera_color_optical_frame", "camera_depth_optical_frame"),
        _through_body_frames(FEMTO),
        "rgb8",
        queue=10,
        told=_labelled(replace(FEMTO, color=color), "plumb_bob", "plumb_bob"),
        color_offset=-2,
    )


def _realsense():
    rig = Calibration(
        Camera(1280, 720, 640, 639, 644, 366, (-0.055, 0.065, -0.0005, 0.0006, -0.021)),
        Camera(848, 480, 425, 425, 421, 238, (0, 0, 0, 0, 0)),
        transform((-0.059, 0.0002, 0.0005), (0.1, -0.2, 0.1)),
    )
    names = "color/image_raw", "color/camera_info", "depth/image_rect_raw", "depth/camera_info"
    return Part(
        rig,
        tuple(f"/camera/camera/{name}" for name in names),
        ("camera_color_optical_frame", "camera_depth_optical_frame"),
        _through_body_frames(rig),
        "rgb8",
        queue=10,
        color_offset=14,
    )


def _oak_tof():
    lens = 0.2, -0.1, 0.001, 0, 0.02, 0.4, -0.05, 0.01
    right = Camera(1280, 720, 800, 800, 650, 355, lens, "rational_polynomial")
    sensor = Camera(640, 480, 470, 470, 325, 243, lens, "rational_polynomial")
    names = "right/image_raw", "right/camera_info", "tof/image_raw", "tof/camera_info"
    return Part(
        Calibration(right, right.pinhole(), np.eye(4)),
        tuple(f"/oak/{name}" for name in names),
        ("oak_right_camera_optical_frame",) * 2,
        [],
        "bgr8",
        queue=10,
        told=Calibration(right, sensor, np.eye(4)),
    )


def _kinect_v2():
    color_lens = 0.0563, -0.0742, 0.0014, -0.0017, 0.0241
    told = Calibration(  # a real one, from code-iai/iai_kinect2
        Camera(1920, 1080, 1059.9, 1053.9, 954.9, 523.7, color_lens),
        Camera(512, 424, 366.9, 364.8, 243.0, 207.7, (0.0966, -0.283, 0.0002, -0.0005, 0.1052)),
        transform((-0.0521, -0.0005, 0.0009), (-0.1, -0.6, 1)),
    )
    names = "hd/image_color", "hd/camera_info", "sd/image_depth_rect", "sd/camera_info"
    frames = "kinect2_rgb_optical_frame", "kinect2_ir_optical_frame"
    return Part(
        replace(told, depth=told.depth.pinhole()),
        tuple(f"/kinect2/{name}" for name in names),
        frames,
        [("kinect2_link", frames[0], np.eye(4)), (*frames, told.depth_to_color)],
        "bgr8",
        queue=5,
        told=told,
    )


def _ifm_o3r():
    rig = Calibration(
        Camera(1280, 800, 570, 570, 641, 398, (0.03, 0.004, 0, 0), "inverse_equidistant"),
        Camera(224, 172, 130, 130, 112, 85, (0.12, -0.03, 0.01, 0), "inverse_equidistant"),
        transform((0.0, 0.016, 0.001), (0.3, 0.2, 0)),
    )
    names = "2d/rgb", "2d/camera_info", "3d/distance", "3d/camera_info"
    frames, eye = ("camera_2d_optical_link", "camera_3d_optical_link"), transform((0.01, 0, 0.03))
    return Part(
        rig,
        tuple(f"/ifm3d/camera_{name}" for name in names),
        frames,
        [
            ("ifm_base_link", "camera_mounting_link", transform((0.2, 0, 0.4), (-90, 0, -90))),
            ("camera_mounting_link", frames[0], eye),
            ("camera_mounting_link", frames[1], eye @ rig.depth_to_color),
        ],
        "jpeg",
        queue=2,
        told=_labelled(rig, "equidistant", "equidistant"),
        color_offset=24,
        is_radial=True,
    )


PARTS = {
    "azure_kinect": _azure_kinect(),
    "orbbec_femto": _orbbec_femto(),
    "realsense": _realsense(),
    "oak_tof": _oak_tof(),
    "kinect_v2": _kinect_v2(),
    "ifm_o3r": _ifm_o3r(),
}

WALL = Panel(2, slope=(0.2, 0.3))
SCENE = [WALL, Panel(0.8, x=(0.1, 0.3), y=(-0.15, 0.1), paint=(220, 40, 40))]


def assert_shows_the_scene(frame):
    """Judge one frame's depth and colour by its own CameraInfo alone."""
    info = frame["depth/camera_info"]
    camera = Camera(info.width, info.height, *info.k[[0, 4, 2, 5]])
    depth, color = decode_depth(frame["depth/image"]), decode_color(frame["color/image"])
    is_box = render(SCENE, camera)[1] < 1
    box, wall = shrunk(is_box, 4), shrunk(~is_box, 4) & np.isfinite(depth)
    assert np.abs(depth[box] - 0.8).max() < 0.005
    assert np.quantile(distance_to_plane(np.where(wall, depth, np.nan), camera, WALL), 0.99) < 0.01
    assert depth[wall].min() > 1.2
    assert wall.mean() > 0.4
    is_red = color[..., 0].astype(int) - color[..., 2] > 90
    assert is_red[shrunk(is_box, 2)].all()
    assert not is_red[shrunk(~is_box, 2)].any()
