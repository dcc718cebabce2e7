"""Fit the transform and the stamp offset to a recording's frames, and keep what they cannot show."""

import math
from enum import Enum
from typing import NamedTuple

import numpy as np

from spfnet_ros.alignment.evidence import Evidence, gather, pooled
from spfnet_ros.alignment.fit import Fit, fit_rotation, refine
from spfnet_ros.alignment.projection import grain_of, project
from spfnet_ros.arrays import Array
from spfnet_ros.calibration.samples import Sample
from spfnet_ros.calibration.search import Guess, find_starts
from spfnet_ros.geometry.transforms import change_between

# The seven unknowns are a rotation vector in radians, a translation in metres and a delay in seconds.
_BEFOREHAND = np.array([0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.3])  # deviations, with no evidence
_LEAST_SURE = np.array([*np.radians([1, 1, 0.5]), 0.005, 0.005, 0.005, 0.01])  # or it is left alone
_LEAST_RANGE = 0.1  # of inverse depth among the outlines, in 1/m: from 2 m to 2.5 m
_FIXED = 1e-9
_ROUNDS = 3
_FEWEST_GROUPS, _ENOUGH_GROUPS = 3, 12  # of outlines: to fit at all, and to search widely
_CLOSE = 1.5  # grains: a calibration this near to its own fit needs no wider search
_SEARCH_PENALTY = 5.0  # log odds that a wide search gains on unrelated images by luck
_NEGLIGIBLE, _CLEAR = 0.35, 4.5  # grains and standard deviations: a change must exceed both
_LEAST_DELAY = 0.003  # seconds


class Finding(str, Enum):
    RIGHT = "right"
    CORRECTED = "corrected"
    INVERTED = "inverted"
    FEW_OUTLINES = "too few outlines"
    BLANK_COLOR = "blank colour"
    AMBIGUOUS = "ambiguous"
    NO_FIT = "no fit"

    @property
    def is_measured(self) -> bool:
        return self in (Finding.RIGHT, Finding.CORRECTED, Finding.INVERTED)


class Solution(NamedTuple):
    finding: Finding
    given: Array  # 4x4
    depth_to_color: Array  # 4x4; the given one unless it was found wrong
    deviations: Array  # of the seven unknowns; NaN for those that were left alone
    delay: float = 0.0  # seconds by which the colour stamps are late; 0 unless that is clear
    offset: tuple[float, float] = (math.nan, math.nan)  # mean colour pixels, from depth to colour
    error: float = math.nan  # sensor pixels: the RMS offset under the given transform
    error_after: float = math.nan  # the median that single frames still show under the new one


def solve(samples: list[Sample]) -> Solution:
    """All samples must share one transform."""
    given = Guess(np.asarray(samples[0].calibration.depth_to_color), 0)
    grain = grain_of(samples[0].calibration)
    found, fit = _settle(samples, given, _BEFOREHAND)
    if doubt := _lack_of_evidence(fit):
        return Solution(doubt, given.depth_to_color, given.depth_to_color, np.full(7, np.nan))

    origin, least_support = given, 0.0
    is_close = fit.is_supported and _rms(_offsets(samples, given, found)) < _CLOSE * grain
    if not is_close and fit.groups >= _ENOUGH_GROUPS:
        found, fit, origin, least_support = _search_widely(samples, given, found, fit)
    found, fit, is_shown = _leave_alone(samples, origin, found, fit)
    check = fit_rotation(pooled([_evidence(sample, found) for sample in samples]))
    if not check._replace(support=check.support - least_support).is_sure:
        doubt = Finding.NO_FIT if fit.groups >= _ENOUGH_GROUPS else Finding.FEW_OUTLINES
        doubt = Finding.AMBIGUOUS if check.is_supported and not check.is_sure else doubt
        return Solution(doubt, given.depth_to_color, given.depth_to_color, np.full(7, np.nan))

    deviations = np.where(is_shown, np.sqrt(np.diag(fit.covariance)), np.nan)
    is_late = abs(found.delay) > max(_CLEAR * deviations[6], _LEAST_DELAY)
    offsets = _offsets(samples, given, found)
    answer = found if _differ(samples, origin, found, fit) else found._replace(depth_to_color=origin[0])
    finding = Finding.RIGHT if answer.depth_to_color is given[0] else Finding.CORRECTED
    color, sensor = samples[0].calibration.color, samples[0].calibration.depth
    right, down = (offsets.mean(0) * (color.fx, color.fy)).tolist()
    return Solution(
        finding=finding if origin is given else Finding.INVERTED,
        given=given.depth_to_color,
        depth_to_color=answer.depth_to_color,
        deviations=deviations,
        delay=found.delay if is_late else 0.0,
        offset=(right, down),
        error=_rms(offsets) * sensor.fx,
        error_after=_remaining_offset(samples, answer) * sensor.fx,
    )


