"""Measure steadiness on a stretch of a recording in which the camera stands still."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np

from spfnet_ros.bags.recording import BagFrame, Recording
from spfnet_ros.bags.refusals import Refusals
from spfnet_ros.errors import SpfnetError
from spfnet_ros.evaluation.bags.plain_registration import register_plainly
from spfnet_ros.evaluation.steadiness import SETTLING, Steadiness, steadiness
from spfnet_ros.messages.decoding import Decoder
from spfnet_ros.messages.stream import MessageStream
from spfnet_ros.progress import Track
from spfnet_ros.sensor.motion import Odometer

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
        try:
            if len(still := _while_still(stretch)) == _FRAMES:
                return _measure(still, stream, (still[0].logged - recording.index.start) / 1e9)
        except SpfnetError:
            continue  # the scoring names such faults
    return None


def _while_still(frames: Iterable[BagFrame]) -> list[BagFrame]:
    still, odometer = list[BagFrame](), None
    for frame in frames:
        depth, camera, _, settings, _ = frame.sensor
        odometer = odometer or Odometer(camera)
        rig, first = frame.messages.calibration, (still or [frame])[0].messages.calibration
        if (rig.color.size, rig.depth.size) != (first.color.size, first.depth.size):
            break
        step = odometer.step(Decoder().decode_depth(depth, camera, settings), frame.stamp / 1e9)
        if still and not (step and step.motion.is_still):
            break
        still.append(frame)
    return still


def _measure(frames: list[BagFrame], stream: MessageStream, time: float) -> Stretch:
    stream.reset()
    model, single, raw = [], [], []
    for number, frame in enumerate(frames):
        enhanced = stream.process_messages(frame.messages)
        result, given = enhanced.result, enhanced.frame
        assert result.camera
        if number >= SETTLING:
            model.append(result.depth)
            single.append(stream.pipeline.process_frame(given).depth)
            raw.append(register_plainly(given.depth, given.calibration, result.camera))
    methods = {"model": model, "single frames": single, "raw": raw}
    return Stretch(time, len(frames), {name: steadiness(each) for name, each in methods.items()})
