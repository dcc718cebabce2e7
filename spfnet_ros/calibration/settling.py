"""Climb from a guess to the nearest fit, and measure how far two guesses lie apart."""

import math
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.calibration.evidence import Evidence
from spfnet_ros.calibration.fit import Fit, refine
from spfnet_ros.calibration.projection import project
from spfnet_ros.calibration.samples import UNKNOWNS, Guess, Sample, evidence_of
from spfnet_ros.geometry.transforms import change_between

_ROUNDS = 3
_MOST_EMPHASIS = 3.0


class Trial(NamedTuple):
    guess: Guess
    fit: Fit


def settle(samples: list[Sample], guess: Guess, deviations: Array) -> Trial:
    """Fit, and look at the colour again from where the outlines then lie."""
    for _ in range(_ROUNDS):
        fit = refine(_balanced(evidence_of(samples, guess)), np.zeros(UNKNOWNS), deviations)
        guess = guess.changed(fit.change)
    return Trial(guess, fit)


def _balanced(evidence: Evidence) -> Evidence:
    """Give near and far outlines an equal say.

    Only the two together tell translation from rotation. Left to its numbers, one near thing
    with a long outline would drag the whole background off.
    """
    if not len(evidence.groups):
        return evidence
    is_near = evidence.is_near().astype(int)
    totals = np.bincount(is_near, evidence.weights(), minlength=2)
    emphasis = np.minimum(totals.mean() / (totals + 1e-9), _MOST_EMPHASIS)
    return evidence._replace(emphasis=emphasis[is_near])


def difference(start: Guess, end: Guess) -> Array:
    return np.append(change_between(start[0], end[0]), np.subtract(end[1:], start[1:]))


def offsets_between(samples: list[Sample], start: Guess, end: Guess) -> Array:
    """Return Nx2: how far each outline moves in x/z and y/z, from one guess to the other."""

    def places(guess: Guess) -> Array:
        ideal = np.concatenate([project(s.edges, guess.depth_to_color).places for s in samples])
        return math.exp(guess.zoom) * ideal

    moves = places(end) - places(start)
    return np.asarray(moves[np.isfinite(moves).all(1)])


def rms(vectors: Array) -> float:
    return math.sqrt(np.square(vectors).sum() / max(len(vectors), 1))
