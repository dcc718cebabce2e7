"""Fit the transform and the stamp offset to a recording, and keep what it cannot show."""

import math
from enum import Enum
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.calibration.checks import HeldOut, hold_out, typical_offsets
from spfnet_ros.calibration.fit import Fit, fit_rotation, helps_near_and_far
from spfnet_ros.calibration.projection import grain_of
from spfnet_ros.calibration.samples import Guess, Sample, evidence_of
from spfnet_ros.calibration.search import find_starts
from spfnet_ros.calibration.settling import Trial, difference, offsets_between, rms, settle

# The seven unknowns are a rotation vector, a translation and a delay: radians, metres, seconds.
_TURN, _SHIFT, _DELAY = slice(0, 3), slice(3, 6), slice(6, 7)
_NO_SHIFT = np.repeat([True, False, True], [3, 3, 1])  # which of them are free
_BEFOREHAND = np.array([0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.3])  # deviations, with no evidence
_LEAST_SURE = np.array([*np.radians([1, 1, 0.5]), 0.005, 0.005, 0.005, 0.01])  # or it is left alone
_LEAST_RANGE = 0.1  # of inverse depth among the outlines, in 1/m: from 2 m to 2.5 m
_NUDGES = np.radians(np.concatenate([np.diag([0.5, 0.5, 0.8]), -np.diag([0.5, 0.5, 0.8])]))
_FIXED = 1e-9
_SEARCHES = 2
_AMPLE_SUPPORT = 40.0  # log odds
_FEWEST_GROUPS, _ENOUGH_GROUPS = 3, 12  # of outlines: to fit at all, and to search widely
_CLOSE = 1.5  # grains: a calibration this near to its own fit needs no wider search
_INVERSE_SHARE = 0.15  # of a fit's distance from the given transform: this near is its inverse
_SEARCH_LUCK = 5.0  # log odds that a wide search gains on unrelated images by luck
_HEAD_START = 1.0  # log odds by which a far fit must beat the near one
_PRICE_OF_SHIFT = 14.0  # log odds that a doubtful translation must gain: ln(100) for each axis
_LEAST_CONTRAST = 0.1
_NEGLIGIBLE, _CLEAR = 0.35, 4.5  # grains and standard deviations: a change must exceed both
_LEAST_GAIN = 1.0  # log odds that a correction must win on each half that it was not fitted to
_WORTHWHILE = 0.9  # share of a typical frame's offset that a correction may leave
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
    # The same of the median frame's own offset, under the given and under the new transform.
    error_before: float = math.nan
    error_after: float = math.nan
    is_confirmed: bool = False  # the correction helps on frames that it was not fitted to
    is_thin: bool = False  # so few outlines match that another answer may fit as well
    is_lopsided: bool = False  # the correction suits near outlines or far ones, and harms the rest

    @property
    def is_recommended(self) -> bool:
        """Whether the user should take the new transform. If not, it is only an estimate."""
        is_firm = self.is_confirmed and not self.is_lopsided
        return self.finding is Finding.INVERTED or (self.finding is Finding.CORRECTED and is_firm)


