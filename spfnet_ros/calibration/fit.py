"""Find the correction that puts most outlines on a colour edge, and say how sure it is."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.calibration.evidence import SPREAD, STEP, Evidence

# Sensors draw near things fat or thin. That is fitted too, or it would pass for an offset
# wherever more outlines face one way than the other.
# A ToF sensor draws things fatter the nearer they are, because they outshine their background.
_GROWTH = 0.5, 0.3  # its deviation among sensors: in grains, and in grains for each 1/m
_LEAST_SCATTER = 0.3  # grains by which a group errs as a whole: a pixel's rounding alone is 0.29
_NARROWING = (2.2, 1.6, 1.2, 1, 1)  # times `SPREAD`, for each round of the fit
_WIDE_TURN = math.radians(2)  # deviation of the rotation before any evidence
_USUAL_DELAY = 0.03  # seconds: the same of the delay
_DIRECTIONS = 24
_MANY_GROUPS, _SOME_CONTRAST = 20, 0.2
_RIVAL_DISTANCE = 2.5  # grains from the best offset, beyond which another is a rival

# In natural logarithms of the odds against chance.
_PROMISING_SUPPORT, _LEAST_SUPPORT, _LEAST_LEAD = 4.0, 6.0, 3.0
_CHANCE_PER_GROUP, _LEAST_SUPPORT_PER_GROUP, _AMPLE_PER_GROUP = 0.12, 0.2, 0.3


class Fit(NamedTuple):
    change: Array  # P unknowns, in the order of `Evidence.sensitivity`
    covariance: Array  # PxP
    support: float  # log odds that the outlines lie on the colour edges, and not there by chance
    groups: float  # how many independent outlines there were
    contrast: float  # from 0 where the colour is blank, to 1 where it has edges near all of them
    lead: float = math.inf  # by which `support` exceeds that of any other offset
    is_doubtful: bool = False  # for a reason that only the caller knows

    @property
    def is_promising(self) -> bool:
        """Unrelated images seldom reach this, and a closer look may confirm it."""
        return self.support >= _PROMISING_SUPPORT and not self._is_like_chance

    @property
    def is_misfit(self) -> bool:
        """Both images have plenty of edges, and they do not meet."""
        has_edges = self.groups >= _MANY_GROUPS and self.contrast > _SOME_CONTRAST
        return has_edges and self._is_like_chance

    @property
    def is_supported(self) -> bool:
        return self.support >= _LEAST_SUPPORT + _LEAST_SUPPORT_PER_GROUP * self.groups

    @property
    def is_ample(self) -> bool:
        return self.support >= _LEAST_SUPPORT + _AMPLE_PER_GROUP * self.groups

    @property
    def is_alone(self) -> bool:
        """False on stripes, or with outlines of one direction, where other offsets fit as well."""
        return self.lead >= _LEAST_LEAD

    @property
    def is_sure(self) -> bool:
        return self.is_supported and self.is_alone and not self.is_doubtful

    @property
    def _is_like_chance(self) -> bool:
        return self.support < _CHANCE_PER_GROUP * self.groups

    def deviations_from(self, other: Array) -> float:
        """The Mahalanobis distance."""
        gap = self.change - other
        return math.sqrt(gap @ np.linalg.solve(self.covariance, gap))

    def deviations_of(self, chosen: Array) -> float:
        """The same from zero, for some of the unknowns, whatever the others are."""
        change, covariance = self.change[chosen], self.covariance[np.ix_(chosen, chosen)]
        return math.sqrt(change @ np.linalg.solve(covariance, change))


def fit_rotation(evidence: Evidence, rolls: Sequence[float] = (0,)) -> Fit:
    """Search all offsets within the evidence's reach, at each of `rolls` radians, and refine."""
    evidence = evidence._replace(sensitivity=evidence.sensitivity[:, :3])
    if not len(evidence.groups):
        return Fit(np.zeros(3), _WIDE_TURN**2 * np.eye(3), support=0, groups=0, contrast=0, lead=0)
    start, lead = _search(evidence, rolls)
    return refine(evidence, start, np.full(3, _WIDE_TURN))._replace(lead=lead)


def shows_motion(evidence: Evidence) -> bool:
    """Whether the outlines move so fast that a usual delay would displace them."""
    return bool(np.abs(evidence.sensitivity[:, 6]).max(initial=0) * _USUAL_DELAY > _LEAST_SCATTER)


def find_delay(evidence: Evidence, usual: Array) -> tuple[Array, Array] | None:
    """Fit a delay beside the rotation, or return None if the camera stood nearly still.

    Return the change of the unknowns that makes up for the delay alone, and the rotation's
    covariance. That is large if the camera kept one speed, for then either may explain the offset.
    `usual` is the likeliest rotation.
    """
    if not shows_motion(evidence):
        return None
    joint = evidence._replace(sensitivity=evidence.sensitivity[:, [0, 1, 2, 6]])
    delayed = (np.append(usual, delay) for delay in _USUAL_DELAY * np.arange(-2, 2.1, 0.25))
    starts = (
        max(delayed, key=lambda start: joint.moved(start).log_odds().sum()),
        np.append(_search(evidence, (0,))[0], 0),
    )
    deviations = np.append(np.full(3, _WIDE_TURN), _USUAL_DELAY)
    best = max((refine(joint, start, deviations) for start in starts), key=lambda fit: fit.support)
    return np.pad(best.change[3:], (6, 0)), best.covariance[:3, :3]


