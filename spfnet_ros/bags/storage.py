"""One file of a bag: MCAP, sqlite3 or ROS 1."""

import shutil
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import zstandard
from mcap.reader import SeekingReader
from mcap.records import Channel, DataEnd, Message, Schema
from mcap.summary import Summary
from rosbags import rosbag1, rosbag2

from spfnet_ros.bags.locate import storage_of
from spfnet_ros.bags.mcap_scan import MAGIC, scan
from spfnet_ros.bags.messages import ros2_type
from spfnet_ros.errors import InputError

_AT_THE_START = "before its first message"

Raw = tuple[str, int, bytes]  # topic, nanoseconds on the recorder's clock, serialised message


class Topic(NamedTuple):
    kind: str
    messages: int
    is_ros1: bool = False


class Storage:
    def __init__(self, cut_off: str = "") -> None:
        self.topics: dict[str, Topic] = {}
        self.cut_off = cut_off  # where the file ends, if it ends early

    def read(self, topics: Collection[str]) -> Iterator[Raw]:
        return iter(())

    def _count(self, topic: str, kind: str, messages: int, encoding: str) -> None:
        if messages and encoding in ("cdr", "ros1"):
            messages += self.topics[topic].messages if topic in self.topics else 0
            self.topics[topic] = Topic(ros2_type(kind), messages, encoding == "ros1")


class _Rosbags(Storage):
    def __init__(self, reader: Any) -> None:
        super().__init__()
        self._reader = reader
        for link in reader.connections:
            encoding = getattr(link.ext, "serialization_format", "ros1")
            self._count(link.topic, link.msgtype, link.msgcount, encoding)

    def read(self, topics: Collection[str]) -> Iterator[Raw]:
        links = [link for link in self._reader.connections if link.topic in topics]
        return ((link.topic, logged, data) for link, logged, data in self._reader.messages(links))


class _IndexedMcap(Storage):
    def __init__(self, path: Path, summary: Summary) -> None:
        super().__init__()
        self._path = path
        assert summary.statistics
        for key, messages in summary.statistics.channel_message_counts.items():
            channel = summary.channels[key]
            if schema := summary.schemas.get(channel.schema_id):
                self._count(channel.topic, schema.name, messages, channel.message_encoding)

    def read(self, topics: Collection[str]) -> Iterator[Raw]:
        with self._path.open("rb") as file:
            for _, channel, message in SeekingReader(file, True).iter_messages(topics):
                yield channel.topic, message.log_time, message.data


class _ScannedMcap(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._channels: dict[int, Channel] = {}
        kinds: dict[int, str] = {}
        counts: Counter[int] = Counter()
        first, last, item = 2**64, 0, None
        with path.open("rb") as file:
            for item in scan(file):
                if isinstance(item, Schema):
                    kinds[item.id] = item.name
                elif isinstance(item, Channel):
                    self._channels[item.id] = item
                elif isinstance(item, Message):
                    counts[item.channel_id] += 1
                    first, last = min(first, item.log_time), max(last, item.log_time)
        for key, channel in self._channels.items():
            kind = kinds.get(channel.schema_id, "")
            self._count(channel.topic, kind, counts[key], channel.message_encoding)
        if not isinstance(item, DataEnd):
            self.cut_off = _AT_THE_START
            if counts:
                self.cut_off = (
                    f"after {counts.total()} messages and {(last - first) / 1e9:.2f} s, "
                    f"at time {last / 1e9:.3f}"
                )

    def read(self, topics: Collection[str]) -> Iterator[Raw]:
        wanted = {key: each.topic for key, each in self._channels.items() if each.topic in topics}
        with self._path.open("rb") as file:
            for item in scan(file):
                if isinstance(item, Message) and item.channel_id in wanted:
                    yield wanted[item.channel_id], item.log_time, item.data


def open_storage(path: Path, stack: ExitStack) -> Storage:
    """It stays open until `stack` closes."""
    storage = storage_of(path)
    if not path.stat().st_size:  # the recorder was killed as it began a new part
        return Storage(cut_off=_AT_THE_START)
    if storage == "bag":
        try:
            return _Rosbags(stack.enter_context(rosbag1.Reader(path)))
        except rosbag1.ReaderError as error:
            raise InputError(f"{error} If it was cut off, `rosbag reindex` fixes it") from error
    # rosbags puts a database's path into a URI as it is, where # and ? would end it.
    plain = Path(stack.enter_context(TemporaryDirectory(prefix="spfnet_")), f"part.{storage}")
    _make_readable(path, plain)
    if storage == "db3":
        return _Rosbags(stack.enter_context(rosbag2.Reader(plain)))
    summary = _index_of(plain)
    return _IndexedMcap(plain, summary) if summary else _ScannedMcap(plain)


def _make_readable(path: Path, plain: Path) -> None:
    journal = path.with_name(f"{path.name}-wal")
    if path.suffix.lower() == ".zstd":
        with path.open("rb") as packed, plain.open("wb") as unpacked:
            zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
    elif journal.is_file() and journal.stat().st_size:
        # A killed recorder's last messages are in its journal, which rosbags would pass over.
        shutil.copyfile(path, plain)
        shutil.copyfile(journal, f"{plain}-wal")
        with closing(sqlite3.connect(plain)) as database:
            database.execute("PRAGMA wal_checkpoint")
    else:
        plain.symlink_to(path.resolve())


def _index_of(path: Path) -> Summary | None:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(MAGIC), 1))
        if file.read() != MAGIC:
            return None
        file.seek(0)
        summary = SeekingReader(file).get_summary()
    # Without chunks, the library would sort the whole file in memory.
    is_usable = summary and summary.statistics and summary.chunk_indexes and summary.schemas
    return summary if is_usable else None
