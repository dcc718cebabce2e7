"""Follow the offset between depth and colour over a camera's frames, and decide what to correct."""

import math
from collections import deque
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.calibration.edges import EdgePoints
from spfnet_ros.calibration.evidence import Evidence, pooled
from spfnet_ros.calibration.fit import (
    Fit,
    find_delay,
    fit_rotation,
    helps_near_and_far,
    shows_motion,
)
from spfnet_ros.calibration.projection import corrected, grain_of, project
from spfnet_ros.calibration.samples import Guess, Sample, Shot
from spfnet_ros.calibration.settling import rms
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.geometry.correction import CENTRE, Correction, across_view, displacements
from spfnet_ros.sensor.motion import Step

TOLERATED_OFFSET = 2.0  # sensor pixels. With more, the user should fix the calibration itself.

_OUTLINES = 400  # for each look at a frame
_POOLED_LOOKS = 6
_ROLLS = np.radians([0, -0.75, 0.75, -1.5, 1.5]).tolist()  # the fit climbs the rest of the way
_LARGEST_TURN, _LARGEST_GRAINS = math.radians(2.5), 2.5  # whichever is more can be corrected

# Work is counted in frames, not by the clock, so that a bag gives the same result on any machine.
_FIRST_LOOKS = 3  # at consecutive frames
_FRAMES_PER_LOOK = 10
_LONGEST_PAUSE = 0.7  # seconds between looks, for a slow camera
_LOOKS_PER_FIT = 3  # of the pool, once it has given an answer
_FOLLOWED_FRAMES = 30  # all looked at, after one that had an offset of its own
_MISFITS = 3  # looks in the pool that must fail before colour is given up
_REFUTING_ODDS, _REFUTATIONS = 3.0, 2  # log odds against the correction, at so many looks in a row
_BLURRED_BY_MOTION = 0.3  # grains of deviation, from which a rotation may as well be a delay

# A correction must exceed both a size in grains, and a number of its own standard deviations.
_TO_START, _TO_UPDATE, _TO_FOLLOW = (0.45, 5.5), (0.2, 2.0), (0.5, 5.5)


class State(str, Enum):
    UNKNOWN = "cannot tell"
    MEASURED = "measured"
    NO_FIT = "colour fits nowhere"


class Alignment(NamedTuple):
    """What is known of the calibration. The offset is the last that could be measured."""

    state: State = State.UNKNOWN
    offset: tuple[float, float] = (0.0, 0.0)  # sensor pixels right and down, from depth to colour
    roll: float = 0.0  # degrees, clockwise in the image
    error: float = 0.0  # sensor pixels: the RMS of both over the image

    def fault(self) -> str:
        """Say what the user should fix. The text is empty if there is nothing."""
        if self.state is State.NO_FIT:
            return (
                "The colour image's edges fit the depth nowhere, so colour is not used as a guide. "
                "The calibration may be far off, or the colour topic may be another camera's"
            )
        if self.error > TOLERATED_OFFSET:
            return f"The depth lies {self.error:.1f} sensor pixels from the colour image"
        return ""


