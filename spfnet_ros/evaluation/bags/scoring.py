"""Score the model and the baselines on frames from all along a recording."""

import math
from bisect import bisect_right
from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from spfnet_ros.arrays import Array, Depth
from spfnet_ros.bags.calibration import calibrate_recording
from spfnet_ros.bags.pairs import NO_IMAGE
from spfnet_ros.bags.poses import Trajectory
from spfnet_ros.bags.recording import Recording
from spfnet_ros.bags.refusals import Refusals
from spfnet_ros.bags.sources import OUTPUT_PREFIX
from spfnet_ros.errors import InputError, SpfnetError
from spfnet_ros.evaluation.bags.agreement import Agreement, Sight, agreement
from spfnet_ros.evaluation.bags.comparisons import FILTER, RAW, SHOWN, Comparer, Comparison, Trial
from spfnet_ros.evaluation.bags.findings import (
    Agreements,
    Findings,
    FrameScore,
    ShownFrame,
    Timing,
    TrueScores,
)
from spfnet_ros.evaluation.bags.recorded import RecordedCard
from spfnet_ros.evaluation.bags.stillness import measure_steadiness
from spfnet_ros.evaluation.scoring import Scorecard
from spfnet_ros.messages.unpaired import nearest_stamps
from spfnet_ros.progress import Track, untracked

if TYPE_CHECKING:
    from spfnet_ros.evaluation.maps.builder import MapBuilder
    from spfnet_ros.evaluation.maps.other_frames import OtherFrames

_WORST_SHOWN = 3
_MOST_JUDGED = 16  # frames that are held until the others are fused
_CALIBRATION_FRAMES = 12
_PARTNER_DELAY = 0.2  # seconds: the view has changed, and odometry has not yet drifted
_JITTER = 0.01


def evaluate_bag(
    recording: Recording,
    comparer: Comparer,
    trajectory: Trajectory,
    most_frames: int,
    maps: "MapBuilder | None" = None,
    track: Track = untracked,
) -> Findings:
    """`most_frames` of 0 scores all."""
    samples = _samples(recording, most_frames)
    timing = _timing(recording)
    depth_stamps = recording.timelines["depth"].stamps
    no_poses = trajectory.explain_absence(depth_stamps[number] for number in samples)
    if maps and no_poses:
        raise InputError(f"--map needs camera poses, and {no_poses}")
    partners = _Partners(set() if no_poses else samples, recording.paired, timing.times)
    true_card, recorded_card = _TrueCard(), RecordedCard()
    others, no_others = (None, "") if no_poses else _other_frames(len(samples))
    refusals = Refusals()
    scores: list[FrameScore] = []
    typical = None
    for frame in recording.frames(sorted(samples | partners.numbers), refusals, track, "scoring"):
        try:
            pose = None if no_poses else trajectory.camera_to_world(frame.stamp)
            trial = comparer.trial(frame) if frame.number in samples else None
            recorded = trial.recorded if trial else comparer.as_recorded(frame)[0]
        except SpfnetError as error:
            refusals.add(error)
            continue
        if pose is not None:
            partners.add(frame.number, recorded, pose)
        if trial is None:
            continue
        if maps and pose is not None:
            maps.add(recorded, trial.reference, pose)
        if others and pose is not None:
            raw = Sight(recorded.depths[RAW], recorded.camera, pose)
            others.add(raw, {name: recorded.depths[name] for name in SHOWN})
        recorded_card.add(trial.seen)
        time = (frame.logged - recording.index.start) / 1e9
        example = true_card.add(FrameScore(time, frame.stamp, {}, 1000 * trial.seconds), trial)
        scores.append(example.score)
        typical = example if typical is None or len(scores) <= len(samples) // 2 else typical
    if typical is None:
        raise refusals.as_error(recording.bag.path)

    agreements = partners.means(trajectory.world)
    notes = [*recording.bag.notes, *recording.notes, *recording.doubts, *refusals.lines()]
    if agreements is None:
        cause = no_poses or "the camera stands still, or its views do not overlap"
        notes.append(f"Agreement between frames was not measured: {cause}")
    elif no_others:
        notes.append(f"Right and wrong pixels were not counted: {no_others}")
    return Findings(
        bag=_as_text(str(recording.bag.path)),
        topics={role: source.image for role, source in recording.sources.items()},
        device=comparer.pipeline.network.description,
        weights=comparer.pipeline.network.weights_path.name,
        is_filtered=recording.settings.filter,
        is_already_enhanced=OUTPUT_PREFIX in recording.sources["depth"].image,
        calibration=calibrate_recording(recording, _CALIBRATION_FRAMES, track).solution,
        recorded=recorded_card.means(),
        truth=true_card.scores(),
        other_frames=others.shares() if others and agreements else None,
        frames=scores,
        typical=typical,
        timing=timing,
        agreements=agreements,
        steadiness=measure_steadiness(recording, comparer.stream, track),
        maps=maps.finish() if maps else None,
        refused=len(refusals),
        notes=[_as_text(note) for note in notes],
    )


