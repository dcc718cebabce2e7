"""Calibrate the camera of a recording."""

import math
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Readings
from spfnet_ros.bags.messages import camera_info
from spfnet_ros.bags.recording import BagFrame, Recording
from spfnet_ros.bags.refusals import Refusals
from spfnet_ros.calibration.samples import Sample, Shot
from spfnet_ros.calibration.solution import Missing, Solution
from spfnet_ros.calibration.solver import solve
from spfnet_ros.errors import CalibrationError, InputError, SpfnetError
from spfnet_ros.formats.info_files import as_setting
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.geometry.transforms import distance_between
from spfnet_ros.messages.camera_state import SIDES
from spfnet_ros.messages.decoding import Decoder
from spfnet_ros.messages.images import found_size
from spfnet_ros.messages.pairing import Pair
from spfnet_ros.progress import Track, untracked
from spfnet_ros.sensor.motion import LONGEST_STEP, Pyramid, Step, find_motion

_OUTLINES = 800  # for each frame
_USUAL_VIEW = math.radians(70)  # across a webcam's longer side
_SAME_METRES, _SAME_DEGREES = 0.001, 0.05  # a transform on /tf may be this noisy


class Outcome(NamedTuple):
    solution: Solution
    frames: int
    example: Sample  # the frame with most outlines
    notes: list[str]


def calibrate_recording(
    recording: Recording, most_frames: int, track: Track = untracked
) -> Outcome:
    """What the recording lacks is first guessed, in its settings."""
    missing, refusals = Missing(_guess_transform(recording), _guess_lens(recording)), Refusals()
    everything = _read_samples(recording, most_frames, refusals, track)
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
    return Outcome(solve(samples, missing), len(samples), example, notes)


def _guess_transform(recording: Recording) -> bool:
    rig = recording.rig()
    frames = rig.optical_frames(*(recording.sources[side].frame for side in SIDES))
    if recording.settings.depth_to_color:
        return False
    with suppress(CalibrationError):
        rig.depth_to_color(*frames)
        return False
    recording.assume(depth_to_color=(0, 0, 0, 0, 0, 0, 1))
    return True


def _guess_lens(recording: Recording) -> bool:
    """A webcam's driver that has no calibration sends no CameraInfo, or one of zeros."""
    if (info := recording.first_info("color")) and (any(info.k) or any(info.p)):
        return False
    topic = recording.sources["color"].image
    if not (size := found_size(recording.bag.first_messages([topic])[topic])):
        raise InputError(f"the first image on {topic} cannot be decoded")
    focal_length = max(size) / 2 / math.tan(_USUAL_VIEW / 2)
    pinhole = focal_length, focal_length, (size[0] - 1) / 2, (size[1] - 1) / 2
    recording.assume(color_info=as_setting(camera_info("", size, pinhole, "plumb_bob", [0] * 5)))
    return True


def _read_samples(
    recording: Recording, most: int, refusals: Refusals, track: Track
) -> list[Sample]:
    """Take up to `most` frames with colour. The depth images next to each tell its motion."""
    paired = np.array(recording.paired)
    spread = np.linspace(0, len(paired) - 1, min(most, len(paired)))
    chosen = set(paired[np.rint(spread).astype(int)].tolist())
    numbers = {n + step for n in chosen for step in (-1, 0, 1)} & set(range(len(recording.colors)))
    samples, held = [], dict[int, BagFrame]()

    def finish(number: int) -> None:
        neighbours = [held[n] for n in (number - 1, number + 1) if n in held]
        try:
            samples.append(_sample(held[number], neighbours))
        except SpfnetError as error:
            refusals.add(error)
        chosen.remove(number)

    for frame in recording.frames(sorted(numbers), refusals, track, "reading"):
        held[frame.number] = frame
        for number in sorted(n for n in chosen & held.keys() if n < frame.number):
            finish(number)
        held = {n: each for n, each in held.items() if n >= frame.number - 1}
    for number in chosen & held.keys():
        finish(number)
    return samples


def _sample(recorded: BagFrame, neighbours: list[BagFrame]) -> Sample:
    messages = recorded.messages
    frame, fault = Decoder().decode(messages)
    if fault:
        raise fault
    assert messages.pair.color
    given = messages.settings.applied_to(frame.calibration)
    width = min(given.color.width, messages.settings.max_width)
    size = width, max(1, round(given.color.height * width / given.color.width))
    color = cv2.resize(frame.color, size, interpolation=cv2.INTER_AREA)
    rig = Calibration(given.color.resized(size), given.depth, given.depth_to_color)

    steps, now = [], Pyramid(frame.depth, rig.depth)
    for other in neighbours:
        seconds = (recorded.stamp - other.stamp) / 1e9
        depth = _depth_of(other) if 0 < abs(seconds) <= LONGEST_STEP else None
        if depth is not None and depth.shape == frame.depth.shape:
            steps.append(Step(find_motion(now, Pyramid(depth, rig.depth)), seconds))
    stamp_gap = (messages.pair.color.stamp - recorded.stamp) / 1e9
    return Shot(color, frame.depth, rig).sampled(_OUTLINES, steps, stamp_gap)


def _depth_of(frame: BagFrame) -> Readings | None:
    without_color = frame.messages._replace(pair=Pair(None, frame.messages.pair.depth))
    try:
        return Decoder().decode(without_color)[0].depth
    except SpfnetError:
        return None  # a corrupt neighbour costs only the motion


def _share_a_rig(first: Sample, second: Sample) -> bool:
    transforms = (np.asarray(sample.calibration.depth_to_color) for sample in (first, second))
    metres, degrees = distance_between(*transforms)
    has_same_sizes = (first.color.shape, first.depth.shape) == (
        second.color.shape,
        second.depth.shape,
    )
    return has_same_sizes and metres <= _SAME_METRES and degrees <= _SAME_DEGREES
