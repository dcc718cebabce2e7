"""Depth in the colour view with no network and no filter: what a user has without the node."""

from functools import lru_cache

import numpy as np
import torch

from spfnet_ros.arrays import Depth
from spfnet_ros.camera.calibration import Calibration, Camera
from spfnet_ros.camera.registration import Registration, scale_between


def register_plainly(depth: Depth, calibration: Calibration, view: Camera) -> Depth:
    """Each pixel of the pinhole `view` takes the nearest reading that it sees."""
    readings = torch.from_numpy(depth)
    return _registration(calibration, view).trace(readings).depth(readings).numpy()


def at_own_resolution(calibration: Calibration, view: Camera) -> Camera:
    """`view` with pixels as large as the depth camera's, if those are the larger."""
    ratios = np.maximum(scale_between(calibration.depth, view), 1)
    width, height = np.maximum(np.rint(view.size / ratios), 1).astype(int).tolist()
    return view.resized((width, height))


@lru_cache(maxsize=4)
def _registration(calibration: Calibration, view: Camera) -> Registration:
    transform = np.asarray(calibration.depth_to_color)
    return Registration(calibration.depth, view, transform, torch.device("cpu"))
