"""Put the unknowns that a recording does not show back to what was given, and fit the rest again.

At one distance a translation looks like a rotation, and so does a delay at one speed. The rotation
then stands for them, because it is the last to be given up. A longer focal length looks like a step
forward, and neither may stand for the other: only near and far outlines together tell them apart.
"""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.calibration.samples import UNKNOWNS, Guess, Sample
from spfnet_ros.calibration.settling import Trial, difference, settle
from spfnet_ros.calibration.solution import Missing

DELAY, ZOOM = 6, 7  # among the unknowns
BEFOREHAND = np.array([0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.3, 0.1])  # deviations, with no evidence
AMPLE_SUPPORT = 40.0  # log odds
CLEAR = 4.5  # standard deviations

_TURN, _SHIFT, _FORWARD = slice(0, 3), slice(3, 6), 5
_NO_SHIFT = np.repeat([True, False, True, False], [3, 3, 1, 1])  # which of them are free
_LEAST_SURE = np.array([*np.radians([1, 1, 0.5]), 0.01, 0.01, 0.01, 0.01, 0.01])  # deviations
_BETTER_THAN_GIVEN = 0.005  # metres: the deviation at which a given translation is replaced
_LEAST_ZOOM, _ZOOM_DEVIATIONS = 0.005, 3.0  # a given lens is kept unless it is off by both
_LEAST_RANGE = 0.1  # of inverse depth among the outlines, in 1/m: from 2 m to 2.5 m
_NUDGES = np.radians(np.concatenate([np.diag([0.5, 0.5, 0.8]), -np.diag([0.5, 0.5, 0.8])]))
_FIXED = 1e-9
_PRICE_OF_SHIFT = 14.0  # log odds that a doubtful translation must gain: ln(100) for each axis


class Held(NamedTuple):
    trial: Trial
    is_shown: Array  # for each unknown: it was fitted, and not put back
    deviations: Array  # as if the lens were not known, for no given one is sure to be right


def freedom_of(is_free: Array) -> Array:
    """The deviations that `settle` takes."""
    return np.where(is_free, BEFOREHAND, _FIXED)


def are_enough(deviations: Array) -> bool:
    """Whether the transform and the lens are sure enough to use. NaN is what was left alone."""
    return not np.delete(deviations > _LEAST_SURE, DELAY).any()


def leave_alone(
    samples: list[Sample], origin: Guess, trials: list[Trial], missing: Missing
) -> Held:
    """`trials` are the best fit and those nearly as good. What is `missing` is never put back."""
    best, is_shown, limits = trials[0], np.ones(UNKNOWNS, bool), _LEAST_SURE.copy()
    nearness = np.concatenate([1 / sample.edges.points[:, 2] for sample in samples])
    # At one distance only perspective would be left to tell, and a lens's errors mimic that.
    has_range = np.ptp(np.nanpercentile(nearness, [5, 95])) >= _LEAST_RANGE
    limits[_SHIFT] = _BETTER_THAN_GIVEN * has_range
    if missing.transform:
        limits[:DELAY] = np.inf

    # On thin evidence, a free translation finds some way to fit. It must earn its place.
    doubt = np.zeros(UNKNOWNS)
    if best.fit.is_promising and best.fit.support < AMPLE_SUPPORT:
        turned = None if any(missing) else _best_turn(samples, origin, trials)
        if turned and turned.fit.support > best.fit.support - _PRICE_OF_SHIFT:
            best, is_shown = _held(samples, origin, turned, _NO_SHIFT), _NO_SHIFT.copy()
        else:
            # Fits that disagree, yet are about as good, show a doubt that none of them knows of.
            doubt = np.square([difference(best.guess, trial.guess) for trial in trials]).mean(0)
            doubt[DELAY] = 0

    for part in (slice(DELAY, ZOOM), _SHIFT, _TURN):
        if part is _SHIFT and not (missing.transform or missing.lens) and _is_scaled(origin, best):
            limits[_FORWARD] = np.inf  # put back, it would leave its error to the lens
        if not (is_clear := _deviations(best)[part] <= limits[part]).all():
            is_shown[part] &= is_clear
            best = _held(samples, origin, best, is_shown)
    deviations = np.sqrt(_deviations(best) ** 2 + doubt)
    is_off = abs(best.guess.zoom) > max(_LEAST_ZOOM, _ZOOM_DEVIATIONS * deviations[ZOOM])
    is_undecided = deviations[ZOOM] > _LEAST_SURE[ZOOM] and limits[_FORWARD] == np.inf
    if is_shown[ZOOM] and not (missing.lens or is_off or is_undecided):
        is_shown[ZOOM] = False
        best = _held(samples, origin, best, is_shown)
    guess = origin.changed(difference(origin, best.guess) * is_shown)
    fit = best.fit._replace(covariance=best.fit.covariance + np.diag(doubt))
    return Held(Trial(guess, fit), is_shown, deviations)


def _deviations(trial: Trial) -> Array:
    return np.sqrt(np.diag(trial.fit.covariance))


def _is_scaled(origin: Guess, trial: Trial) -> bool:
    """Whether the picture is clearly larger or smaller than `origin` says, from either cause."""
    apart = trial.fit._replace(change=difference(origin, trial.guess))
    return apart.deviations_of(np.array([_FORWARD, ZOOM])) > CLEAR


def _best_turn(samples: list[Sample], origin: Guess, trials: list[Trial]) -> Trial:
    """Fit with no translation from each trial, and then from round the best of those."""
    turns = [_held(samples, origin, trial, _NO_SHIFT) for trial in trials]
    centre = max(turns, key=lambda trial: trial.fit.support).guess
    turns += [settle(samples, centre.changed(nudge), freedom_of(_NO_SHIFT)) for nudge in _NUDGES]
    return max(turns, key=lambda trial: trial.fit.support)


def _held(samples: list[Sample], origin: Guess, trial: Trial, is_free: Array) -> Trial:
    """Fit again with the other unknowns at `origin`'s. The free ones first make up for them."""
    covariance, is_held = trial.fit.covariance, ~is_free
    excess = difference(origin, trial.guess) * is_held
    is_moved = np.abs(excess) > _FIXED * 100  # the rest were held before
    block = covariance[np.ix_(is_moved, is_moved)]
    back = -covariance[:, is_moved] @ np.linalg.solve(block, excess[is_moved])
    start = trial.guess.changed(np.where(is_free, back, -excess))
    return settle(samples, start, freedom_of(is_free))
