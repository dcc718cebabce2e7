"""One pass over a bag: when each image came, and the calibration wherever it lies."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from spfnet_ros.bags.messages import INFO, TF, Record
from spfnet_ros.geometry.transforms import frame_name
from spfnet_ros.messages.images import stamp_of
from spfnet_ros.messages.info_history import InfoHistory
from spfnet_ros.messages.pairing import Arrival
from spfnet_ros.messages.unpaired import Timeline


class Index:
    def __init__(self, records: Iterable[Record]) -> None:
        self._arrivals: dict[str, array[int]] = defaultdict(lambda: array("q"))
        self._stamps: dict[str, array[int]] = defaultdict(lambda: array("q"))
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
                self.infos[record.topic].add(
                    Arrival(message, stamp_of(message), record.logged / 1e9)
                )
            else:
                self._arrivals[record.topic].append(record.logged)
                self._stamps[record.topic].append(stamp_of(message))

    def timeline(self, topic: str) -> Timeline:
        """Return the images of one topic that are not corrupt."""
        return Timeline(self._arrivals[topic], self._stamps[topic])
