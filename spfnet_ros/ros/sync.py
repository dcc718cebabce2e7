"""The `sync` setting: our own pairer, or message_filters behind the same calls."""

from importlib.util import find_spec

from spfnet_ros.errors import SpfnetError
from spfnet_ros.messages.intake import nearest_pairer
from spfnet_ros.messages.pairing import Arrival, Pair, Pairer
from spfnet_ros.settings import NodeSettings

_QUEUE = 10


class MessageFiltersPairer(Pairer):
    """A synchroniser chooses the partners. `Pairer` still passes on the depth that it drops."""

    def __init__(self, settings: NodeSettings) -> None:
        if find_spec("message_filters") is None:
            raise SpfnetError(
                f"sync is {settings.sync}, which needs the ROS package message_filters. "
                "Install it, or leave sync at nearest"
            )
        self._slop = 0.0 if settings.sync == "exact" else settings.sync_tolerance
        super().__init__(self._slop, settings.color_timeout)
        self._matches: list[Pair] = []
        self._restart()

    def add_color(self, color: Arrival) -> None:
        super().add_color(color)
        self._signal(0, color)

    def add_depth(self, depth: Arrival) -> None:
        super().add_depth(depth)
        self._signal(1, depth)

    def take_pairs(self, now: float) -> list[Pair]:
        pairs = super().take_pairs(now)
        self._matches.clear()  # each has been taken, or came after its depth had gone on alone
        return pairs

    def _partner(self, depth: Arrival) -> Arrival | None:
        return next((match.color for match in self._matches if match.depth is depth), None)

    def _is_final(self, depth: Arrival, now: float) -> bool:
        return self._partner(depth) is not None

    def _signal(self, number: int, image: Arrival) -> None:
        # A full queue drops its smallest stamp, which after a bag loops is always the newest frame.
        if image.stamp < self._last_stamps[number]:
            self._restart()
        self._last_stamps[number] = image.stamp
        self._filters[number].signalMessage(image)

    def _restart(self) -> None:
        from message_filters import ApproximateTimeSynchronizer, SimpleFilter, TimeSynchronizer

        self._last_stamps = [0, 0]
        self._filters = [SimpleFilter(), SimpleFilter()]
        if self._slop:
            synchronizer = ApproximateTimeSynchronizer(self._filters, _QUEUE, self._slop)
        else:
            synchronizer = TimeSynchronizer(self._filters, _QUEUE)
        synchronizer.registerCallback(lambda *images: self._matches.append(Pair(*images)))


def make_pairer(settings: NodeSettings) -> Pairer:
    return (
        nearest_pairer(settings) if settings.sync == "nearest" else MessageFiltersPairer(settings)
    )
