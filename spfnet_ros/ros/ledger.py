"""What has come in, and what became of it."""

import math
import threading
from collections import Counter, deque
from collections.abc import Callable
from enum import Enum
from statistics import median
from typing import Generic, NamedTuple, TypeVar

from spfnet_ros.arrays import Size
from spfnet_ros.calibration.tracker import Alignment
from spfnet_ros.errors import InputError, SpfnetError
from spfnet_ros.messages.camera_state import SIDES, Side
from spfnet_ros.messages.pairing import Arrival, Pair
from spfnet_ros.messages.unpaired import Timeline, clock_skew
from spfnet_ros.network.inference import Network
from spfnet_ros.ros.alignment import alignment_values

WINDOW = 3.0  # seconds that rates are taken over, and of silence that call for an explanation

Clock = Callable[[], float]
"""Gives seconds that never go back."""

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
    is_in_own_view: bool
    was_paired: bool
    had_color: bool
    color_fault: InputError | None
    coverage: float
    emptiness: str  # why coverage is 0
    overruled: int
    latency: float  # seconds from receiving the depth image
    processing: float  # seconds from the start of decoding
    in_pipeline: float
    alignment: Alignment | None = None


class Recent(Generic[_Event]):
    """The events of the last `WINDOW`. One thread may add while another reads."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._events: deque[tuple[float, _Event]] = deque(maxlen=_MOST_RECENT)

    def add(self, event: _Event) -> None:
        self._events.append((self._clock(), event))

    def timed(self) -> list[tuple[float, _Event]]:
        since = self._clock() - WINDOW
        return [(at, event) for at, event in self._events.copy() if at > since]

    def events(self) -> list[_Event]:
        return [event for _, event in self.timed()]

    def age(self) -> float:
        """Seconds since the first of them."""
        return max((self._clock() - at for at, _ in self.timed()), default=0.0)

    def silence(self) -> float:
        """Seconds since the last of them."""
        return min((self._clock() - at for at, _ in self.timed()), default=math.inf)

    def rate(self) -> float:
        return len(self.timed()) / WINDOW


class Ledger:
    """The executor's thread and the two workers all write to this."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.network: Network | None = None  # once it has started
        self.start_failure = ""  # why it could not
        self.images = {side: Recent[Arrival](clock) for side in SIDES}  # without their messages
        self.infos = {side: Recent[None](clock) for side in SIDES}
        self.deliveries = Recent[None](clock)  # of frames to the inference thread
        # Of pairs, in seconds from the colour image to the depth image.
        self.stamp_offsets, self.arrival_offsets = Recent[float](clock), Recent[float](clock)
        self.publications = Recent[Publication](clock)
        self.costmap_clouds = Recent[None](clock)
        self.faults = Recent[str](clock)
        self.doubts = Recent[str](clock)  # about a calibration that is used all the same
        self.active_since = math.inf
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._processing = self._in_pipeline = 0.0  # seconds

    def received(self, side: Side, image: Arrival) -> None:
        self.images[side].add(image._replace(message=None))
        self._count(f"{side}_received")

    def info_received(self, side: Side) -> None:
        self.infos[side].add(None)

    def settled(self, pair: Pair) -> None:
        if pair.color:
            self.stamp_offsets.add((pair.depth.stamp - pair.color.stamp) / 1e9)
            self.arrival_offsets.add(pair.depth.time - pair.color.time)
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

    def timelines(self) -> tuple[Timeline, Timeline]:
        """Return the recent colour and depth images."""
        color, depth = (
            Timeline([round(each.time * 1e9) for each in images], [each.stamp for each in images])
            for images in (self.images[side].events() for side in SIDES)
        )
        return color, depth

    def share_without_color(self) -> float:
        recent = self.publications.events()
        return sum(not each.had_color for each in recent) / max(len(recent), 1)

    def values(self) -> dict[str, str]:
        """Return the diagnostics' values, as docs/reference/node.md lists them."""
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
        values = {}
        if network := self.network:
            backend = network.backend
            values = {"device": backend.device_description, "engine": backend.started.description}
            values["kernels"] = network.kernels
            if backend.fallback:
                values["fallbacks"] = backend.fallback
        values |= {f"{side}_hz": f"{self.images[side].rate():.1f}" for side in SIDES}
        values["output_hz"] = f"{self.publications.rate():.1f}"
        values["costmap_hz"] = f"{self.costmap_clouds.rate():.1f}"
        colors, depths = self.timelines()
        if offsets := self.stamp_offsets.events():
            values["stamp_offset_ms"] = f"{1000 * median(offsets):.1f}"
        elif colors.stamps and depths.stamps:
            values["stamp_offset_ms"] = f"{1000 * clock_skew(colors, depths):.1f}"
        if lags := self.arrival_offsets.events():
            values["arrival_offset_ms"] = f"{1000 * median(lags):.1f}"
        if recent := self.publications.events():
            values |= {
                "latency_ms": f"{1000 * median(each.latency for each in recent):.1f}",
                "latency_max_ms": f"{1000 * max(each.latency for each in recent):.1f}",
                "processing_ms": f"{1000 * median(each.processing for each in recent):.1f}",
                "share_without_color": f"{self.share_without_color():.3f}",
                "coverage": f"{recent[-1].coverage:.3f}",
                "overruled_pixels": str(recent[-1].overruled),
                **alignment_values(recent[-1].alignment),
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
    return f"{text}. Lower max_width, or free some memory" if "memory" in text.lower() else text
