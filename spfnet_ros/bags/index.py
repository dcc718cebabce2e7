"""One pass over a bag: when each image came, and the calibration wherever it lies."""

from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from spfnet_ros.bags.messages import INFO, TF, Record
from spfnet_ros.bags.sources import lens_of
from spfnet_ros.geometry.transforms import frame_name
from spfnet_ros.messages.images import stamp_of

_INFO_LAG = 500_000_000  # nanoseconds by which an info may be recorded before or after its image


class Timeline:
    """The sound images of one topic, in nanoseconds."""

    def __init__(self) -> None:
        self.logged, self.stamps = array("q"), array("q")

    def __len__(self) -> int:
        return len(self.logged)


class InfoHistory:
    """The CameraInfo messages of one topic that differ from the one before."""

    def __init__(self) -> None:
        self._logged: list[int] = []
        self._infos: list[Any] = []

    def add(self, logged: int, info: Any) -> None:
        if not self._infos or lens_of(info) != lens_of(self._infos[-1]):
            self._logged.append(logged)
            self._infos.append(info)

    def at(self, logged: int, stamp: int) -> Any:
        """The one in force for an image. The first holds from the start of the bag."""
        index = max(bisect_right(self._logged, logged + _INFO_LAG) - 1, 0)
        while index and self._logged[index] > logged - _INFO_LAG:
            since = stamp_of(self._infos[index])
            if (since <= stamp) if since else (self._logged[index] <= logged):
                break
            index -= 1
        return self._infos[index]


class Index:
    def __init__(self, records: Iterable[Record]) -> None:
        self.timelines: dict[str, Timeline] = defaultdict(Timeline)
        self.infos: dict[str, InfoHistory] = defaultdict(InfoHistory)
        self.first_links: dict[str, dict[str, Any]] = defaultdict(dict)  # by topic and child frame
        self.corrupt: Counter[str] = Counter()  # messages by topic
        self.start = 2**63  # nanoseconds on the recorder's clock
        for record in records:
            self.start = min(self.start, record.logged)
            if (message := record.parse()) is None:
                self.corrupt[record.topic] += 1
            elif record.kind == TF:
                for link in message.transforms:
                    self.first_links[record.topic].setdefault(frame_name(link.child_frame_id), link)
            elif record.kind == INFO:
                self.infos[record.topic].add(record.logged, message)
            else:
                self.timelines[record.topic].logged.append(record.logged)
                self.timelines[record.topic].stamps.append(stamp_of(message))
