"""Fit the transform, the focal length and the stamp offset to a recording."""

import math

import numpy as np

from spfnet_ros.calibration.checks import HeldOut, hold_out, typical_offsets
from spfnet_ros.calibration.fit import Fit, fit_rotation, helps_near_and_far
from spfnet_ros.calibration.holding import (
    AMPLE_SUPPORT,
    BEFOREHAND,
    CLEAR,
    DELAY,
    Held,
    are_enough,
    freedom_of,
    leave_alone,
)
from spfnet_ros.calibration.matching import ANY_ZOOM, matched_starts
from spfnet_ros.calibration.projection import grain_of
from spfnet_ros.calibration.samples import UNKNOWNS, Guess, Sample, evidence_of
from spfnet_ros.calibration.search import find_starts
from spfnet_ros.calibration.settling import Trial, difference, offsets_between, rms, settle
from spfnet_ros.calibration.solution import Finding, Missing, Solution

_SEARCHES = 2
_FEWEST_GROUPS, _ENOUGH_GROUPS = 3, 12  # of outlines: to fit at all, and to search widely
_CLOSE = 1.5  # grains: a calibration this near to its own fit needs no wider search
_INVERSE_SHARE = 0.15  # of a fit's distance from the given transform: this near is its inverse
_SEARCH_LUCK = 5.0  # log odds that a wide search gains on unrelated images by luck
_HEAD_START = 1.0  # log odds by which a far fit must beat the near one
_LEAST_CONTRAST = 0.1
_NEGLIGIBLE = 0.35  # grains that a change must exceed
_LEAST_GAIN = 1.0  # log odds that a correction must win on each half that it was not fitted to
_WORTHWHILE = 0.9  # share of a typical frame's offset that a correction may leave
_LEAST_DELAY = 0.003  # seconds


def solve(samples: list[Sample], missing: Missing) -> Solution:
    """All samples must share one transform."""
    given = Guess(np.asarray(samples[0].calibration.depth_to_color), 0)
    nearby = settle(samples, given, BEFOREHAND)
    if nearby.fit.groups < _FEWEST_GROUPS:
        return _unchanged(given, Finding.FEW_OUTLINES)

    origin, trials = given, [nearby]
    has_enough = nearby.fit.groups >= _ENOUGH_GROUPS
    if has_enough and not (nearby.fit.is_ample and _confirms(samples, given, nearby)):
        inverse = Guess(np.linalg.inv(given.depth_to_color), 0)
        mirrored = settle(samples, inverse, BEFOREHAND)
        is_as_good = mirrored.fit.support > nearby.fit.support - _SEARCH_LUCK
        if (
            is_as_good
            and not _confirms(samples, given, mirrored)
            and _confirms(samples, inverse, mirrored)
        ):
            origin, trials = inverse, [mirrored]
        else:
            trials = _search_widely(samples, given, nearby, missing)
            # The transform that was inverted need not have been exact itself.
            gaps = [
                rms(offsets_between(samples, start, trials[0].guess)) for start in (inverse, given)
            ]
            if gaps[0] < _INVERSE_SHARE * gaps[1]:
                origin, trials = inverse, _search_widely(samples, inverse, mirrored, missing)
    if max(trial.fit.contrast for trial in (nearby, *trials)) < _LEAST_CONTRAST:
        return _unchanged(given, Finding.BLANK_COLOR)
    held = leave_alone(samples, origin, trials, missing)
    best = held.trial

    check = fit_rotation(evidence_of(samples, best.guess))
    unseen = hold_out(samples, given, best.guess, freedom_of(held.is_shown))
    luck = 0 if _confirms(samples, nearby.guess, best) else _SEARCH_LUCK
    earned = check._replace(support=check.support - luck)
    is_supported = earned.is_supported
    # In clutter each outline has many edges near it, so a true fit is weak. But chance neither
    # carries over to other frames, nor lands just where the calibration says.
    is_no_accident = _is_close(samples, given, best) or (unseen is not None and unseen.support > 0)
    is_supported |= check.is_promising and is_no_accident
    if is_supported and check.is_alone:
        return _describe(samples, given, origin, held, unseen, missing)
    if check.is_supported and not check.is_alone:
        return _unchanged(given, Finding.AMBIGUOUS)
    if not has_enough:
        return _unchanged(given, Finding.FEW_OUTLINES)
    # Luck averages out over many frames, so that even a little support then counts.
    is_weak = (
        nearby.fit.support > 2 * _SEARCH_LUCK / len(samples)
        or nearby.fit.is_promising
        or earned.is_promising
    )
    return _unchanged(given, Finding.AMBIGUOUS if is_weak else Finding.NO_FIT)