def _lack_of_evidence(fit: Fit) -> Finding | None:
    if fit.groups < _FEWEST_GROUPS:
        return Finding.FEW_OUTLINES
    return Finding.BLANK_COLOR if fit.contrast < 0.1 else None


def _search_widely(
    samples: list[Sample], given: Guess, nearby: Guess, nearby_fit: Fit
) -> tuple[Guess, Fit, Guess, float]:
    """Return the best guess, its fit, the transform that it corrects, and the support it owes to luck."""
    grain = grain_of(samples[0].calibration)
    inverse = Guess(np.linalg.inv(given.depth_to_color), 0)
    if _rms(_offsets(samples, given, inverse)) > _CLOSE * grain:
        found, fit = _settle(samples, inverse, _BEFOREHAND)
        is_as_good = fit.is_supported and fit.support > 0.8 * nearby_fit.support
        if is_as_good and _rms(_offsets(samples, inverse, found)) < _CLOSE * grain:
            return found, fit, inverse, 0.0
    trials = (_settle(samples, start, _BEFOREHAND) for start in find_starts(samples, given))
    found, fit = max(trials, key=lambda trial: trial[1].support)
    if nearby_fit.is_supported and fit.support < nearby_fit.support + _SEARCH_PENALTY:
        return nearby, nearby_fit, given, 0.0  # on stripes, far offsets fit just as well
    return found, fit, given, _SEARCH_PENALTY


def _leave_alone(
    samples: list[Sample], origin: Guess, found: Guess, fit: Fit
) -> tuple[Guess, Fit, Array]:
    """Put the unknowns that the frames do not show back to `origin`, and fit the rest again.

    At one distance a translation looks like a rotation, and so does a delay at one speed. The
    rotation then stands for them, because it is the last to be given up.
    """
    is_shown, limits = np.ones(7, bool), _LEAST_SURE.copy()
    nearness = np.concatenate([1 / sample.edges.points[:, 2] for sample in samples])
    if np.ptp(np.nanpercentile(nearness, [5, 95])) < _LEAST_RANGE:
        limits[3:6] = 0  # only perspective would be left to tell, and a lens's errors mimic that
    for part in (slice(6, 7), slice(3, 6), slice(0, 3)):
        is_vague = np.zeros(7, bool)
        is_vague[part] = (np.sqrt(np.diag(fit.covariance)) > limits)[part]
        if is_vague.any():
            is_shown &= ~is_vague
            excess = _change(origin, found)[is_vague]
            block = fit.covariance[np.ix_(is_vague, is_vague)]
            back = -fit.covariance[:, is_vague] @ np.linalg.solve(block, excess)
            found, fit = _settle(samples, found.changed(back), np.where(is_shown, _BEFOREHAND, _FIXED))
    return origin.changed(_change(origin, found) * is_shown), fit, is_shown


def _settle(samples: list[Sample], guess: Guess, deviations: Array) -> tuple[Guess, Fit]:
    """Fit, and look at the colour again from where the outlines then lie."""
    for _ in range(_ROUNDS):
        fit = refine(pooled([_evidence(s, guess) for s in samples]), np.zeros(7), deviations)
        guess = guess.changed(fit.change)
    return guess, fit


def _evidence(sample: Sample, guess: Guess) -> Evidence:
    rig = sample.calibration
    return gather(sample.color, rig.color, *sample.outlines(*guess), grain_of(rig))


def _change(start: Guess, end: Guess) -> Array:
    return np.append(change_between(start[0], end[0]), end.delay - start.delay)


def _differ(samples: list[Sample], origin: Guess, found: Guess, fit: Fit) -> bool:
    """Whether the two transforms differ by enough to be worth a change, and beyond doubt."""
    apart = fit._replace(change=_change(origin, found)[:6], covariance=fit.covariance[:6, :6])
    least = _NEGLIGIBLE * grain_of(samples[0].calibration)
    return _rms(_offsets(samples, origin, found)) > least and apart.deviations_from(np.zeros(6)) > _CLEAR


def _offsets(samples: list[Sample], start: Guess, end: Guess) -> Array:
    """Return Nx2: how far each outline moves in x/z and y/z, from one transform to the other."""
    moves = np.concatenate(
        [project(s.edges, end[0]).places - project(s.edges, start[0]).places for s in samples]
    )
    return np.asarray(moves[np.isfinite(moves).all(1)])


def _remaining_offset(samples: list[Sample], guess: Guess) -> float:
    fits = [fit_rotation(_evidence(sample, guess)) for sample in samples]
    angles = [math.hypot(*fit.change[:2]) for fit in fits if fit.is_sure]
    return float(np.median(angles)) if angles else math.nan


def _rms(vectors: Array) -> float:
    return math.sqrt(np.square(vectors).sum() / max(len(vectors), 1))
