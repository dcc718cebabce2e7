"""From a camera's messages, as they arrive, to frames that are paired and calibrated."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from spfnet_ros.errors import InputError, MissingInfoError, MissingTransformError, UnpairedError
from spfnet_ros.formats.point_clouds import is_cloud
from spfnet_ros.messages.camera_state import SIDES, Side
from spfnet_ros.messages.frames import MessageFrame, SensorFrame
from spfnet_ros.messages.images import stamp_of
from spfnet_ros.messages.pairing import Arrival, Pair, Pairer
from spfnet_ros.messages.rig import Rig
from spfnet_ros.settings import NodeSettings

_INFO_WAIT = 0.02  # seconds for a CameraInfo that follows its image
_CALIBRATION_WAIT = 1.0  # seconds for a first CameraInfo or transform, which can lag the images
_COLOR_START_WAIT = 3.0  # seconds for a colour camera that is there, but slow to start
_MOST_FRESH = 4  # depth images. A costmap has no use for older ones.

PairerFactory = Callable[[NodeSettings], Pairer]


class Refusal(NamedTuple):
    """A depth message that gives no output."""

    pair: Pair
    error: InputError


class _Held(NamedTuple):
    pair: Pair
    since: float


def nearest_pairer(settings: NodeSettings) -> Pairer:
    return Pairer(settings.sync_tolerance, settings.color_timeout)


class Intake:
    """Every depth message comes out once, in order. Times are seconds on any steady clock."""

    def __init__(self, rig: Rig, make_pairer: PairerFactory = nearest_pairer) -> None:
        self.rig, self._make_pairer = rig, make_pairer
        self._pairer = make_pairer(rig.settings)
        self._held: deque[_Held] = deque()  # paired, and waiting for their calibration
        self._fresh: deque[Arrival] = deque(maxlen=_MOST_FRESH)  # depth, for the costmap
        self._faulty_since = math.inf
        self._has_delivered = False
        self.expects_color = False  # someone offers the colour camera's CameraInfo

    def add_image(self, side: Side, image: Any, now: float) -> Arrival:
        arrival = Arrival(image, stamp_of(image), now)
        self.rig.infos[side].note_image(arrival)
        if side == "color":
            arrival = arrival.corrected(self.rig.settings.color_time_offset)
            self._pairer.add_color(arrival)
        else:
            self._pairer.add_depth(arrival)
            self._fresh.append(arrival)
        return arrival

    def add_camera_info(self, side: Side, info: Any, now: float) -> None:
        self.rig.infos[side].add(Arrival(info, stamp_of(info), now))

    def take_sensor_frames(self, now: float) -> list[SensorFrame]:
        """Each depth image as soon as it has its own CameraInfo. It waits for no colour.

        `take_frames` tells why one is refused.
        """
        frames, infos = [], self.rig.infos["depth"]
        while self._fresh:
            waited = now - self._fresh[0].time
            if waited <= _INFO_WAIT and infos.is_still_to_come(self._fresh[0]):
                break
            has_lens = self.rig.infos_for("depth", self._fresh[0]) or is_cloud(
                self._fresh[0].message
            )
            if waited <= _CALIBRATION_WAIT and not has_lens:
                break
            with suppress(InputError):
                frames.append(self.rig.sensor_frame_for(self._fresh.popleft()))
        return frames

    def take_frames(self, now: float) -> list[MessageFrame | Refusal]:
        """Call this after each message, and now and then."""
        self._held.extend(_Held(pair, now) for pair in self._pairer.take_pairs(now))
        outcomes = []
        while self._held and (outcome := self._calibrate(self._held[0], now)):
            self._held.popleft()
            outcomes.append(outcome)
            self._has_delivered |= not isinstance(outcome, Refusal)
        return outcomes

    def adjust(self, settings: NodeSettings) -> int:
        """Return how many depth messages were dropped, as a change to the pairing does."""
        old, dropped = self.rig.settings, 0
        self.rig.adjust(settings)
        names = "sync", "sync_tolerance", "color_timeout"
        if any(getattr(settings, name) != getattr(old, name) for name in names):
            dropped, self._pairer = self._pairer.waiting, self._make_pairer(settings)
        return dropped

    def drop_images(self) -> int:
        """Return how many depth messages were waiting. The calibration stays."""
        dropped = self._pairer.waiting + len(self._held)
        self._pairer, self._faulty_since = self._make_pairer(self.rig.settings), math.inf
        self._held.clear()
        self._fresh.clear()
        return dropped

    def _calibrate(self, held: _Held, now: float) -> MessageFrame | Refusal | None:
        """Return None while the pair should wait for a CameraInfo or a transform."""
        pair, color_timeout = held.pair, self.rig.settings.color_timeout
        if not (pair.color or color_timeout):
            return Refusal(pair, UnpairedError("no colour image is near enough in time"))
        if now - held.since <= _INFO_WAIT and self._awaits_info(pair):
            return None
        try:
            frame = self.rig.frame_for(pair)
        except InputError as error:
            return self._after_waiting(_CALIBRATION_WAIT, Refusal(pair, error), now)
        if not (fault := frame.color_fault):
            self._faulty_since = math.inf
            return frame
        if not color_timeout:
            return self._after_waiting(_CALIBRATION_WAIT, Refusal(pair, fault), now)
        # To start in the depth camera's view, only to leave it at once, would upset a mapper.
        wait = color_timeout / 2
        may_pass = isinstance(fault, MissingInfoError | MissingTransformError) or not pair.color
        if may_pass and not self._has_delivered:
            wait = _COLOR_START_WAIT if self.expects_color else _CALIBRATION_WAIT
        return self._after_waiting(wait, frame, now)

    def _awaits_info(self, pair: Pair) -> bool:
        images = zip(SIDES, pair, strict=True)
        return any(self.rig.infos[side].is_still_to_come(image) for side, image in images if image)

    def _after_waiting(
        self, seconds: float, outcome: MessageFrame | Refusal, now: float
    ) -> MessageFrame | Refusal | None:
        """Start the clock of a calibration fault, and return `outcome` once that has run out."""
        self._faulty_since = min(self._faulty_since, outcome.pair.depth.time)
        return outcome if now - self._faulty_since > seconds else None