def solve(samples: list[Sample]) -> Solution:
    """All samples must share one transform."""
    given = Guess(np.asarray(samples[0].calibration.depth_to_color), 0)
    nearby = settle(samples, given, _BEFOREHAND)
    if nearby.fit.groups < _FEWEST_GROUPS:
        return _unchanged(given, Finding.FEW_OUTLINES)
    if nearby.fit.contrast < _LEAST_CONTRAST:
        return _unchanged(given, Finding.BLANK_COLOR)

    origin, trials = given, [nearby]
    has_enough = nearby.fit.groups >= _ENOUGH_GROUPS
    if has_enough and not (nearby.fit.is_ample and _confirms(samples, given, nearby)):
        inverse = Guess(np.linalg.inv(given.depth_to_color), 0)
        mirrored = settle(samples, inverse, _BEFOREHAND)
        is_as_good = mirrored.fit.support > nearby.fit.support - _SEARCH_LUCK
        if (
            is_as_good
            and not _confirms(samples, given, mirrored)
            and _confirms(samples, inverse, mirrored)
        ):
            origin, trials = inverse, [mirrored]
        else:
            trials = _search_widely(samples, given, nearby)
            # The transform that was inverted need not have been exact itself.
            gaps = [
                rms(offsets_between(samples, start, trials[0].guess)) for start in (inverse, given)
            ]
            if gaps[0] < _INVERSE_SHARE * gaps[1]:
                origin, trials = inverse, _search_widely(samples, inverse, mirrored)
    best, is_shown = _leave_alone(samples, origin, trials)

    check = fit_rotation(evidence_of(samples, best.guess))
    unseen = hold_out(samples, given, best.guess, np.where(is_shown, _BEFOREHAND, _FIXED))
    luck = 0 if _confirms(samples, nearby.guess, best) else _SEARCH_LUCK
    is_supported = check._replace(support=check.support - luck).is_supported
    # In clutter each outline has many edges near it, so a true fit is weak. But chance neither
    # carries over to other frames, nor lands just where the calibration says.
    is_no_accident = _is_close(samples, given, best) or (unseen is not None and unseen.support > 0)
    is_supported |= check.is_promising and is_no_accident
    if is_supported and check.is_alone:
        return _describe(samples, given, origin, best, is_shown, unseen)
    if check.is_supported and not check.is_alone:
        return _unchanged(given, Finding.AMBIGUOUS)
    if not has_enough:
        return _unchanged(given, Finding.FEW_OUTLINES)
    is_weak = nearby.fit.is_promising or check.is_promising
    return _unchanged(given, Finding.AMBIGUOUS if is_weak else Finding.NO_FIT)


def _unchanged(given: Guess, finding: Finding) -> Solution:
    return Solution(finding, given.depth_to_color, given.depth_to_color, np.full(7, np.nan))


def _describe(
    samples: list[Sample],
    given: Guess,
    origin: Guess,
    best: Trial,
    is_shown: Array,
    unseen: HeldOut | None,
) -> Solution:
    """`origin` is what `best` corrects: the given transform, or its inverse."""
    found, fit = best
    before, after = typical_offsets(samples, given, found)
    is_confirmed = unseen is not None and unseen.gain > _LEAST_GAIN
    is_confirmed &= not after > _WORTHWHILE * before
    # What is neither confirmed nor refuted stays an estimate, unless it is too small to matter.
    is_refuted = unseen is not None and not is_confirmed
    is_refuted &= _is_close(samples, given, best) or bool(unseen and unseen.gain < -_LEAST_GAIN)
    finding, answer = Finding.CORRECTED, found
    if is_refuted or not _differ(samples, origin, found, fit):
        finding, answer = Finding.RIGHT, found._replace(depth_to_color=origin.depth_to_color)
        after = before if origin is given else after
    deviations = np.maximum(np.sqrt(np.diag(fit.covariance)), unseen.deviations if unseen else 0)
    deviations[~is_shown] = np.nan
    is_late = abs(found.delay) > max(_CLEAR * deviations[6], _LEAST_DELAY)
    offsets = offsets_between(samples, given, found)
    color, sensor = samples[0].calibration.color, samples[0].calibration.depth
    right, down = (offsets.mean(0) * (color.fx, color.fy)).tolist()
    evidence = evidence_of(samples, answer)
    back = np.append(difference(answer, given)[:6], 0)
    return Solution(
        finding=finding if origin is given else Finding.INVERTED,
        given=given.depth_to_color,
        depth_to_color=answer.depth_to_color,
        deviations=deviations,
        delay=found.delay if is_late else 0.0,
        offset=(right, down),
        error=rms(offsets) * sensor.fx,
        error_before=before * sensor.fx,
        error_after=after * sensor.fx,
        is_confirmed=is_confirmed,
        is_thin=fit.support < _AMPLE_SUPPORT,
        is_lopsided=not helps_near_and_far(evidence, back, np.zeros(7)),
    )


def _confirms(samples: list[Sample], start: Guess, trial: Trial) -> bool:
    """Whether the trial is a good fit that lies close to `start`."""
    return trial.fit.is_supported and _is_close(samples, start, trial)


def _is_close(samples: list[Sample], start: Guess, trial: Trial) -> bool:
    reach = _CLOSE * grain_of(samples[0].calibration)
    return rms(offsets_between(samples, start, trial.guess)) < reach


