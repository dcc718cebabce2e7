"""What has come in, and what became of it."""

import math
import threading
import time
from collections import Counter, deque
from enum import Enum
from statistics import median
from typing import Generic, NamedTuple, TypeVar

from spfnet_ros.arrays import Size
from spfnet_ros.errors import SpfnetError

WINDOW = 3.0  # seconds that rates are taken over, and of silence that call for an explanation

_MOST_RECENT = 1000
_Event = TypeVar("_Event")


class Drop(str, Enum):
    UNPAIRED = "unpaired"
    SUPERSEDED = "superseded"
    UNCALIBRATED = "uncalibrated"
    INVALID = "invalid"
    FAILED = "failed"
    INACTIVE = "inactive"


class Publication(NamedTuple):
    size: Size
    frame_id: str
    had_color: bool
    coverage: float
    emptiness: str  # why coverage is 0
    overruled: int
    latency: float  # seconds from receiving the depth image
    processing: float  # seconds from the start of decoding
    in_pipeline: float


class Recent(Generic[_Event]):
    """The events of the last `WINDOW`. One thread may add while another reads."""

    def __init__(self) -> None:
        self._events: deque[tuple[float, _Event]] = deque(maxlen=_MOST_RECENT)

    def add(self, event: _Event) -> None:
        self._events.append((time.monotonic(), event))

    def timed(self) -> list[tuple[float, _Event]]:
        since = time.monotonic() - WINDOW
        return [(at, event) for at, event in self._events.copy() if at > since]

    def events(self) -> list[_Event]:
        return [event for _, event in self.timed()]

    def age(self) -> float:
        """Seconds since the first of them."""
        return max((time.monotonic() - at for at, _ in self.timed()), default=0.0)

    def rate(self) -> float:
        return len(self.timed()) / WINDOW


class Ledger:
    """Both the executor's thread and the inference thread write to this."""

    def __init__(self) -> None:
        self.facts: dict[str, str] = {}
        self.stamps = {"color": Recent[float](), "depth": Recent[float]()}  # seconds
        self.infos = {"color": Recent[None](), "depth": Recent[None]()}
        self.offsets = Recent[float]()  # of pairs: seconds from the colour stamp to the depth one
        self.lags = Recent[float]()  # and from the colour image's arrival to the depth image's
        self.publications = Recent[Publication]()
        self.faults = Recent[str]()
        self.active_since = math.inf
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._processing = self._in_pipeline = 0.0  # seconds

    def received(self, stream: str, stamp: int) -> None:
        self.stamps[stream].add(stamp / 1e9)
        self._count(f"{stream}_received")

    def info_received(self, stream: str) -> None:
        self.infos[stream].add(None)

    def paired(self, offset: float, lag: float) -> None:
        self.lags.add(lag)
        self.offsets.add(offset)
        self._count("paired")

    def dropped(self, reason: Drop, count: int = 1) -> None:
        self._count(f"dropped_{reason.value}", count)

    def refused(self, reason: Drop, cause: str) -> None:
        self.fault(f"Dropped a frame: {cause}")
        self.dropped(reason)

    def fault(self, text: str) -> None:
        self.faults.add(text)

    def published(self, publication: Publication) -> None:
        self.publications.add(publication)
        with self._lock:
            self._counts["published"] += 1
            self._counts["published_without_color"] += not publication.had_color
            self._processing += publication.processing
            self._in_pipeline += publication.in_pipeline

    def clock_skew(self) -> float | None:
        """Seconds that depth stamps run ahead of the colour stamps that arrive with them."""
        color, depth = ([stamp - at for at, stamp in s.timed()] for s in self.stamps.values())
        return median(depth) - median(color) if color and depth else None

    def values(self) -> dict[str, str]:
        """As docs/topics.md lists them."""
        with self._lock:
            counts, processing, in_pipeline = (
                self._counts.copy(),
                self._processing,
                self._in_pipeline,
            )
        drops = [f"dropped_{reason.value}" for reason in Drop]
        counts["dropped"] = sum(counts[name] for name in drops)
        counts["pending"] = counts["depth_received"] - counts["published"] - counts["dropped"]
        names = ["color_received", "depth_received", "paired", "published"]
        names += ["published_without_color", "pending", "dropped", *drops]
        values = self.facts | {
            "color_hz": f"{self.stamps['color'].rate():.1f}",
            "depth_hz": f"{self.stamps['depth'].rate():.1f}",
            "output_hz": f"{self.publications.rate():.1f}",
        }
        offsets = self.offsets.events()
        if (offset := median(offsets) if offsets else self.clock_skew()) is not None:
            values["stamp_offset_ms"] = f"{1000 * offset:.1f}"
        if lags := self.lags.events():
            values["arrival_offset_ms"] = f"{1000 * median(lags):.1f}"
        if recent := self.publications.events():
            values |= {
                "latency_ms": f"{1000 * median(each.latency for each in recent):.1f}",
                "latency_max_ms": f"{1000 * max(each.latency for each in recent):.1f}",
                "processing_ms": f"{1000 * median(each.processing for each in recent):.1f}",
                "coverage": f"{recent[-1].coverage:.3f}",
                "overruled_pixels": str(recent[-1].overruled),
            }
        values |= {name: str(counts[name]) for name in names}
        return values | {
            "processing_seconds": f"{processing:.4f}",
            "pipeline_seconds": f"{in_pipeline:.4f}",
        }

    def _count(self, name: str, count: int = 1) -> None:
        with self._lock:
            self._counts[name] += count


def describe_error(error: Exception) -> str:
    if isinstance(error, SpfnetError):
        return str(error)
    text = f"{type(error).__name__}: {error}"
    is_memory = "memory" in text.lower()
    return text + ". Lower max_width, or free some memory" * is_memory