def refine(evidence: Evidence, start: Array, deviations: Array) -> Fit:
    """Climb from `start` by reweighted least squares.

    `deviations` say how far from 0 each unknown may be, before any evidence.
    """
    scales = np.append(deviations, _GROWTH)
    # In units of `scales`, every unknown has a prior of 1, and the equations are well conditioned.
    design = (
        np.column_stack([evidence.sensitivity, np.ones(len(evidence.groups)), evidence.nearness])
        * scales
    )
    unknowns, weights = np.append(start, (0, 0)) / scales, evidence.weights()
    for widening in _NARROWING:
        misses = evidence.distances - (design @ unknowns).astype(np.float32)[:, None]
        parts, odds = evidence.odds(misses, widening * SPREAD)
        trust = weights * np.einsum("nk->n", parts) / odds
        pull = weights * np.einsum("nk,nk->n", parts, misses) / odds
        information = (design.T * trust) @ design / _LEAST_SCATTER**2 + np.eye(len(scales))
        unknowns += np.linalg.solve(information, design.T @ pull / _LEAST_SCATTER**2 - unknowns)

    group = np.unique(evidence.groups, return_inverse=True)[1]
    group_trust = np.bincount(group, trust) + 1e-9
    scatter = math.sqrt((np.bincount(group, pull) ** 2 / group_trust).sum() / (trust.sum() + 1e-9))
    covariance = np.linalg.inv(information) * max(1, scatter / _LEAST_SCATTER) ** 2
    return Fit(
        change=(unknowns * scales)[:-2],
        covariance=(covariance * np.outer(scales, scales))[:-2, :-2],
        support=float(weights @ np.log(odds)),
        groups=float(weights.sum()),
        contrast=float(weights @ evidence.shares.sum(1) / (weights.sum() + 1e-9)),
    )


def helps_near_and_far(evidence: Evidence, old: Array, new: Array) -> bool:
    """Whether neither the near nor the far outlines fit worse under `new` than `old`.

    A true rotation shows at every distance. One near thing that the sensor draws lopsided does not.
    """
    gains = evidence.moved(new).log_odds() - evidence.moved(old).log_odds()
    gains = np.bincount(evidence.is_near(), gains, minlength=2)
    return bool(gains.min() >= 0)


def _search(evidence: Evidence, rolls: Sequence[float]) -> tuple[Array, float]:
    """Return the best rotation on a grid, and its lead over the best that is not near it.

    An outline feels only the part of an offset that crosses it. So outlines of one direction are
    summed into one curve, and an offset's support is the sum of one value from each curve.
    """
    count = round(evidence.reach / STEP)
    offsets = STEP * np.arange(-count, count + 1, dtype=np.float32)  # grains, at the image's centre
    pitch, yaw, roll = evidence.sensitivity.T[:3]
    gain = np.hypot(pitch, yaw)  # grains for a radian; it is least at the centre
    sector = np.rint(np.arctan2(yaw, pitch) * _DIRECTIONS / np.pi).astype(int)
    turns_back = sector % (2 * _DIRECTIONS) >= _DIRECTIONS
    members = (sector % _DIRECTIONS == np.arange(_DIRECTIONS)[:, None]) * evidence.weights()

    angles = np.arange(_DIRECTIONS)[:, None, None] * np.pi / _DIRECTIONS
    crossing = np.cos(angles) * offsets[:, None] + np.sin(angles) * offsets  # DxTxT
    index = np.rint(crossing / STEP).astype(int).clip(-count, count) + count
    index += len(offsets) * np.arange(_DIRECTIONS)[:, None, None]

    # Each outline's log odds are tabulated once, and read again for every roll.
    table = np.log(evidence.odds(evidence.distances - offsets[:, None, None])[1])  # TxN
    moves = offsets[:, None] * np.where(turns_back, -1, 1) * gain / gain.min()
    supports = []
    for angle in rolls:
        rows = np.rint((moves + angle * roll) / STEP).astype(int).clip(-count, count) + count
        # Not a matrix product, for which BLAS would wake threads that then hold the cores.
        curves = np.einsum("dn,tn->dt", members, np.take_along_axis(table, rows, axis=0))
        supports.append(curves.ravel()[index].sum(0))
    support = np.where(np.hypot(offsets[:, None], offsets) <= evidence.reach, supports, -np.inf)

    which, row, column = np.unravel_index(support.argmax(), support.shape)
    apart = np.hypot(offsets[:, None] - offsets[row], offsets - offsets[column])
    lead = support.max() - support[which][apart > _RIVAL_DISTANCE].max()
    turn = offsets[[row, column]] / gain.min()
    return np.append(turn, rolls[int(which)]), float(lead)
