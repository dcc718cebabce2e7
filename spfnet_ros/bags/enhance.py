"""Run every frame of a recording through the pipeline, into a new bag."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np

from spfnet_ros.bags.messages import TF, Record, build, header, tf_message
from spfnet_ros.bags.recording import BagFrame, Recording, Refusals
from spfnet_ros.bags.sources import OUTPUT_PREFIX
from spfnet_ros.bags.writer import BagWriter, is_static
from spfnet_ros.errors import InputError, SpfnetError
from spfnet_ros.geometry.transforms import frame_name, pose_of
from spfnet_ros.messages.outputs import OUTPUTS
from spfnet_ros.pipeline import Pipeline, Result
from spfnet_ros.progress import Item, Track


@dataclass
class Tally:
    written: int = 0
    filled: float = 0.0  # the sum of each written frame's share of known pixels
    refusals: Refusals = field(default_factory=Refusals)


class BagEnhancer:
    def __init__(
        self,
        recording: Recording,
        pipeline: Pipeline,
        left_out: Collection[str] = (),
        keeps_inputs: bool = False,
    ) -> None:
        """`left_out` are topics of `OUTPUTS`."""
        self._recording, self._pipeline = recording, pipeline
        self._outputs = {name: OUTPUT_PREFIX + name for name in OUTPUTS if name not in left_out}
        self._kept = recording.input_topics if keeps_inputs else set()
        if clashes := self._kept & set(self._outputs.values()):
            raise InputError(f"--keep-inputs would mix {min(clashes)} with the output of that name")

    def rehearse(self, track: Track) -> int:
        """Fail now if no frame gives depth. Gives the bytes of one frame's output, uncompressed."""
        refusals = Refusals()
        for frame, result in self._results(refusals, track, "checking"):
            if np.isfinite(result.depth).any():
                return sum(len(record.data) for record in self._records(frame, result))
            refusals.add(InputError(self._pipeline.explain_emptiness(frame.depth)))
        raise refusals.as_error(self._recording)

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

        for frame, result in self._results(tally.refusals, until_stopped, "enhancing", copy):
            for record in self._records(frame, result):
                writer.write(record)
            tally.written += 1
            tally.filled += float(np.isfinite(result.depth).mean())
        return tally

    def _results(
        self,
        refusals: Refusals,
        track: Track,
        activity: str,
        watch: Callable[[Record], None] | None = None,
    ) -> Iterator[tuple[BagFrame, Result]]:
        every_pair = range(len(self._recording.pairs))
        for frame in self._recording.frames(every_pair, refusals, track, activity, watch):
            try:
                result = self._pipeline.process(frame.color, frame.depth, frame.calibration)
            except SpfnetError as error:
                refusals.add(error)
            else:
                yield frame, result

    def _records(self, frame: BagFrame, result: Result) -> Iterator[Record]:
        encoding = self._recording.settings.depth_encoding
        messages = build.outputs(header(frame.stamp, frame.frame_id), result, encoding)
        for name, topic in self._outputs.items():
            yield Record.of(topic, frame.logged, messages[name]())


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
