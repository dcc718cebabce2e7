"""The `sync` setting: our own pairer, or message_filters behind the same three calls."""

from importlib.util import find_spec
from typing import Any

from spfnet_ros.camera.pairing import NearestPairer
from spfnet_ros.errors import SpfnetError
from spfnet_ros.settings import NodeSettings

_QUEUE = 10


class MessageFiltersPairer:
    def __init__(self, settings: NodeSettings) -> None:
        if find_spec("message_filters") is None:
            raise SpfnetError(
                f"sync is {settings.sync}, which needs the ROS package message_filters. "
                "Install it, or leave sync at nearest"
            )
        self._settings = settings
        self._pairs: list[tuple[Any, Any]] = []
        self._restart()

    def add_color(self, message: Any, stamp: int, now: float) -> None:
        self._add(0, message, stamp)

    def add_depth(self, message: Any, stamp: int, now: float) -> None:
        self._add(1, message, stamp)

    def take_pairs(self, now: float) -> list[tuple[Any, Any]]:
        pairs, self._pairs = self._pairs, []
        return pairs

    def _add(self, stream: int, message: Any, stamp: int) -> None:
        # A full queue drops its smallest stamp, which after a bag loops is always the newest frame.
        if stamp < self._last_stamps[stream]:
            self._restart()
        self._last_stamps[stream] = stamp
        self._sources[stream].signalMessage(message)

    def _restart(self) -> None:
        from message_filters import ApproximateTimeSynchronizer, SimpleFilter, TimeSynchronizer

        self._last_stamps = [0, 0]
        self._sources = [SimpleFilter(), SimpleFilter()]
        if self._settings.sync == "exact":
            synchronizer = TimeSynchronizer(self._sources, _QUEUE)
        else:
            slop = self._settings.sync_tolerance
            synchronizer = ApproximateTimeSynchronizer(self._sources, _QUEUE, slop)
        synchronizer.registerCallback(lambda color, depth: self._pairs.append((color, depth)))


def make_pairer(settings: NodeSettings) -> NearestPairer[Any] | MessageFiltersPairer:
    if settings.sync == "nearest":
        return NearestPairer(settings.sync_tolerance)
    return MessageFiltersPairer(settings)