class Tracker:
    """Learns from the frames of one calibration.

    The steady correction comes from a pool of looks, less what a delay explains. What a single
    frame shows beyond that is corrected in that frame alone.
    """

    def __init__(self) -> None:
        self._follows_a_gap = True
        self._restart()

    def _restart(self) -> None:
        self.alignment = Alignment()
        self._pool: deque[Evidence] = deque(maxlen=_POOLED_LOOKS)
        self._recent_fits: deque[Fit] = deque(maxlen=_POOLED_LOOKS)  # of single frames
        # Rotation vectors: round which the pool was gathered, its best fit, and the one in use.
        self._centre = self._estimate = self._steady = np.zeros(3)
        self._focus = np.array(CENTRE)  # where the outlines lie, in x/z and y/z
        self._looks = self._frames_since_look = self._frames_to_follow = self._refutations = 0
        self._look_stamp: float | None = None

    def correction_for(
        self, shot: Shot, has_color: bool, step: Step | None, stamp: float | None
    ) -> Correction:
        """Learn from the frame if that is due. `step` is None after a gap; `stamp` is seconds."""
        # Key frames can only be taken as still. So can a first frame, until the next one comes.
        if step and not step.motion.is_still and self._follows_a_gap and self._looks == 1:
            self._restart()
        has_known_speed = step.motion.is_found if step else self._follows_a_gap
        self._follows_a_gap = step is None

        rotation = self._steady
        if has_color:
            is_due = self._is_due(stamp)
            if is_due or self._frames_to_follow:
                sample = shot.sampled(_OUTLINES, [step] if step else [])
                rotation = self._look_at(sample, stamp, learns=is_due and has_known_speed)
        grain = grain_of(shot.calibration)
        uses_color = self.alignment.state is not State.NO_FIT
        if np.abs(rotation).max() > max(_LARGEST_TURN, _LARGEST_GRAINS * grain):
            return Correction(uses_color=False)
        return Correction(tuple(rotation.tolist()), grain / 2, uses_color, self._focus)

    def _is_due(self, stamp: float | None) -> bool:
        self._frames_since_look += 1
        pause = 0 if stamp is None or self._look_stamp is None else abs(stamp - self._look_stamp)
        is_late = self._frames_since_look >= _FRAMES_PER_LOOK or pause >= _LONGEST_PAUSE
        return is_late or self._looks < _FIRST_LOOKS

    def _look_at(self, sample: Sample, stamp: float | None, learns: bool) -> Array:
        """Return the rotation for this frame."""
        evidence = _look(sample, self._centre)
        own = _fit(evidence, self._centre, sample.calibration)
        if learns and not shows_motion(evidence) and self._is_refuted(evidence):
            self._restart()
        elif learns:
            self._looks, self._frames_since_look, self._look_stamp = self._looks + 1, 0, stamp
            self._pool.append(evidence)
            self._recent_fits.append(own)
            if self.alignment.state is not State.MEASURED or self._looks % _LOOKS_PER_FIT == 0:
                own = self._fit_pool(sample) or own
        return self._follow(own, sample.calibration)

    def _is_refuted(self, evidence: Evidence) -> bool:
        """Outlines of one direction cannot give a rotation, but they can show that one is wrong."""
        without, with_it = (
            evidence.moved(rotation - self._centre).log_odds().sum()
            for rotation in (np.zeros(3), self._estimate)
        )
        is_against = without > max(with_it, 0) + _REFUTING_ODDS
        self._refutations = self._refutations + 1 if is_against else 0
        return self._refutations >= _REFUTATIONS

    def _fit_pool(self, sample: Sample) -> Fit | None:
        """Update the steady correction. Return the frame's own fit, if it was made again."""
        calibration, own, pool = sample.calibration, None, pooled(self._pool)
        if delay := find_delay(pool, self._estimate - self._centre):
            change, covariance = delay
            if np.diag(covariance)[:2].max() > (_BLURRED_BY_MOTION * grain_of(calibration)) ** 2:
                self._judge_color(calibration)
                return None
            pool = pool.moved(change)
        fit = _fit(pool, self._centre, calibration, _ROLLS)
        if delay:
            fit = fit._replace(covariance=delay[1])
        elif fit.is_promising and _grains(fit.change - self._centre, calibration) > 1:
            # Far from its edge, a search line meets the wrong part of a curve. So look again.
            evidence = _look(sample, fit.change)
            if (closer := _fit(evidence, fit.change, calibration)).is_sure:
                self._centre, fit, own = fit.change, closer, closer
                self._pool.clear()
                self._pool.append(evidence)

        if fit.is_sure:
            self._estimate = fit.change
            self._steady = _next_steady(self._steady, fit, calibration)
            self._refocus(sample.edges, calibration)
            self.alignment = _describe(fit.change, calibration)
        else:
            self._judge_color(calibration, fit)
        return own

    def _judge_color(self, calibration: Calibration, *pool_fits: Fit) -> None:
        """When no rotation is sure, tell whether the colour fits anywhere."""
        misfits = sum(_is_misfit(each, calibration) for each in self._recent_fits)
        hopes = *pool_fits, *list(self._recent_fits)[-_MISFITS:]
        is_hopeless = misfits >= _MISFITS and not any(each.is_promising for each in hopes)
        self.alignment = self.alignment._replace(
            state=State.NO_FIT if is_hopeless else State.UNKNOWN
        )

    def _refocus(self, edges: EdgePoints, calibration: Calibration) -> None:
        """One shift cannot suit the whole image, so it is chosen for where the outlines are."""
        places = project(edges, np.asarray(calibration.depth_to_color)).places
        color = calibration.color
        places = places[(2 * np.abs(places) * (color.fx, color.fy) < color.size).all(1)]
        if len(places):
            old, new = (displacements(self._steady, each).mean(0) for each in (self._focus, places))
            if math.dist(old, new) > _TO_UPDATE[0] * grain_of(calibration):
                self._focus = places

    def _follow(self, own: Fit, calibration: Calibration) -> Array:
        """A moving camera whose two images are not taken together has a new offset every frame."""
        self._frames_to_follow = max(0, self._frames_to_follow - 1)
        if not (own.is_sure and _differs(own, self._estimate, _TO_FOLLOW, calibration)):
            return self._steady
        self._frames_to_follow = _FOLLOWED_FRAMES
        return _next_steady(self._steady, own, calibration)


