"""One frame, start to end: rectify, register, run the network, filter."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from spfnet_ros.arrays import Array, Color, Depth, Size, size_of, to_metres
from spfnet_ros.camera.calibration import Calibration, Camera
from spfnet_ros.errors import CalibrationError, InputError, NetworkError
from spfnet_ros.network.device import choose_device
from spfnet_ros.network.inputs import prepare
from spfnet_ros.network.weights import DEFAULT_WEIGHTS, load_weights
from spfnet_ros.settings import Settings
from spfnet_ros.trust.filter import Estimate, Verdict, judge
from spfnet_ros.view import View
from spfnet_ros.windows import Scale


@dataclass(frozen=True, eq=False)
class Result:
    depth: Depth  # HxW float32 metres along the colour camera's axis, NaN where unknown
    confidence: Array  # HxW float32 from 0 to 1; 0 where depth is unknown
    color: Color  # HxWx3 uint8 RGB, rectified
    camera: Camera | None  # the pinhole of all three; None when no calibration was given
    overruled: int  # pixels where the network contradicted the sensor, and was replaced or masked


class Pipeline:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.device = choose_device(self.settings.device)
        self.weights_path = Path(self.settings.weights or DEFAULT_WEIGHTS).expanduser()
        network, self.provenance = load_weights(self.weights_path)
        self._network = network.to(self.device.device)
        self._view: View | None = None

    @torch.inference_mode()
    def process(self, color: Color, depth: Array, calibration: Calibration | None = None) -> Result:
        """Enhance `depth` (uint16 millimetres or float metres) with `color` (HxWx3 uint8 RGB).

        Without a calibration the two images must show the same view, at any two sizes.
        """
        color, metres = _checked_color(color), to_metres(np.asarray(depth))
        view = self._view_for(calibration, size_of(color), size_of(metres))
        color = view.rectifier.rectify(color)
        sensor, surfaces = view.register(torch.from_numpy(metres).to(self.device.device))

        estimate = self._estimate(color, sensor, view.scale)
        if self.settings.filter:
            verdict = judge(estimate, surfaces, view.scale, self.settings.min_confidence)
            known = verdict.depth >= self.settings.min_range
            known &= verdict.depth <= self.settings.max_range
        else:
            verdict = Verdict(estimate.log_depth.exp(), estimate.confidence, torch.tensor(0))
            known = sensor.isfinite().any()
        return Result(
            depth=verdict.depth.where(known, math.nan).cpu().numpy(),
            confidence=verdict.confidence.where(known, 0.0).cpu().numpy(),
            color=color,
            camera=view.rectifier.camera if calibration else None,
            overruled=int(verdict.overruled),
        )

    def explain_emptiness(self, depth: Depth) -> str:
        """Why `process` gave nothing for `depth`, in metres."""
        known, limits = depth[np.isfinite(depth)], self.settings
        if not known.size:
            return "the depth is unknown everywhere"
        if not ((known >= limits.min_range) & (known <= limits.max_range)).any():
            return (
                f"the depth reads {known.min():g} to {known.max():g} m, all outside min_range and "
                "max_range. If it is in another unit, give --depth-unit"
            )
        return "no surface of the depth lies in the colour view: check the calibration"

    def _estimate(self, color: Color, sensor: Tensor, scale: Scale) -> Estimate:
        planes = prepare(torch.from_numpy(color).to(sensor.device), sensor, scale)
        prediction = self._network(planes)
        height, width = sensor.shape
        padded = (prediction.log_depth, prediction.confidence(), planes.smooth)
        estimate = Estimate(*(plane[0, 0, :height, :width] for plane in padded))
        if not (estimate.log_depth.sum() + estimate.confidence.sum()).isfinite():
            raise NetworkError("the network gave values that are not finite")
        return estimate

    def _view_for(self, calibration: Calibration | None, color: Size, depth: Size) -> View:
        if calibration is None:
            # Any pinhole will do for images of one view: only its sizes matter.
            unit = Camera(1, 1, fx=1, fy=1, cx=0, cy=0)
            calibration = Calibration(unit.resized(color), unit.resized(depth), np.eye(4))
        _check_size("colour", color, calibration.color)
        _check_size("depth", depth, calibration.depth)
        if self.settings.is_rectified("color"):
            calibration = replace(calibration, color=calibration.color.pinhole())
        if self.settings.is_rectified("depth"):
            calibration = replace(calibration, depth=calibration.depth.pinhole())
        if self.settings.registered is True:
            calibration = replace(calibration, depth_to_color=np.eye(4))
        if self._view is None or self._view.calibration != calibration:
            self._view = View(calibration, self.settings, self.device.device)
        return self._view


def _checked_color(color: Color) -> Color:
    color = np.asarray(color)
    if color.dtype != np.uint8 or color.ndim != 3 or color.shape[2] != 3 or color.size == 0:
        raise InputError(f"colour must be HxWx3 uint8 RGB, not {color.dtype} of {color.shape}")
    return np.ascontiguousarray(color)


def _check_size(stream: str, size: Size, camera: Camera) -> None:
    if size != camera.size:
        raise CalibrationError(
            f"the {stream} image is {size[0]}x{size[1]}, but its CameraInfo describes "
            f"{camera.width}x{camera.height}: the calibration must be for the mode in use"
        )