def _search_widely(samples: list[Sample], given: Guess, nearby: Trial) -> list[Trial]:
    """Return the best fit, followed by those that are nearly as good."""
    turn = fit_rotation(evidence_of(samples, given)).change
    trials = [nearby, settle(samples, given.changed(np.pad(turn, (0, 4))), _BEFOREHAND)]
    centre = given
    for _ in range(_SEARCHES):  # a partial fit is a better place to search from
        trials += [settle(samples, start, _BEFOREHAND) for start in find_starts(samples, centre)]
        # On stripes, far offsets fit just as well as the near one, which then keeps its place.
        trials.sort(key=lambda trial: -trial.fit.support - (trial is nearby) * _HEAD_START)
        centre, fit = trials[0]
        if not fit.is_promising or fit.support > _AMPLE_SUPPORT:
            break
    return [trial for trial in trials if trial.fit.support > fit.support - _SEARCH_LUCK]


def _leave_alone(samples: list[Sample], origin: Guess, trials: list[Trial]) -> tuple[Trial, Array]:
    """Put the unknowns that the frames do not show back to `origin`, and fit the rest again.

    At one distance a translation looks like a rotation, and so does a delay at one speed. The
    rotation then stands for them, because it is the last to be given up.
    """
    best, is_shown, limits = trials[0], np.ones(7, bool), _LEAST_SURE.copy()
    nearness = np.concatenate([1 / sample.edges.points[:, 2] for sample in samples])
    if np.ptp(np.nanpercentile(nearness, [5, 95])) < _LEAST_RANGE:
        limits[_SHIFT] = 0  # only perspective would be left to tell, and a lens's errors mimic that

    # On thin evidence, a free translation finds some way to fit. It must earn its place.
    doubt = np.zeros((7, 7))
    if best.fit.is_promising and best.fit.support < _AMPLE_SUPPORT:
        turned = _best_turn(samples, origin, trials)
        if turned.fit.support > best.fit.support - _PRICE_OF_SHIFT:
            best, is_shown = _held(samples, origin, turned, _NO_SHIFT), _NO_SHIFT.copy()
        else:
            # Fits that disagree, yet are about as good, show a doubt that none of them knows of.
            gaps = np.array([difference(best.guess, trial.guess)[:6] for trial in trials])
            doubt[:6, :6] = gaps.T @ gaps / len(gaps)

    for part in (_DELAY, _SHIFT, _TURN):
        is_clear = np.sqrt(np.diag(best.fit.covariance))[part] <= limits[part]
        if not is_clear.all():
            is_shown[part] &= is_clear
            best = _held(samples, origin, best, is_shown)
    guess = origin.changed(difference(origin, best.guess) * is_shown)
    return Trial(guess, best.fit._replace(covariance=best.fit.covariance + doubt)), is_shown


def _best_turn(samples: list[Sample], origin: Guess, trials: list[Trial]) -> Trial:
    """Fit with no translation from each trial, and then from round the best of those."""
    deviations = np.where(_NO_SHIFT, _BEFOREHAND, _FIXED)
    turns = [_held(samples, origin, trial, _NO_SHIFT) for trial in trials]
    centre = max(turns, key=lambda trial: trial.fit.support).guess
    turns += [
        settle(samples, centre.changed(np.pad(nudge, (0, 4))), deviations) for nudge in _NUDGES
    ]
    return max(turns, key=lambda trial: trial.fit.support)


def _held(samples: list[Sample], origin: Guess, trial: Trial, is_free: Array) -> Trial:
    """Fit again with the other unknowns at `origin`'s. The free ones first make up for them."""
    covariance, is_held = trial.fit.covariance, ~is_free
    excess = difference(origin, trial.guess) * is_held
    is_moved = np.abs(excess) > _FIXED * 100  # the rest were held before
    block = covariance[np.ix_(is_moved, is_moved)]
    back = -covariance[:, is_moved] @ np.linalg.solve(block, excess[is_moved])
    start = trial.guess.changed(np.where(is_free, back, -excess))
    return settle(samples, start, np.where(is_free, _BEFOREHAND, _FIXED))


def _differ(samples: list[Sample], origin: Guess, found: Guess, fit: Fit) -> bool:
    """Whether the two transforms differ by enough to be worth a change, and beyond doubt."""
    apart = fit._replace(change=difference(origin, found)[:6], covariance=fit.covariance[:6, :6])
    least = _NEGLIGIBLE * grain_of(samples[0].calibration)
    return (
        rms(offsets_between(samples, origin, found)) > least
        and apart.deviations_from(np.zeros(6)) > _CLEAR
    )
