"""Calibrate the camera of a recording."""

from typing import NamedTuple

import numpy as np

from spfnet_ros.bags.recording import Recording
from spfnet_ros.bags.refusals import Refusals
from spfnet_ros.calibration.samples import Sample, read_samples
from spfnet_ros.calibration.solver import Solution, solve
from spfnet_ros.geometry.transforms import distance_between
from spfnet_ros.progress import Track, untracked

_SAME_METRES, _SAME_DEGREES = 0.001, 0.05  # a transform on /tf may be this noisy


class Outcome(NamedTuple):
    solution: Solution
    frames: int
    example: Sample  # the frame with most outlines
    notes: list[str]


def calibrate_recording(
    recording: Recording, most_frames: int, track: Track = untracked
) -> Outcome:
    refusals = Refusals()
    everything = read_samples(recording, most_frames, refusals, track)
    if not everything:
        raise refusals.as_error(recording.bag.path)
    samples = [sample for sample in everything if _share_a_rig(sample, everything[-1])]
    notes = refusals.lines()
    if len(samples) < len(everything):
        notes.append(
            "the transform or an image size changes during the recording. Only the "
            f"{len(samples)} frame(s) that are like the last were used"
        )
    example = max(samples, key=lambda sample: len(sample.velocity))
    return Outcome(solve(samples), len(samples), example, notes)


def _share_a_rig(first: Sample, second: Sample) -> bool:
    transforms = (np.asarray(sample.calibration.depth_to_color) for sample in (first, second))
    metres, degrees = distance_between(*transforms)
    has_same_sizes = (first.color.shape, first.depth.shape) == (
        second.color.shape,
        second.depth.shape,
    )
    return has_same_sizes and metres <= _SAME_METRES and degrees <= _SAME_DEGREES
