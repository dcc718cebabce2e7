"""Whether a fitted transform helps, judged frame by frame and on frames that it has not seen."""

import math
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.calibration.fit import fit_rotation
from spfnet_ros.calibration.samples import Guess, Sample, evidence_of
from spfnet_ros.calibration.settling import difference, offsets_between, rms, settle

_LEAST_SHOWN = 1.0  # groups of outlines that have colour edges near them


class HeldOut(NamedTuple):
    """Each half of the recording is judged under the fit to the other half."""

    support: float  # the lower half's log odds that the outlines lie on colour edges
    gain: float  # the lower half's gain in those over the given transform
    surprise: Array  # for each unknown: the gap between the two fits, in its expected deviations


def hold_out(samples: list[Sample], given: Guess, best: Guess, free: Array) -> HeldOut | None:
    """`free` is as `settle` takes it. Return None unless two frames have something to show."""
    samples = [sample for sample in samples if _shows_outlines(sample, best)]
    if len(samples) < 2:
        return None
    # Not every other frame: neighbours show the same view, and share its errors.
    halves = samples[: len(samples) // 2], samples[len(samples) // 2 :]
    trials = [settle(half, best, free) for half in halves]
    fits = [trial.guess for trial in trials]
    supports, gains = [], []
    for unseen, fit in zip(reversed(halves), fits, strict=True):
        supports.append(_support(unseen, fit))
        gains.append(supports[-1] - _support(unseen, given._replace(delay=fit.delay)))
    # A half that shows only far things may be off in translation, and yet refute nothing.
    expected = np.sqrt(sum(np.diag(trial.fit.covariance) for trial in trials))
    return HeldOut(min(supports), min(gains), np.abs(difference(*fits)) / expected)


def typical_offsets(samples: list[Sample], given: Guess, found: Guess) -> tuple[float, float]:
    """How far the median frame's own best fit lies from each of the two, in x/z and y/z.

    Both are NaN if no frame can tell by itself.
    """
    rows = []
    for sample in samples:
        if (fit := fit_rotation(sample.evidence(found))).is_sure:
            own = found.changed(np.append(fit.change[:2], 0))  # one frame hardly shows roll
            rows.append([rms(offsets_between([sample], each, own)) for each in (given, found)])
    before, after = np.median(rows, axis=0).tolist() if rows else (math.nan, math.nan)
    return before, after


def _shows_outlines(sample: Sample, guess: Guess) -> bool:
    """A bare wall or a dark image can neither confirm a fit nor refute it."""
    evidence = sample.evidence(guess)
    return bool(evidence.weights() @ evidence.shares.sum(1) >= _LEAST_SHOWN)


def _support(samples: list[Sample], guess: Guess) -> float:
    return float(evidence_of(samples, guess).log_odds().sum())
