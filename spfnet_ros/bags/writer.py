"""Write a ROS 2 bag in MCAP, and never over anything unasked."""

import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final

import zstandard
from rosbags import interfaces, rosbag2

from spfnet_ros.bags.locate import METADATA, listed_names, storage_of
from spfnet_ros.bags.messages import STORE, Record
from spfnet_ros.errors import InputError
from spfnet_ros.formats.output_files import naming_failed_write

_METADATA_VERSION: Final = 8  # version 9 changed the form of QoS, which Humble cannot parse
_STAGING = ".spfnet_writing_"
_MOST_WAITING = 12  # messages: a frame and a half
_ZSTD_LEVEL = -3  # the usual level takes longer than the network, and gains little on floats
_RESERVE = 200 * 10**6  # bytes of the disk: several frames, which may still wait to be written
_UNSET = interfaces.QosTime(0, 0)
_LATCHED = interfaces.Qos(
    history=interfaces.QosHistory.KEEP_LAST,
    depth=1,
    reliability=interfaces.QosReliability.RELIABLE,
    durability=interfaces.QosDurability.TRANSIENT_LOCAL,
    deadline=_UNSET,
    lifespan=_UNSET,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNSET,
    avoid_ros_namespace_conventions=False,
)


def is_static(tf_topic: str) -> bool:
    return tf_topic.endswith("tf_static")


class BagWriter:
    """Compresses and writes in a thread of its own, beside the next frame's work."""

    def __init__(self, writer: rosbag2.Writer, is_replacing: bool) -> None:
        self._writer, self.is_replacing = writer, is_replacing
        self._connections: dict[str, interfaces.Connection] = {}
        self._thread = ThreadPoolExecutor(1, "writer")
        self._waiting: deque[Future[None]] = deque()

    def write(self, record: Record) -> None:
        """A failure is raised by a later call, or by `flush`."""
        self._waiting.append(self._thread.submit(self._write, record))
        self.flush(_MOST_WAITING)

    def flush(self, but_for: int = 0) -> None:
        while len(self._waiting) > but_for:
            self._waiting.popleft().result()

    def close(self) -> None:
        """Drop what still waits, and leave the file alone from now on."""
        self._thread.shutdown(cancel_futures=True)

    def _write(self, record: Record) -> None:
        topic = f"/{record.topic.lstrip('/')}"
        if topic not in self._connections:
            qos = [_LATCHED] if is_static(topic) else []
            self._connections[topic] = self._writer.add_connection(
                topic, record.kind, typestore=STORE, offered_qos_profiles=qos
            )
        self._writer.write(self._connections[topic], record.logged, record.data)


def stored_size(records: Iterable[Record]) -> int:
    """About how many bytes they take in a bag, where small messages are compressed together."""
    return len(zstandard.compress(b"".join(record.data for record in records), _ZSTD_LEVEL))


def room_at(path: Path) -> int:
    """The bytes that a new bag may take there, and leave the disk usable."""
    folder = next(each for each in (path.absolute(), *path.absolute().parents) if each.is_dir())
    return shutil.disk_usage(folder).free - _RESERVE


def check_destination(path: Path, inputs: list[Path], overwrite: bool) -> None:
    if storage_of(path) and not _is_single_file(path):
        raise InputError(f"{path}: the output is a ROS 2 bag in MCAP. Name a folder or a .mcap")
    if path.exists() and path.is_file() != _is_single_file(path):
        raise InputError(f"{path} exists, and is not a bag of that form. Choose another output")
    old = sorted(path.iterdir()) if path.is_dir() else [path] if path.exists() else []
    old = [file for file in old if not file.name.startswith(_STAGING)]  # left by a kill
    if any(file.is_file() and file.samefile(source) for file in old for source in inputs):
        raise InputError(f"{path} holds the input. Choose another output")
    own = {METADATA, _data_file(path).name, *listed_names(path / METADATA)}
    if strangers := [file.name for file in old if file.name not in own]:
        raise InputError(f"{path} holds other things, such as {strangers[0]}. Name a new folder")
    if old and not overwrite:
        raise InputError(f"{path} exists. Choose another output, or replace it with --force")


@contextmanager
def write_bag(path: Path) -> Iterator[BagWriter]:
    """Replace what `check_destination` has passed, once the new bag is whole.

    After an exception, all is as it was. Where there was no bag, a kill leaves a truncated one.
    """
    data_file = _data_file(path)
    old_files = [path / name for name in listed_names(path / METADATA)]
    is_replacing = any(file.exists() for file in (data_file, *old_files))
    with naming_failed_write(path), ExitStack() as undo:
        if not data_file.parent.exists():
            data_file.parent.mkdir(parents=True)
            undo.callback(data_file.parent.rmdir)
        # rosbags writes new folders only. This one must be on the destination's file system.
        with TemporaryDirectory(prefix=_STAGING, dir=data_file.parent) as staging:
            writer = _open_writer(Path(staging, data_file.stem))
            staged = next(writer.path.iterdir())
            if not is_replacing:
                staged.replace(data_file)  # while it is open
                undo.callback(data_file.unlink)
            try:
                with closing(BagWriter(writer, is_replacing)) as records:
                    yield records
                    records.flush()
                writer.close()
            except BaseException:
                with suppress(OSError):  # a full disk fails again as the file is closed
                    writer.abort()
                raise
            if is_replacing:
                staged.replace(data_file)
            if not _is_single_file(path):
                writer.metapath.replace(path / METADATA)
        undo.pop_all()
    for file in set(old_files) - {data_file}:
        file.unlink(missing_ok=True)


def _open_writer(folder: Path) -> rosbag2.Writer:
    plugin = rosbag2.StoragePlugin.MCAP
    writer = rosbag2.Writer(folder, version=_METADATA_VERSION, storage_plugin=plugin)
    writer.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat.ZSTD)
    writer.open()
    storage: Any = writer.storage
    storage.compressor = zstandard.ZstdCompressor(_ZSTD_LEVEL).compress
    return writer


def _is_single_file(path: Path) -> bool:
    return path.suffix.lower() == ".mcap"


def _data_file(path: Path) -> Path:
    return path if _is_single_file(path) else path / f"{path.resolve().name}.mcap"
