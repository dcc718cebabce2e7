"""Pair each depth frame with the colour frame whose stamp is nearest.

Frames expire by when they arrived, never by their stamps. A looping bag or a late message
therefore needs no reset, and two clocks that have drifted far apart never pair.
"""

from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, TypeVar

Message = TypeVar("Message")

_LIFETIME = 0.5  # seconds that a frame waits for its partner
PATIENCE = 0.1  # seconds that a good pair waits for a better colour frame
_ALWAYS_KEPT = 2  # frames of each stream, so that a slowed or stepped bag still pairs
_MOST_KEPT = 60
_UNSTAMPED_PERIOD = 1 / 30  # seconds that a frame counts for if its stamp does not move


@dataclass(frozen=True, eq=False)
class _Frame(Generic[Message]):
    stamp: int  # nanoseconds
    arrival: float  # seconds on any steady clock
    message: Message


class NearestPairer(Generic[Message]):
    def __init__(self, tolerance: float) -> None:
        """`tolerance` is in seconds."""
        self._tolerance = round(tolerance * 1e9)
        self._colors: deque[_Frame[Message]] = deque(maxlen=_MOST_KEPT)
        self._depths: deque[_Frame[Message]] = deque(maxlen=_MOST_KEPT)
        self._unpaired = 0

    @property
    def waiting(self) -> int:
        """Depth frames that may still pair."""
        return len(self._depths)

    def add_color(self, message: Message, stamp: int, now: float) -> None:
        self._colors.append(_Frame(stamp, now, message))

    def add_depth(self, message: Message, stamp: int, now: float) -> None:
        self._unpaired += len(self._depths) == _MOST_KEPT
        self._depths.append(_Frame(stamp, now, message))

    def take_unpaired(self) -> int:
        """How many depth frames have been given up since the last call."""
        count, self._unpaired = self._unpaired, 0
        return count

    def give_up(self) -> None:
        """On every depth frame that waits."""
        self._unpaired += len(self._depths)
        self._depths.clear()

    def take_pairs(self, now: float) -> list[tuple[Message, Message]]:
        """The (colour, depth) pairs that are settled. Call after each message, and now and then."""
        for frames in (self._colors, self._depths):
            while len(frames) > _ALWAYS_KEPT and now - frames[0].arrival > _LIFETIME:
                frames.popleft()
                self._unpaired += frames is self._depths
        pairs = []
        waiting = list(self._depths)
        self._depths.clear()
        for depth in waiting:
            if color := self._settled_partner(depth, now):
                # What still waits is older than this pair, so its time is up.
                for older in self._depths:
                    if partner := self._nearest(older):
                        pairs.append((partner.message, older.message))
                    else:
                        self._unpaired += 1
                self._depths.clear()
                pairs.append((color.message, depth.message))
            else:
                self._depths.append(depth)
        return pairs

    def _nearest(self, depth: _Frame[Message]) -> _Frame[Message] | None:
        near = (c for c in reversed(self._colors) if abs(c.stamp - depth.stamp) <= self._tolerance)
        return min(near, key=lambda color: abs(color.stamp - depth.stamp), default=None)

    def _settled_partner(self, depth: _Frame[Message], now: float) -> _Frame[Message] | None:
        if not (best := self._nearest(depth)):
            return None
        gap = abs(best.stamp - depth.stamp)
        stamps = sorted({color.stamp for color in self._colors})
        period = min((later - earlier for earlier, later in pairwise(stamps)), default=0)
        has_waited = now - max(depth.arrival, best.arrival) >= PATIENCE
        # Within half a period, no frame still to come can be nearer.
        return best if 2 * gap <= period or has_waited else None


class ColorWatch:
    """Tell colour that has stopped from a bag that is paused or slowed, by the depth stamps."""

    def __init__(self) -> None:
        self._alone: float | None = None  # seconds of depth since the last colour; None before any
        self._last_stamp: int | None = None
        self._color_stamp: int | None = None

    def saw_color(self, stamp: int) -> None:
        """A frozen stamp is no sign of life, unless depth's stands still with it."""
        if stamp != self._color_stamp or stamp == self._last_stamp:
            self._alone, self._color_stamp = 0.0, stamp

    def has_stopped(self, depth_stamp: int, timeout: float) -> bool:
        """Call it for each depth frame. A `timeout` of 0 never passes."""
        previous, self._last_stamp = self._last_stamp, depth_stamp
        if self._alone is None or previous is None:
            return False
        # One jump is a seek, a loop or a slow camera's frame, and colour may be just behind it.
        self._alone += min(abs(depth_stamp - previous) / 1e9 or _UNSTAMPED_PERIOD, timeout / 3)
        return self._alone > timeout > 0