def _look(sample: Sample, rotation: Array) -> Evidence:
    return sample.evidence(
        Guess(corrected(np.asarray(sample.calibration.depth_to_color), rotation))
    )


def _fit(
    evidence: Evidence, centre: Array, calibration: Calibration, rolls: Sequence[float] = (0,)
) -> Fit:
    """Fit evidence that was gathered round `centre`. Such small rotations simply add."""
    fit = fit_rotation(evidence, rolls)
    fit = fit._replace(change=centre + fit.change)
    if not (fit.is_promising and _grains(fit.change, calibration) > _TO_START[0]):
        return fit
    # The node acts unasked, so a fit that would move the output must clear a higher bar.
    helps = helps_near_and_far(evidence, -centre, _as_applied(fit, calibration) - centre)
    return fit._replace(is_doubtful=not (helps and fit.is_ample))


def _is_misfit(fit: Fit, calibration: Calibration) -> bool:
    """Even a weak fit is no accident if it lies just where the calibration says."""
    return fit.is_misfit and not (fit.support > 0 and _grains(fit.change, calibration) < 1)


def _next_steady(steady: Array, fit: Fit, calibration: Calibration) -> Array:
    """Keep `steady` unless the fit clearly asks for another rotation, or for none."""
    none = np.zeros(3)
    if not _differs(fit, none, _TO_UPDATE if steady.any() else _TO_START, calibration):
        return none
    if steady.any() and not _differs(fit, steady, _TO_UPDATE, calibration):
        return steady
    return _as_applied(fit, calibration)


def _as_applied(fit: Fit, calibration: Calibration) -> Array:
    """Leave out a doubtful roll. It is the least certain part, and the dearest to correct."""
    roll, variance = fit.change[2], fit.covariance[2, 2]
    size, deviations = _TO_START
    if abs(roll) > deviations * math.sqrt(variance) and _grains((0, 0, roll), calibration) > size:
        return fit.change
    return np.asarray(fit.change - fit.covariance[2] / variance * roll)  # the best fit without it


def _differs(fit: Fit, other: Array, least: tuple[float, float], calibration: Calibration) -> bool:
    size, deviations = least
    return (
        _grains(fit.change - other, calibration) > size and fit.deviations_from(other) > deviations
    )


def _grains(rotation: Array | tuple[float, ...], calibration: Calibration) -> float:
    return rms(displacements(rotation, across_view(calibration.color))) / grain_of(calibration)


def _describe(rotation: Array, calibration: Calibration) -> Alignment:
    sensor = calibration.depth
    at_centre, moves = (
        displacements(rotation, places) * (sensor.fx, sensor.fy)
        for places in (CENTRE, across_view(calibration.color))
    )
    right, down = at_centre[0].tolist()
    return Alignment(State.MEASURED, (right, down), math.degrees(rotation[2]), rms(moves))
