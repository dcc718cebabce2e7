"""Track and map a real video at x4 with 1 % noise: score_tracking.py DATA [WEIGHTS]."""

import sys
from pathlib import Path

import numpy as np
import open3d
from captures import four_times_coarser, sequence
from score_maps import Scorer

from spfnet_ros import Calibration, Settings, Stream
from spfnet_ros.evaluation.bags.agreement import Sight
from spfnet_ros.evaluation.color_blind import plain_filter
from spfnet_ros.simulation.resampling import resize_nearest

NOISE, REACH = 0.01, 3.0  # share of depth; metres


def trajectory_error(sights: list[Sight]) -> float:
    """RMS in metres, of Open3D's point-to-plane odometry from frame to frame and the true start."""
    odometry, geometry = open3d.t.pipelines.odometry, open3d.t.geometry
    no_color = geometry.Image(np.zeros((*sights[0].depth.shape, 3), np.uint8))
    images = [
        geometry.RGBDImage(no_color, geometry.Image(np.nan_to_num(x.depth).astype("f4", order="C")))
        for x in sights
    ]
    pose, errors = sights[0].camera_to_world, []
    for earlier, image, sight in zip(images, images[1:], sights[1:], strict=False):
        step = odometry.rgbd_odometry_multi_scale(
            *(image, earlier, open3d.core.Tensor(sight.camera.matrix)),
            depth_scale=1.0,
            depth_max=REACH,
            method=odometry.Method.PointToPlane,
        )
        pose = pose @ step.transformation.numpy()
        errors.append(np.linalg.norm((pose - sight.camera_to_world)[:3, 3]))
    return float(np.sqrt(np.mean(np.square(errors))))


def main(data: Path, weights: str = "") -> None:
    shots, random = list(sequence(data / "tum_desk")), np.random.default_rng(0)
    sensors = [four_times_coarser(shot.sight.depth, NOISE, random) for shot in shots]
    camera, stream = shots[0].sight.camera, Stream(Settings(weights=weights))
    rig = Calibration(camera, camera.resized((160, 120)), np.eye(4))
    methods = {
        "full-size depth": lambda shot, _: shot.sight.depth,
        "raw": lambda _, sensor: resize_nearest(sensor, camera.size),
        "plain filter": lambda _, sensor: plain_filter(sensor, camera.size),
        "ours": lambda shot, x: stream.process(shot.color, x, rig, stamp=shot.seconds).depth,
    }
    scorer = Scorer([shot.sight for shot in shots])
    for name, method in methods.items():
        pairs = zip(shots, sensors, strict=True)
        sights = [shot.sight._replace(depth=method(shot, sensor)) for shot, sensor in pairs]
        figures = {"trajectory error, cm": 100 * trajectory_error(sights), **scorer(sights)[0]}
        print(f"{name:16}", *(f"{key} {x:<7.4g}" for key, x in figures.items()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
