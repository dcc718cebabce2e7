"""Give each depth image the colour image whose stamp is nearest, or let it go on alone.

Images expire by when they arrived, never by their stamps. A looping bag or a late message
therefore needs no reset, and two clocks that have drifted far apart never pair.
"""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

_LIFETIME = 0.5  # seconds between the arrivals of two images that can still pair
_ALWAYS_KEPT = 2  # images of each camera, so that a slowed or stepped bag still pairs
_MOST_KEPT = 60
_WAIT_FOR_BETTER = 0.1  # seconds that a good pair waits for a nearer colour image
_JITTER = 0.03  # seconds that colour may come later than it has lately
_REMEMBERED = 30  # depth images whose fate sets how long the next one waits

# Shares of `color_timeout`. The rest is left for the camera's period and for the network.
_USUAL_WAIT, _LONGEST_GAP = 0.5, 0.8


class Arrival(NamedTuple):
    message: Any
    stamp: int  # nanoseconds
    time: float  # seconds on a steady clock, or on a recorder's
    correction: int = 0  # nanoseconds by which `stamp` is later than the message's own

    @property
    def header(self) -> Any:
        """This is all that message_filters reads."""
        if not self.correction:
            return self.message.header
        header = deepcopy(self.message.header)
        header.stamp.sec, header.stamp.nanosec = divmod(self.stamp, 10**9)
        return header

    def corrected(self, seconds: float) -> "Arrival":
        correction = max(round(seconds * 1e9), -self.stamp)  # ROS has no time before 0
        return self._replace(stamp=self.stamp + correction, correction=correction)


class Pair(NamedTuple):
    color: Arrival | None
    depth: Arrival


@dataclass
class _Settled:
    """What became of a depth image."""

    stamp: int
    time: float
    was_paired: bool
    color_time: float | None  # when its colour image came, in time or too late


class Pairer:
    """Every depth image comes out once, in the order of arrival."""

    def __init__(self, tolerance: float, color_timeout: float) -> None:
        """Both are in seconds. With a timeout of 0, depth waits for as long as it can pair."""
        self._tolerance, self._timeout = round(tolerance * 1e9), color_timeout
        self._colors: deque[Arrival] = deque(maxlen=_MOST_KEPT)
        self._depths: deque[Arrival] = deque()
        self._color_stamps: deque[int] = deque(maxlen=_REMEMBERED)
        self._depth_times: deque[float] = deque(maxlen=2)
        self._history: deque[_Settled] = deque(maxlen=_REMEMBERED)
        self._last_release: float | None = None

    @property
    def waiting(self) -> int:
        return len(self._depths)

    def add_color(self, color: Arrival) -> None:
        self._colors.append(color)
        self._color_stamps.append(color.stamp)
        for depth in self._history:
            if depth.color_time is None and abs(color.stamp - depth.stamp) <= self._tolerance:
                depth.color_time = color.time

    def add_depth(self, depth: Arrival) -> None:
        self._depths.append(depth)
        self._depth_times.append(depth.time)

    def take_pairs(self, now: float) -> list[Pair]:
        """Call this after each message, and now and then."""
        self._forget_old_colors(now)
        # Colour arrives in order, so whatever waits before a final pair has nothing to wait for.
        final = [n for n, depth in enumerate(self._depths, 1) if self._is_final(depth, now)]
        pairs = [self._settle_oldest(now) for _ in range(max(final, default=0))]
        while self._depths and self._is_overdue(self._depths[0], now):
            pairs.append(self._settle_oldest(now))
        return pairs

    def _partner(self, depth: Arrival) -> Arrival | None:
        near = (c for c in reversed(self._colors) if abs(c.stamp - depth.stamp) <= self._tolerance)
        return min(near, key=lambda color: abs(color.stamp - depth.stamp), default=None)

    def _is_final(self, depth: Arrival, now: float) -> bool:
        """Tell whether `depth` has a partner that no colour image still to come will beat."""
        if not (color := self._partner(depth)):
            return False
        is_nearest_possible = 2 * abs(color.stamp - depth.stamp) <= self._color_period()
        return is_nearest_possible or now - max(depth.time, color.time) >= _WAIT_FOR_BETTER

    def _is_overdue(self, depth: Arrival, now: float) -> bool:
        waited = now - depth.time
        if self.waiting > _MOST_KEPT or (self.waiting > _ALWAYS_KEPT and waited > _LIFETIME):
            return True
        if not self._timeout:
            return False
        return waited >= self._patience(depth) or (waited >= _JITTER and self._is_gap_too_long(now))

    def _is_gap_too_long(self, now: float) -> bool:
        """A camera or a bag that is slower than the timeout has such gaps whatever is done."""
        longest = _LONGEST_GAP * self._timeout
        if self._last_release is None or self._depth_period() >= longest:
            return False
        return now - self._last_release >= longest

    def _patience(self, depth: Arrival) -> float:
        """Return the seconds that `depth` waits for colour.

        That is long only where colour is expected. Otherwise a camera without colour would have
        every frame delayed, and one with slow colour would send its frames in bursts.
        """
        usable = max(_LIFETIME, self._depth_period())  # the period is long in a slowed bag
        delays = [d.color_time - d.time for d in self._history if d.color_time is not None]
        patience = max([0.0, *(delay for delay in delays if delay < usable)]) + _JITTER
        if self._expects_color(depth):
            return max(patience, _USUAL_WAIT * self._timeout)
        return patience

    def _expects_color(self, depth: Arrival) -> bool:
        """Colour is expected at the start, while none is missed, and at its next regular stamp."""
        if all(earlier.was_paired for earlier in self._history):
            return True
        if not self._color_stamps:
            return False
        next_stamp = self._color_stamps[-1] + self._color_period()
        return abs(next_stamp - depth.stamp) <= self._tolerance

    def _depth_period(self) -> float:
        """Return the seconds between the last two depth images' arrivals."""
        return self._depth_times[-1] - self._depth_times[0]

    def _color_period(self) -> int:
        """Return the step between recent colour stamps in nanoseconds, or 0.

        It is the lower quartile: lost images lengthen steps, and a clock that is set shortens one.
        """
        stamps = sorted(set(self._color_stamps))
        steps = sorted(later - earlier for earlier, later in pairwise(stamps))
        return steps[len(steps) // 4] if steps else 0

    def _settle_oldest(self, now: float) -> Pair:
        depth, self._last_release = self._depths.popleft(), now
        color = self._partner(depth)
        self._history.append(
            _Settled(depth.stamp, depth.time, bool(color), color.time if color else None)
        )
        return Pair(color, depth)

    def _forget_old_colors(self, now: float) -> None:
        while self._colors and now - self._colors[0].time > _LIFETIME:
            # One that has been used goes in any case, or frozen stamps would pair with it for ever.
            oldest = self._colors[0].time
            is_used = any(d.was_paired and d.color_time == oldest for d in self._history)
            if len(self._colors) <= _ALWAYS_KEPT and not is_used:
                return
            self._colors.popleft()
