"""A recording of a ToF camera that slides past a box, with its poses and the true depth."""

import numpy as np

from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.tof import TofSensor
from support import bags
from support.scenes import Panel, pinhole, render, transform

TRUTH = "/cam/depth/ground_truth"
FINE, COARSE = pinhole(160, 120), pinhole(40, 30)
PANELS = [
    Panel(2.4, slope=(0.2, 0.1)),
    Panel(1.2, x=(-0.13, 0.31), y=(-0.2, 0.23), paint=(200, 30, 30)),
]
_MOUNT = transform((0.1, 0, 0.2), (0, 0, 90))


def pose_at(stamp):
    seconds = (stamp - bags.START) / 1e9
    return transform((0.5 * seconds, 0, 0.2 * seconds), (0, -8 * seconds, 0))


def sliding_camera(count=6, told=pose_at):
    """TF holds the poses that `told` gives, sampled between the images."""
    events = [("/tf_static", bags.START, bags.tf(0, "base", "eye", _MOUNT))]
    for stamp in bags.stamps(2 * count + 2, period=50):
        stamp -= 20 * bags.MILLISECOND
        base = told(stamp) @ np.linalg.inv(_MOUNT)
        events.append(("/tf", stamp, bags.tf(stamp, "odom", "base", base)))
    random = np.random.default_rng(0)
    for stamp in bags.stamps(count):
        scene = Scene(*render(PANELS, FINE, pose_at(stamp)))
        messages = {
            bags.COLOR_INFO: bags.info(stamp, "eye", FINE),
            bags.COLOR: bags.image(stamp - 3 * bags.MILLISECOND, "eye", scene.color),
            bags.DEPTH_INFO: bags.info(stamp, "eye", COARSE),
            bags.DEPTH: bags.image(stamp, "eye", TofSensor().measure(scene, COARSE.size, random)),
            TRUTH: bags.image(stamp, "eye", scene.depth),
        }
        events += [(topic, stamp, message) for topic, message in messages.items()]
    return events
