"""A whole bag, however it is stored, split and compressed."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import zstandard

from spfnet_ros.bags import realsense
from spfnet_ros.bags.locate import bag_files
from spfnet_ros.bags.messages import Record
from spfnet_ros.bags.storage import Storage, Topic, open_storage
from spfnet_ros.errors import InputError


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
            for name, topic in (realsense.renamed(*item) for item in part.topics.items()):
                earlier = self.topics[name].messages if name in self.topics else 0
                self.topics[name] = topic._replace(messages=earlier + topic.messages)

    def named(self, *kinds: str) -> list[str]:
        return sorted(name for name, topic in self.topics.items() if topic.kind in kinds)

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        """In the order of their recording."""
        for file, part in self._parts.items():
            stored = {
                name: topic
                for name, topic in part.topics.items()
                if realsense.renamed(name, topic)[0] in topics
            }
            if stored:
                with _reading(file):
                    for name, logged, data in part.read(stored.keys()):
                        yield _as_ros2(name, stored[name], logged, data)

    def first_messages(self, topics: Collection[str]) -> dict[str, Any]:
        """The first sound message of each topic that has one."""
        found: dict[str, Any] = {}
        for record in self.read(topics):
            if record.topic not in found and (message := record.parse()):
                found[record.topic] = message
                if len(found) == len(topics):
                    break
        return found


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    with ExitStack() as stack:
        parts = {}
        for file in bag_files(path):
            with _reading(file):
                parts[file] = open_storage(file, stack)
        yield Bag(path, parts)


def _as_ros2(name: str, topic: Topic, logged: int, data: bytes) -> Record:
    if topic.is_ros1:
        record = Record(name, topic.kind, logged, data)
        return realsense.adapt(record) if realsense.is_sdk_stream(name) else record.from_ros1()
    if data.startswith(zstandard.FRAME_HEADER):  # compressed message by message; CDR starts with 0
        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return Record(name, topic.kind, logged, data)


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # damage shows as whatever the format's parser happens to raise
        raise InputError(f"{file} cannot be read: {str(error) or type(error).__name__}") from error
