"""A whole bag, however it is stored, split and compressed."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import zstandard

from spfnet_ros.bags.locate import bag_files
from spfnet_ros.bags.messages import CLOUD, Record
from spfnet_ros.bags.storage import Storage, Topic, open_storage
from spfnet_ros.bags.viewers import orbbec, realsense, rtabmap
from spfnet_ros.errors import InputError

_VIEWERS = realsense, orbbec, rtabmap


class Bag:
    def __init__(self, path: Path, parts: dict[Path, Storage]) -> None:
        self.path, self.files = path, list(parts)
        self._parts = parts
        self.notes = [
            f"{file} is cut off: it ends {part.cut_off}"
            for file, part in parts.items()
            if part.cut_off
        ]
        self.topics: dict[str, Topic] = {}  # those with messages
        for part in parts.values():
            for stored_name, topic in part.topics.items():
                for name, kind in _as_read(stored_name, topic).items():
                    earlier = self.topics[name].messages if name in self.topics else 0
                    self.topics[name] = topic._replace(kind=kind, messages=earlier + topic.messages)

    def named(self, *kinds: str) -> list[str]:
        return sorted(name for name, topic in self.topics.items() if topic.kind in kinds)

    def is_stored(self, topic: str) -> bool:
        """Whether the topic was recorded as it is read, and not made of another."""
        stored = (part.topics[topic] for part in self._parts.values() if topic in part.topics)
        return any(not any(v.adapted_topics(topic, each) for v in _VIEWERS) for each in stored)

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        """In the order of their recording."""
        for file, part in self._parts.items():
            stored = {
                name: topic
                for name, topic in part.topics.items()
                if any(each in topics for each in _as_read(name, topic))
            }
            if stored:
                with _reading(file):
                    for name, logged, data in part.read(stored.keys()):
                        records = _as_ros2(name, stored[name], logged, data)
                        yield from (record for record in records if record.topic in topics)

    def recorded_unit(self, depth_topic: str) -> float:
        """Return the metres in one step of the depth if a viewer has recorded that, or else 0."""
        for viewer in (realsense, orbbec):
            if topics := viewer.unit_topics(depth_topic, self.topics):
                records = list(self.read(topics))
                with _reading(self.path):
                    return float(viewer.depth_unit(records))
        return 0.0

    def first_messages(self, topics: Collection[str]) -> dict[str, Any]:
        """The first sound message of each topic that has one."""
        found: dict[str, Any] = {}
        for record in self.read(topics):
            if record.topic not in found and (message := record.parse()):
                if record.kind == CLOUD and not len(message.data):  # a driver that is starting
                    continue
                found[record.topic] = message
                if len(found) == len(topics):
                    break
        return found


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    with ExitStack() as stack:
        parts = {}
        for file in (files := bag_files(path)):
            try:
                with _reading(file):
                    parts[file] = open_storage(file, stack)
            except InputError as error:
                # A killed recorder spoils its last part alone. A full disk here is another fault.
                if not parts or file != files[-1] or isinstance(error.__cause__, OSError):
                    raise
                parts[file] = Storage(cut_off=f"so that none of it can be read ({error.__cause__})")
        yield Bag(path, parts)


def _as_read(name: str, topic: Topic) -> dict[str, str]:
    """Return the names and types under which a stored topic is read."""
    adapted = (viewer.adapted_topics(name, topic) for viewer in _VIEWERS)
    return next(filter(None, adapted), {name: topic.kind})


def _as_ros2(name: str, topic: Topic, logged: int, data: bytes) -> Iterable[Record]:
    # Compressed message by message. CDR starts with a zero.
    if not topic.is_ros1 and data.startswith(zstandard.FRAME_HEADER):
        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
    record = Record(name, topic.kind, logged, data)
    for viewer in _VIEWERS:
        if viewer.adapted_topics(name, topic):
            return viewer.adapt(record, topic.is_ros1)
    return [record.from_ros1() if topic.is_ros1 else record]


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # damage shows as whatever the format's parser happens to raise
        raise InputError(f"{file} cannot be read: {str(error) or type(error).__name__}") from error
