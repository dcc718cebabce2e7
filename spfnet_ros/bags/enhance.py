"""Run every frame of a recording through the pipeline, into a new bag."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np

from spfnet_ros.arrays import to_millimetres
from spfnet_ros.bags.messages import TF, Record, build, header, tf_message
from spfnet_ros.bags.recording import BagFrame, Recording
from spfnet_ros.bags.refusals import Refusals
from spfnet_ros.bags.sources import NO_COLOR, OUTPUT_PREFIX
from spfnet_ros.bags.writer import BagWriter, is_static, stored_size
from spfnet_ros.errors import InputError, SpfnetError
from spfnet_ros.geometry.transforms import frame_name, pose_of
from spfnet_ros.messages.outputs import COSTMAP_OUTPUTS, OUTPUTS, in_whole_blocks
from spfnet_ros.messages.readings import explain_empty_result
from spfnet_ros.messages.stream import Enhanced, MessageStream
from spfnet_ros.pipeline.frame import Result
from spfnet_ros.progress import Item, Track
from spfnet_ros.sensor.witness import Witness


@dataclass
class Tally:
    written: int = 0
    without_color: int = 0
    filled: float = 0.0  # the sum of each written frame's share of known pixels
    refusals: Refusals = field(default_factory=Refusals)
    color_faults: Refusals = field(default_factory=Refusals)


class BagEnhancer:
    def __init__(
        self,
        recording: Recording,
        stream: MessageStream,
        left_out: Collection[str] = (),
        keeps_inputs: bool = False,
    ) -> None:
        """`left_out` are topics of `OUTPUTS`."""
        self._recording, self._stream = recording, stream
        self._witness = Witness()
        every_frame = range(len(recording.colors))
        self.numbers = every_frame if recording.settings.color_timeout else recording.paired
        self._outputs = {name: OUTPUT_PREFIX + name for name in OUTPUTS if name not in left_out}
        self._kept = recording.input_topics if keeps_inputs else set()
        if clashes := self._kept & set(self._outputs.values()):
            raise InputError(f"--keep-inputs would mix {min(clashes)} with the output of that name")

    def rehearse(self, track: Track) -> int:
        """Return the bytes of one frame's output, or fail before anything is written.

        Colour that no frame can use is an error too: an option usually fixes it.
        """
        recording, refusals = self._recording, Refusals()
        numbers = recording.paired or self.numbers
        for frame in recording.frames(numbers, refusals, track, "checking"):
            if not (enhanced := self._enhanced(frame, refusals)):
                continue
            if recording.paired and enhanced.color_fault:
                advice = f"To do without colour, give --color-topic {NO_COLOR}"
                refusals.add(InputError(f"{enhanced.color_fault}. {advice}"))
            elif not np.isfinite(enhanced.result.depth).any():
                why = explain_empty_result(enhanced.frame.depth, recording.settings)
                refusals.add(InputError(why))
            else:
                self._stream.reset()
                records = self._costmap_records(frame, enhanced)
                records += self._records(frame, enhanced.result)
                self._witness = Witness()  # or this frame would bear itself out
                kept = (image for image in frame.messages.pair if image and self._kept)
                return stored_size([*records, *(Record.of("", 0, each.message) for each in kept)])
        raise refusals.as_error(recording.bag.path)

    def write(self, writer: BagWriter, track: Track, is_stopped: Callable[[], bool]) -> Tally:
        """`is_stopped` is asked between frames, so that the bag holds whole ones."""
        tally = Tally()
        static = _StaticTransforms(self._recording, writer)

        def copy(record: Record) -> None:
            if record.kind == TF and is_static(record.topic):
                static.update(record)
            elif record.kind == TF or record.topic in self._kept:
                writer.write(record)

        def until_stopped(items: Iterable[Item], activity: str, total: int) -> Iterable[Item]:
            return takewhile(lambda _: not is_stopped(), track(items, activity, total))

        refusals = tally.refusals
        for frame in self._recording.frames(
            self.numbers, refusals, until_stopped, "enhancing", copy
        ):
            enhanced = self._enhanced(frame, refusals)
            for record in self._costmap_records(frame, enhanced):
                writer.write(record)
            if not enhanced:
                continue
            for record in self._records(frame, enhanced.result):
                writer.write(record)
            tally.written += 1
            tally.without_color += not enhanced.result.has_color
            depth = enhanced.result.depth
            is_millimetres = self._recording.settings.depth_encoding == "16UC1"
            is_known = to_millimetres(depth) > 0 if is_millimetres else np.isfinite(depth)
            tally.filled += float(is_known.mean())
            if enhanced.color_fault and "color" in self._recording.sources:
                tally.color_faults.add(enhanced.color_fault)
        return tally

    def _enhanced(self, frame: BagFrame, refusals: Refusals) -> Enhanced | None:
        try:
            return self._stream.process_messages(frame.messages)
        except SpfnetError as error:
            refusals.add(error)
            return None

    def _costmap_records(self, frame: BagFrame, enhanced: Enhanced | None) -> list[Record]:
        if self._outputs.keys().isdisjoint(COSTMAP_OUTPUTS):
            return []
        sensor, head = frame.sensor, header(frame.stamp, frame.sensor.frame_id)
        try:
            as_mapped = frame.messages.calibration.depth, frame.messages.settings
            if enhanced and as_mapped == (sensor.camera, sensor.settings):
                depth = enhanced.frame.depth  # a large PNG takes as long to decode as the clouds
            else:
                depth = self._stream.decoder.decode_depth(
                    sensor.depth, sensor.camera, sensor.settings, for_costmap=True
                )
            return self._built(frame, build.costmap_outputs(head, depth, sensor, self._witness))
        except InputError:
            return []  # `_enhanced` has met the same fault, and counted it

    def _records(self, frame: BagFrame, result: Result) -> list[Record]:
        head = header(frame.stamp, frame.messages.frame_id)
        result = in_whole_blocks(result, frame.messages)
        return self._built(frame, build.outputs(head, result, frame.messages.settings))

    def _built(self, frame: BagFrame, builders: dict[str, Callable[[], Any]]) -> list[Record]:
        wanted = (name for name in builders if name in self._outputs)
        return [Record.of(self._outputs[name], frame.logged, builders[name]()) for name in wanted]


class _StaticTransforms:
    """Write all static links at the start, in one message: a player latches only the last."""

    def __init__(self, recording: Recording, writer: BagWriter) -> None:
        first = recording.index.first_links
        self._writer = writer
        self._links = {topic: dict(first[topic]) for topic in first if is_static(topic)}
        for topic in self._links:
            self._write(topic, recording.index.start)

    def update(self, record: Record) -> None:
        message, has_changed = record.parse(), False
        for link in message.transforms if message else ():
            links, child = self._links[record.topic], frame_name(link.child_frame_id)
            has_changed |= _meaning(link) != _meaning(links[child])
            links[child] = link
        if has_changed:
            self._write(record.topic, record.logged)

    def _write(self, topic: str, logged: int) -> None:
        self._writer.write(Record.of(topic, logged, tf_message(self._links[topic].values())))


def _meaning(link: Any) -> tuple[object, ...]:
    return link.header.frame_id, pose_of(link.transform)
