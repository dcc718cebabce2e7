"""A simulated ToF and colour rig before tilted, painted cards. Its true transform is known."""

import cv2
import numpy as np

from spfnet_ros import Calibration
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.tof import TofSensor
from support import bags
from support.scenes import pinhole, transform

RIG = Calibration(pinhole(320, 240), pinhole(128, 96), transform((0.04, 0, 0), (1, -2, 0)))
SENSOR = TofSensor(dropouts=0.01)
_FINER = 3  # rays across one sensor pixel


def cards(seed=0, distances=(0.6, 3.0), count=14):
    """Each card's four corners in metres, and its paint. They come from far to near."""
    random, scene = np.random.default_rng(seed), []
    for z in np.sort(1 / random.uniform(1 / distances[1], 1 / distances[0], count))[::-1]:
        centre, sides = random.uniform(-1, 1, 2) * (0.55, 0.4), random.uniform(0.1, 0.28, 2)
        corners = cv2.boxPoints((centre, sides, random.uniform(0, 180)))
        scene.append((z * np.column_stack([corners, np.ones(4)]), random.integers(20, 236, 3)))
    return scene


def draw(scene, camera, pose):
    """Colour and depth from `pose`, before a wall at 5 m."""
    x, y = (ray.astype(np.float32) for ray in camera.rays())
    along_z = pose[2, 0] * x + pose[2, 1] * y + pose[2, 2]
    depth = np.float32((5 - pose[2, 3]) / along_z)
    color = np.full((*depth.shape, 3), 128, np.uint8)
    for corners, paint in scene:
        seen = (corners - pose[:3, 3]) @ pose[:3, :3]
        pixels = np.column_stack(camera.project(*(seen[:, :2] / seen[:, 2:]).T))
        mask = np.zeros(depth.shape, np.uint8)
        inside = cv2.fillConvexPoly(mask, np.int32(np.rint(256 * pixels)), 1, shift=8).view(bool)
        color[inside], depth[inside] = paint, (corners[0, 2] - pose[2, 3]) / along_z[inside]
    return color, depth


def shoot(scene, rig=RIG, pose=None, color_pose=None, seed=0):
    """The rig's two images. `pose` is the colour camera's when the depth is taken."""
    pose = np.eye(4) if pose is None else pose
    color = draw(scene, _finer(rig.color, 2), pose if color_pose is None else color_pose)[0]
    truth = Scene(*draw(scene, _finer(rig.depth, _FINER), pose @ rig.depth_to_color))
    depth = SENSOR.measure(truth, rig.depth.size, np.random.default_rng(seed))
    return cv2.resize(color, rig.color.size, interpolation=cv2.INTER_AREA), depth


def mistaken(degrees=(0, 0, 0), metres=(0, 0, 0), rig=RIG):
    """The rig as a wrong calibration describes it."""
    told = np.array(rig.depth_to_color)
    told[:3, :3] = transform(degrees=degrees)[:3, :3] @ told[:3, :3]
    told[:3, 3] += metres
    return Calibration(rig.color, rig.depth, told)


def recording(frames, told=RIG, period=100):
    """The events of a bag of these colour and depth images, with `told` as its calibration."""
    events = [("/tf_static", bags.START, bags.tf(0, "eye", "tof", told.depth_to_color))]
    for stamp, (color, depth) in zip(bags.stamps(len(frames), period), frames, strict=True):
        events += [
            (bags.COLOR_INFO, stamp, bags.info(stamp, "eye", told.color)),
            (bags.COLOR, stamp, bags.image(stamp, "eye", color)),
            (bags.DEPTH_INFO, stamp, bags.info(stamp, "tof", told.depth)),
            (bags.DEPTH, stamp, bags.image(stamp, "tof", depth)),
        ]
    return events


def _finer(camera, factor):
    return camera.resized((factor * camera.width, factor * camera.height))
