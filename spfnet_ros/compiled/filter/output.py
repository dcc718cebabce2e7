"""Equals `stages.filter.output.filter_estimate`."""

from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_strips, with_overlap
from spfnet_ros.compiled.filter import rules
from spfnet_ros.compiled.filter.rules import ACCEPTED, AGREES, CONTRADICTS, KEPT, reading_of
from spfnet_ros.compiled.filter.surfaces import (
    TOO_FAR,
    TOO_NEAR,
    carry_surfaces,
    planes_with_margin,
    with_marks,
)
from spfnet_ros.compiled.filter.survival import DOUBTED, RESTORED, mark_lost
from spfnet_ros.compiled.jit import (
    Bytes,
    FloatRows,
    Floats,
    Mask,
    Pair,
    Places,
    kernel,
    row_of,
    with_whole_rows,
)
from spfnet_ros.compiled.scalars import NAN, at, exp, is_known, row_and_column
from spfnet_ros.compiled.windows import window_max, window_min
from spfnet_ros.settings import Settings
from spfnet_ros.stages.filter import output
from spfnet_ros.stages.filter.output import Filtered
from spfnet_ros.stages.filter.reach import Reach
from spfnet_ros.stages.filter.rules import (
    SENSOR_CONFIDENCE,
    VOTERS,
    Estimate,
    confidence_in_noise,
    confidence_to_move,
)
from spfnet_ros.stages.filter.surfaces import INSIDE, LINE, OBSERVED, THIN
from spfnet_ros.stages.footprint import Footprint
from spfnet_ros.stages.kernels.windows import Scale
from spfnet_ros.stages.view import Registered

_UNKNOWN: dict[str, np.generic] = {
    "depth": np.float32(NAN),
    "confidence": np.float32(0),
    **dict.fromkeys(("too_near", "too_far", "filled"), np.False_),
}


def filter_estimate(
    estimate: Estimate, sensor: Registered, color: Tensor, scale: Scale, settings: Settings
) -> Filtered:
    if not settings.filter:
        return output.filter_estimate(estimate, sensor, color, scale, settings)
    frame = _Frame(estimate, sensor, scale, settings)
    shape = sensor.depth.shape
    # Each step reads what the one before wrote in other strips.
    in_strips(frame.refine, *shape)
    in_strips(frame.look_around, *shape)
    for mark in (DOUBTED, RESTORED):
        in_strips(frame.mark_lost, *shape, mark)
    overruled = sum(in_strips(frame.publish, *shape))
    planes = {name: torch.from_numpy(plane) for name, plane in frame.published.items()}
    filtered = Filtered(**planes, overruled=torch.tensor(overruled))
    return output.completed(filtered, color) if settings.complete else filtered


