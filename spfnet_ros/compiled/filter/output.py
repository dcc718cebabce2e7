"""Equals `stages.filter.output.filter_estimate`."""

from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_bands, with_overlap
from spfnet_ros.compiled.filter import rules
from spfnet_ros.compiled.filter.rules import ACCEPTED, AGREES, CONTRADICTS, KEPT, reading_of
from spfnet_ros.compiled.filter.survival import DOUBTED, RESTORED, mark_lost
from spfnet_ros.compiled.jit import Bytes, Floats, Floats1, Ints, Mask, Places, kernel
from spfnet_ros.compiled.scalars import NAN, at, exp, is_known, row_and_column
from spfnet_ros.compiled.view.tracing import sample
from spfnet_ros.compiled.windows import window_max, window_min
from spfnet_ros.settings import Settings
from spfnet_ros.stages.filter import output
from spfnet_ros.stages.filter.output import Filtered
from spfnet_ros.stages.filter.reach import Reach
from spfnet_ros.stages.filter.rules import SENSOR_CONFIDENCE, VOTERS, Estimate, confidence_to_move
from spfnet_ros.stages.filter.surfaces import INSIDE, LINE, OBSERVED, THIN
from spfnet_ros.stages.kernels.windows import Scale
from spfnet_ros.stages.view import Registered


def filter_estimate(
    estimate: Estimate, sensor: Registered, color: Tensor, scale: Scale, settings: Settings
) -> Filtered:
    if not settings.filter:
        return output.filter_estimate(estimate, sensor, color, scale, settings)
    frame = _Frame(estimate, sensor, scale, settings)
    shape = sensor.depth.shape
    # Each step reads what the one before wrote in other bands.
    in_bands(frame.carry_surfaces, *shape)
    in_bands(frame.apply_rules, *shape)
    for mark in (DOUBTED, RESTORED):
        in_bands(frame.mark_lost, *shape, mark)
    overruled = sum(in_bands(frame.publish, *shape))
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
        self._sensor, self._source = sensor, _array(sensor.sightlines.source)
        self._scale, self._reach, self._settings = scale, Reach.at(scale), settings
        self._least_confidence, self._filled_share = output.confidence_limits(settings)

        def planes(dtype: type, *names: str) -> dict[str, Any]:
            return {name: np.empty(self._source.shape, dtype) for name in names}

        self._surfaces = planes(np.float32, "anchor", "slack") | planes(np.uint8, "kind")
        self._kind = self._surfaces["kind"]
        self._results = planes(np.float32, "log_depth") | planes(np.uint8, "verdict")
        self._open: dict[int, Array] = {}  # by a band's first row: the pixels that are not plain
        self.published = planes(np.float32, "depth", "confidence")
        self.published |= planes(np.bool_, "too_near", "too_far", "filled")

    def carry_surfaces(self, first: int, end: int) -> None:
        _, gain, offset = self._sensor.sightlines
        anchor, slack, _, kind = (_array(plane).ravel() for plane in self._sensor.surfaces)
        rules.carry_surfaces(
            first,
            end,
            source=self._source,
            gain=_array(gain),
            offset=0.0 if offset is None else offset.item(),
            sensor_anchor=anchor,
            sensor_slack=slack,
            sensor_kind=kind,
            **self._surfaces,
        )

    def apply_rules(self, first: int, end: int) -> None:
        shared: dict[str, Any] = {
            "answer": self._answer,
            "confidence": self._confidence,
            "interpolated": self._interpolated,
            "is_covered": self._covered(first, end),
            "min_confidence": self._least_confidence,
            **self._surfaces,
            **self._results,
        }
        leeway = _array(self._sensor.surfaces.leeway).ravel()
        is_open = np.empty_like(self._kind[first:end])
        rules.refine(
            first, end, source=self._source, sensor_leeway=leeway, is_open=is_open, **shared
        )
        self._open[first] = np.flatnonzero(is_open.view(bool)) + first * is_open.shape[1]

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
            confidence_to_move=confidence_to_move(self._least_confidence, self._scale),
            **shared,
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
            sensor_depth=_array(self._sensor.depth),
            source=self._source,
            readings=_array(self._sensor.readings).ravel(),
            min_range=self._settings.min_range,
            max_range=self._settings.max_range,
            filled_share=self._filled_share,
            **self._results,
            **self.published,
        )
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
        y, x = row_and_column(pixel, anchor)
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
    sensor_depth: Floats,
    source: Ints,
    readings: Floats1,
    min_range: float,
    max_range: float,
    filled_share: float,
    depth: Floats,
    confidence: Floats,
    too_near: Mask,
    too_far: Mask,
    filled: Mask,
) -> None:
    raw = np.empty(depth.shape[1], np.float32)
    for y in range(first, end):
        for x in range(len(raw)):
            raw[x] = sample(readings, source[y, x], NAN)
        for x in range(len(raw)):
            own, metres = verdict[y, x], exp(log_depth[y, x])
            metres = metres if own & (KEPT | DOUBTED) else NAN
            is_near = (raw[x] < min_range) | (metres < min_range)
            is_kept = ~is_near & (metres <= max_range)
            is_measured, sureness = is_known(sensor_depth[y, x]), answer_confidence[y, x]
            sureness = sureness if own & ACCEPTED else SENSOR_CONFIDENCE
            sureness *= 1.0 if is_measured else filled_share
            depth[y, x] = metres if is_kept else NAN
            confidence[y, x] = sureness if is_kept else 0.0
            too_near[y, x] = is_near
            too_far[y, x] = ((raw[x] > max_range) | (metres > max_range)) & ~is_near & ~is_kept
            filled[y, x] = is_kept & ~is_measured
