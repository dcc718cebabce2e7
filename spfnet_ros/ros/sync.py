"""The `sync` setting: our own pairer, or message_filters behind the same calls."""

from importlib.util import find_spec
from typing import Any, NamedTuple

from spfnet_ros.errors import SpfnetError
from spfnet_ros.messages.pairing import NearestPairer
from spfnet_ros.settings import NodeSettings

_QUEUE = 10


class Arrival(NamedTuple):
    message: Any
    stamp: int  # nanoseconds
    time: float  # seconds on the steady clock

    @property
    def header(self) -> Any:
        """All that message_filters reads."""
        return self.message.header


class MessageFiltersPairer:
    """Its synchronisers drop messages without a word, so this keeps the count of depth."""

    def __init__(self, settings: NodeSettings) -> None:
        if find_spec("message_filters") is None:
            raise SpfnetError(
                f"sync is {settings.sync}, which needs the ROS package message_filters. "
                "Install it, or leave sync at nearest"
            )
        self._settings = settings
        self._pairs: list[tuple[Arrival, Arrival]] = []
        self._depths: list[Arrival] = []
        self._unpaired = 0
        self._restart()

    @property
    def waiting(self) -> int:
        return len(self._depths)

    def add_color(self, message: Arrival, stamp: int, now: float) -> None:
        self._follow_stamps(0, stamp)
        self._sources[0].signalMessage(message)

    def add_depth(self, message: Arrival, stamp: int, now: float) -> None:
        self._follow_stamps(1, stamp)
        self._forget(len(self._depths) + 1 - _QUEUE)
        self._depths.append(message)
        self._sources[1].signalMessage(message)

    def take_pairs(self, now: float) -> list[tuple[Arrival, Arrival]]:
        pairs, self._pairs = self._pairs, []
        return pairs

    def take_unpaired(self) -> int:
        count, self._unpaired = self._unpaired, 0
        return count

    def give_up(self) -> None:
        self._forget(len(self._depths))

    def _forget(self, count: int) -> None:
        """The oldest depth images."""
        self._unpaired += max(count, 0)
        del self._depths[: max(count, 0)]

    def _on_pair(self, color: Arrival, depth: Arrival) -> None:
        place = next((n for n, other in enumerate(self._depths) if other is depth), None)
        if place is not None:
            self._forget(place)
            self._pairs.append((color, self._depths.pop(0)))

    def _follow_stamps(self, stream: int, stamp: int) -> None:
        # A full queue drops its smallest stamp, which after a bag loops is always the newest frame.
        if stamp < self._last_stamps[stream]:
            self._restart()
        self._last_stamps[stream] = stamp

    def _restart(self) -> None:
        from message_filters import ApproximateTimeSynchronizer, SimpleFilter, TimeSynchronizer

        self.give_up()
        self._last_stamps = [0, 0]
        self._sources = [SimpleFilter(), SimpleFilter()]
        if self._settings.sync == "exact":
            synchronizer = TimeSynchronizer(self._sources, _QUEUE)
        else:
            slop = self._settings.sync_tolerance
            synchronizer = ApproximateTimeSynchronizer(self._sources, _QUEUE, slop)
        synchronizer.registerCallback(self._on_pair)


def make_pairer(settings: NodeSettings) -> NearestPairer[Arrival] | MessageFiltersPairer:
    if settings.sync == "nearest":
        return NearestPairer(settings.sync_tolerance)
    return MessageFiltersPairer(settings)