class _Frame:
    """The HxW planes of one frame. Each method is a step, for the rows from `first` to `end`."""

    def __init__(
        self, estimate: Estimate, sensor: Registered, scale: Scale, settings: Settings
    ) -> None:
        self._answer, self._confidence, self._interpolated = map(_array, estimate[:3])
        self._has_contrast = _array(estimate.has_contrast).view(np.uint8)
        self._presence = None if estimate.presence is None else _array(estimate.presence)
        self._sensor = sensor
        self._scale, self._reach, self._settings = scale, Reach.at(scale), settings
        self._least_confidence, self._filled_share = output.confidence_limits(settings)

        shape = self._answer.shape
        self._sensor_planes = {
            f"sensor_{name}": _array(plane).ravel()
            for name, plane in sensor.surfaces._asdict().items()
        }
        kind, readings = self._sensor_planes["sensor_kind"], _array(sensor.readings).ravel()
        self._sensor_planes["sensor_kind"] = with_marks(kind, readings, settings)
        self._surfaces = planes_with_margin(shape, self._reach.outline[0])
        self._kind = self._surfaces["kind"][:, : shape[1]]
        self._results: dict[str, Array] = {
            "log_depth": np.empty(shape, np.float32),
            "verdict": np.empty(shape, np.uint8),
        }
        # By a strip's first row: what a thing covers, and the pixels that are not plain.
        self._is_covered: dict[int, Array] = {}
        self._open: dict[int, Array] = {}
        self.published = _outputs(sensor.footprint)

    def _for_the_rules(self, first: int) -> dict[str, Any]:
        return {
            "answer": self._answer,
            "confidence": self._confidence,
            "interpolated": self._interpolated,
            "is_covered": self._is_covered[first],
            "min_confidence": self._least_confidence,
            **self._surfaces,
            **self._results,
        }

    def refine(self, first: int, end: int) -> None:
        source, gain, offset = self._sensor.sightlines
        leeway = np.empty_like(self._answer[first:end])
        carry_surfaces(
            first,
            end,
            source=_rows(source),
            gain=_rows(gain),
            offset=0.0 if offset is None else offset.item(),
            leeway=leeway,
            **self._sensor_planes,
            **self._surfaces,
        )
        self._is_covered[first] = self._covered(first, end)
        is_open = np.empty(leeway.shape, np.uint8)
        rules.refine(first, end, leeway=leeway, is_open=is_open, **self._for_the_rules(first))
        self._open[first] = np.flatnonzero(is_open.view(bool)) + first * len(is_open[0])

    def look_around(self, first: int, end: int) -> None:
        reach = self._reach
        wide, own = with_overlap(first, end, reach.growth[1] + reach.twice[1])
        is_in_reach = window_max(self._kind[wide] & OBSERVED, reach.growth)
        rules.look_around(
            first,
            self._open[first],
            has_contrast=self._has_contrast,
            is_deep_inside=window_min(self._kind[wide] & INSIDE, reach.pixel)[own],
            is_in_reach=is_in_reach[own],
            is_enclosed=window_min(is_in_reach, reach.twice)[own],
            probes=np.array(reach.probes(), np.int32),
            has_presence=self._presence is not None,
            confidence_in_noise=confidence_in_noise(self._least_confidence),
            confidence_to_move=confidence_to_move(self._least_confidence, self._scale),
            **self._for_the_rules(first),
        )

    def mark_lost(self, first: int, end: int, mark: int) -> None:
        planes = self._surfaces | self._results
        mark_lost(self._open[first], search=self._reach.search, mark=mark, **planes)

    def publish(self, first: int, end: int) -> int:
        """Return how many pixels were overruled."""
        flank_x, flank_y = flank = self._reach.flank
        wide, own = with_overlap(first, end, 3 * flank_y)
        line = middle = self._kind[wide] & LINE
        if flank != (0, 0):
            middle = window_min(line, flank)
            middle |= line & ~window_max(middle, (2 * flank_x, 2 * flank_y))
        anchor, slack = self._surfaces["anchor"], self._surfaces["slack"]
        overruled = _restore(
            first,
            self._open[first],
            middle[own],
            self._interpolated,
            anchor,
            slack,
            **self._results,
        )
        _within_range(
            first,
            end,
            answer_confidence=self._confidence,
            sensor_depth=_rows(self._sensor.depth),
            kind=self._surfaces["kind"],
            corner=self._sensor.footprint.corner,
            min_range=self._settings.min_range,
            max_range=self._settings.max_range,
            filled_share=self._filled_share,
            **self._results,
            **self.published,
        )
        rows, columns = self._sensor.footprint.slices
        for name, plane in self.published.items():
            strip = plane[rows][first:end]
            strip[:, : columns.start] = strip[:, columns.stop :] = _UNKNOWN[name]
        return overruled

    def _covered(self, first: int, end: int) -> Array:
        """A uint8 mask of those rows: where the network says that a measured thing is."""
        if self._presence is None:
            return self._kind[first:end] & OBSERVED
        wide, own = with_overlap(first, end, VOTERS // 2)
        votes, border = (self._presence[wide] > 0).view(np.uint8), cv2.BORDER_REPLICATE
        counts = cv2.boxFilter(votes, -1, (VOTERS, VOTERS), normalize=False, borderType=border)
        is_thin = self._kind[first:end] & THIN > 0
        return (counts[own] > VOTERS**2 // 2) | (votes[own] & is_thin)


def _outputs(footprint: Footprint) -> dict[str, Array]:
    """The planes of `Filtered`: unknown above and below the footprint, and empty in its rows."""
    rows, _ = footprint.slices
    planes = {}
    for name, unknown in _UNKNOWN.items():
        planes[name] = plane = np.empty(footprint.whole[::-1], unknown.dtype)
        plane[: rows.start] = plane[rows.stop :] = unknown
    return planes


def _rows(plane: Tensor) -> Array:
    return with_whole_rows(plane.numpy())


def _array(plane: Tensor) -> Array:
    return np.ascontiguousarray(plane.numpy())


@kernel
def _restore(
    first: int,
    pixels: Places,
    middle_of_line: Bytes,
    interpolated: Floats,
    anchor: Floats,
    slack: Floats,
    log_depth: Floats,
    verdict: Bytes,
) -> int:
    overruled = 0
    for pixel in pixels:
        y, x = row_and_column(pixel, verdict)
        own = verdict[y, x]
        is_restored = ((own & RESTORED) > 0) | (at(middle_of_line, y - first, x) > 0)
        is_overruled = is_restored & ((own & AGREES) == 0)
        overruled += is_overruled | ((own & CONTRADICTS) > 0)
        if is_overruled:
            log_depth[y, x] = reading_of(interpolated[y, x], anchor[y, x], slack[y, x])
            verdict[y, x] = KEPT
        elif is_restored:
            verdict[y, x] = own | KEPT
    return overruled


@kernel
def _within_range(
    first: int,
    end: int,
    log_depth: Floats,
    answer_confidence: Floats,
    verdict: Bytes,
    sensor_depth: FloatRows,
    kind: Bytes,
    corner: Pair,
    min_range: float,
    max_range: float,
    filled_share: float,
    depth: Floats,
    confidence: Floats,
    too_near: Mask,
    too_far: Mask,
    filled: Mask,
) -> None:
    """The last five planes are the whole output, in which the others start at `corner`."""
    left, top = corner
    for y in range(first, end):
        readings, row = row_of(sensor_depth, y), top + y
        depths, confidences = depth[row, left:], confidence[row, left:]
        near, far, is_filled = too_near[row, left:], too_far[row, left:], filled[row, left:]
        for x in range(verdict.shape[1]):
            own, marks, metres = verdict[y, x], kind[y, x], exp(log_depth[y, x])
            metres = metres if own & (KEPT | DOUBTED) else NAN
            is_near = ((marks & TOO_NEAR) > 0) | (metres < min_range)
            is_kept = ~is_near & (metres <= max_range)
            is_measured, sureness = is_known(readings[x]), answer_confidence[y, x]
            sureness = sureness if own & ACCEPTED else SENSOR_CONFIDENCE
            sureness *= 1.0 if is_measured else filled_share
            depths[x] = metres if is_kept else NAN
            confidences[x] = sureness if is_kept else 0.0
            near[x] = is_near
            far[x] = (((marks & TOO_FAR) > 0) | (metres > max_range)) & ~is_near & ~is_kept
            is_filled[x] = is_kept & ~is_measured