class _TrueCard:
    """Scores against the ground truth, if frames come with one."""

    def __init__(self) -> None:
        self._all, self._with_filter = Scorecard(), Scorecard()
        self._worst: list[ShownFrame] = []

    def add(self, score: FrameScore, trial: Trial) -> ShownFrame:
        """Return the frame with its errors filled in."""
        if trial.reference is None:
            return ShownFrame(score, trial)
        depths = trial.recorded.depths
        self._with_filter.add(_where_filter_keeps(depths), trial.reference)
        errors = {name: each.mae for name, each in self._all.add(depths, trial.reference).items()}
        example = ShownFrame(score._replace(mae=errors), trial)
        self._worst = sorted([*self._worst, example], key=_badness, reverse=True)[:_WORST_SHOWN]
        return example

    def scores(self) -> TrueScores | None:
        if not self._worst:
            return None
        kept = self._with_filter.report()
        return TrueScores(self._all.report(), kept.methods | kept.on_model_pixels, self._worst)


def _other_frames(count: int) -> "tuple[OtherFrames | None, str]":
    """Or else why there are none: Open3D is optional."""
    try:
        from spfnet_ros.evaluation.maps.other_frames import OtherFrames
    except SpfnetError as error:
        return None, str(error)
    return OtherFrames(count, _MOST_JUDGED), ""


class _Partners:
    """Hold sampled frames against one that comes a little later, one at a time."""

    def __init__(self, samples: set[int], paired: list[int], times: Array) -> None:
        """Frames are numbered by their depth images. `times` are those of all, in seconds."""
        paired_times = times[paired]
        delay = min(_PARTNER_DELAY, np.ptp(paired_times) / 2) - _JITTER
        self._later: dict[int, int] = {}
        free_from = 0
        for number in sorted(samples):
            in_time = int(np.searchsorted(paired_times, times[number] + delay))
            place = max(bisect_right(paired, number), in_time)
            if number >= free_from and place < len(paired):
                self._later[number] = free_from = paired[place]
        self.numbers = set(self._later.values())
        self._waiting: dict[int, dict[str, Sight]] = {}
        self._found: dict[str, list[Agreement]] = defaultdict(list)

    def add(self, number: int, seen: Comparison, camera_to_world: Array) -> None:
        sights = {name: Sight(d, seen.camera, camera_to_world) for name, d in seen.depths.items()}
        if earlier := self._waiting.pop(number, None):
            found = {name: agreement(earlier[name], sights[name]) for name in sights}
            if np.isfinite(list(found.values())).all():
                for name, row in found.items():
                    self._found[name].append(row)
        if number in self._later:
            self._waiting = {self._later[number]: sights}

    def means(self, world: str) -> Agreements | None:
        means = {name: Agreement(*np.mean(rows, 0).tolist()) for name, rows in self._found.items()}
        return Agreements(world, len(self._found["model"]), means) if means else None


def _where_filter_keeps(depths: dict[str, Depth]) -> dict[str, Depth]:
    """Each of the two leaves out the pixels that it finds hard, and must not gain by that."""
    both = np.where(np.isnan(depths[FILTER]), np.nan, depths["model"])
    return {"model": both, FILTER: depths[FILTER], RAW: depths[RAW]}


def _samples(recording: Recording, most: int) -> set[int]:
    usable = np.array(recording.paired)
    if truth := recording.sources.get("truth"):
        usable = usable[recording.truths[usable] != NO_IMAGE]
        if not len(usable):
            raise InputError(
                f"no image on {truth.image} is within --sync-tolerance of a paired depth image"
            )
    spread = np.linspace(0, len(usable) - 1, min(most or len(usable), len(usable)))
    return set(usable[np.rint(spread).astype(int)].tolist())


def _timing(recording: Recording) -> Timing:
    colors, depths = recording.timelines["color"], recording.timelines["depth"]
    depth = recording.paired
    color = recording.colors[depth]
    offsets = 1000 * nearest_stamps(colors, depths)[1]
    offsets[depth] = (np.array(depths.stamps)[depth] - np.array(colors.stamps)[color]) / 1e6
    times = (np.array(depths.arrivals) - recording.index.start) / 1e9
    return Timing(times, offsets, recording.colors != NO_IMAGE, len(colors.stamps))


def _as_text(naming_files: str) -> str:
    """A file's name may hold bytes that are not UTF-8, which JSON and HTML cannot."""
    return naming_files.encode(errors="replace").decode()


def _badness(example: ShownFrame) -> float:
    """A frame that the model leaves empty is the worst of all."""
    error = example.score.mae["model"]
    return math.inf if math.isnan(error) else error
