"""Measure steadiness on a stretch of a recording in which the camera stands still."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import numpy as np

from spfnet_ros.bags.recording import BagFrame, Recording
from spfnet_ros.bags.refusals import Refusals
from spfnet_ros.errors import SpfnetError
from spfnet_ros.evaluation.bags.plain_registration import register_plainly
from spfnet_ros.evaluation.steadiness import SETTLING, Steadiness, SteadinessMeter
from spfnet_ros.messages.decoding import Decoder
from spfnet_ros.messages.stream import MessageStream
from spfnet_ros.progress import Track
from spfnet_ros.sensor.motion import Odometer, Step

_FRAMES = SETTLING + 8  # in a stretch
_MOST_TRIED = 16  # stretches, evenly spread


class Stretch(NamedTuple):
    time: float  # seconds into the recording
    frames: int
    methods: dict[str, Steadiness]  # "model", "single frames" and "raw"


def measure_steadiness(recording: Recording, stream: MessageStream, track: Track) -> Stretch | None:
    """Return None if no such stretch is found."""
    whole = len(recording.colors) // _FRAMES
    tried = np.unique(np.linspace(0, whole - 1, min(whole, _MOST_TRIED), dtype=int)).tolist()
    numbers = [_FRAMES * stretch + number for stretch in tried for number in range(_FRAMES)]
    frames = recording.frames(numbers, Refusals(), track, "looking for a still camera")
    for _, stretch in groupby(frames, key=lambda frame: frame.number // _FRAMES):
        with suppress(SpfnetError):  # the scoring names such faults
            if found := _measure(_while_still(stretch), stream, recording.index.start):
                return found
    return None


def _while_still(frames: Iterator[BagFrame]) -> Iterator[BagFrame]:
    """Yield the frames after the first, up to one that has moved or has another size."""
    first = next(frames)
    odometer, size = Odometer(first.sensor.camera), first.messages.calibration.color.size

    def step_to(frame: BagFrame) -> Step | None:
        depth, camera, _, settings, *_ = frame.sensor
        return odometer.step(Decoder().decode_depth(depth, camera, settings), frame.stamp / 1e9)

    step_to(first)
    for frame in frames:
        step = step_to(frame)
        if not (step and step.motion.is_still and frame.messages.calibration.color.size == size):
            return
        yield frame


def _measure(frames: Iterator[BagFrame], stream: MessageStream, start: int) -> Stretch | None:
    """`start` is the recording's, in nanoseconds. Return None if the frames end early."""
    stream.reset()
    meters = {name: SteadinessMeter() for name in ("model", "single frames", "raw")}
    times = []
    for frame in frames:
        times.append((frame.logged - start) / 1e9)
        enhanced = stream.process_messages(frame.messages)
        result, given = enhanced.result, enhanced.frame
        assert result.camera
        if len(times) > SETTLING:
            meters["model"].add(result.depth)
            meters["single frames"].add(stream.pipeline.process_frame(given).depth)
            meters["raw"].add(register_plainly(given.depth, given.calibration, result.camera))
    if len(times) < _FRAMES - 1:
        return None
    return Stretch(times[0], len(times), {name: meter.mean() for name, meter in meters.items()})