def _unchanged(given: Guess, finding: Finding) -> Solution:
    return Solution(finding, given.depth_to_color, given.depth_to_color, np.full(UNKNOWNS, np.nan))


def _describe(
    samples: list[Sample],
    given: Guess,
    origin: Guess,
    held: Held,
    unseen: HeldOut | None,
    missing: Missing,
) -> Solution:
    """`origin` is what `held` corrects: the given transform, or its inverse."""
    best, (found, fit) = held.trial, held.trial
    before, after = typical_offsets(samples, given, found)
    is_confirmed = unseen is not None and unseen.gain > _LEAST_GAIN
    is_confirmed &= not after > _WORTHWHILE * before
    # What is neither confirmed nor refuted stays an estimate, unless it is too small to matter.
    is_refuted = unseen is not None and not is_confirmed
    is_refuted &= _is_close(samples, given, best) or bool(unseen and unseen.gain < -_LEAST_GAIN)
    finding, answer = Finding.CORRECTED, found
    if any(missing):  # there is nothing to improve on, and nothing to go back to
        is_confirmed = unseen is not None and unseen.support > 0
    elif is_refuted or not _differ(samples, origin, found, fit):
        finding, answer = Finding.RIGHT, origin._replace(delay=found.delay)
        after = before if origin is given else after
    by_halves = np.sqrt(np.diag(fit.covariance)) * (unseen.surprise if unseen else 0)
    deviations = np.maximum(held.deviations, by_halves)
    deviations[~held.is_shown] = np.nan
    is_late = abs(found.delay) > max(CLEAR * deviations[DELAY], _LEAST_DELAY)
    offsets = offsets_between(samples, given, found)
    color, sensor = samples[0].calibration.color, samples[0].calibration.depth
    right, down = (offsets.mean(0) * (color.fx, color.fy)).tolist()
    evidence = evidence_of(samples, answer)
    back = difference(answer, given._replace(delay=answer.delay))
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
        is_thin=fit.support < AMPLE_SUPPORT,
        is_lopsided=not (any(missing) or helps_near_and_far(evidence, back, 0 * back)),
        is_vague=not are_enough(deviations),
        focal_factor=math.exp(answer.zoom),
        missing=missing,
    )


def _confirms(samples: list[Sample], start: Guess, trial: Trial) -> bool:
    """Whether the trial is a good fit that lies close to `start`."""
    return trial.fit.is_supported and _is_close(samples, start, trial)


def _is_close(samples: list[Sample], start: Guess, trial: Trial) -> bool:
    reach = _CLOSE * grain_of(samples[0].calibration)
    return rms(offsets_between(samples, start, trial.guess)) < reach


def _search_widely(
    samples: list[Sample], given: Guess, nearby: Trial, missing: Missing
) -> list[Trial]:
    """Return the best fit, followed by those that are nearly as good."""
    turn = fit_rotation(evidence_of(samples, given)).change
    trials = [nearby, settle(samples, given.changed(turn), BEFOREHAND)]
    centre, matched = given, matched_starts(samples, given, ANY_ZOOM if missing.lens else [0])
    for _ in range(_SEARCHES):  # a partial fit is a better place to search from
        starts, matched = find_starts(samples, centre, matched), []
        trials += [settle(samples, start, BEFOREHAND) for start in starts]
        # On stripes, far offsets fit just as well as the near one, which then keeps its place.
        trials.sort(key=lambda trial: -trial.fit.support - (trial is nearby) * _HEAD_START)
        centre, fit = trials[0]
        if not fit.is_promising or fit.support > AMPLE_SUPPORT:
            break
    return [trial for trial in trials if trial.fit.support > fit.support - _SEARCH_LUCK]


def _differ(samples: list[Sample], origin: Guess, found: Guess, fit: Fit) -> bool:
    """Whether the two guesses differ by enough to be worth a change, and beyond doubt."""
    apart = fit._replace(change=difference(origin._replace(delay=found.delay), found))
    least = _NEGLIGIBLE * grain_of(samples[0].calibration)
    return (
        rms(offsets_between(samples, origin, found)) > least
        and apart.deviations_of(np.arange(UNKNOWNS) != DELAY) > CLEAR
    )
