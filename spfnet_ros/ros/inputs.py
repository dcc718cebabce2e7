"""From a camera's messages to calibrated frames. Each depth image is passed on or counted."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from rclpy.node import Node

from spfnet_ros.errors import InputError, MissingInfoError
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.geometry.transforms import frame_name
from spfnet_ros.messages.images import stamp_of
from spfnet_ros.messages.pairing import ColorWatch
from spfnet_ros.messages.rig import Rig
from spfnet_ros.ros.ledger import Drop, Ledger
from spfnet_ros.ros.silence import explain_missing_info
from spfnet_ros.ros.source import Source
from spfnet_ros.ros.subscriptions import listen_to_tf
from spfnet_ros.ros.sync import Arrival, make_pairer
from spfnet_ros.settings import NodeSettings

_CALIBRATION_WAIT = 1.0  # seconds that frames may fail before it is a fault: info and TF can lag
_INFO_WAIT = 0.02  # seconds for a CameraInfo that follows its image


class Frame(NamedTuple):
    color: Any  # None while colour has stopped
    depth: Any
    frame_id: str  # of the colour camera
    calibration: Calibration
    settings: NodeSettings
    arrival: float  # of the depth image, in seconds on the steady clock


class _Held(NamedTuple):
    color: Arrival | None
    depth: Arrival
    since: float


class Inputs:
    def __init__(
        self, node: Node, settings: NodeSettings, ledger: Ledger, deliver: Callable[[Frame], None]
    ) -> None:
        self._node, self._ledger, self._deliver = node, ledger, deliver
        self.settings = settings
        self._pairer = make_pairer(settings)
        self._watch = ColorWatch()
        self._last_color: Any = None  # the latest that was calibrated, or else the first
        self._held: _Held | None = None  # waiting for its calibration
        self._uncalibrated_since = math.inf
        self.sources = color, depth = (
            Source(node, "color", self._on_color, partial(self._on_info, "color")),
            Source(node, "depth", self._on_depth, partial(self._on_info, "depth")),
        )
        if shared := {color.image.topic, depth.image.topic} & {color.info.topic, depth.info.topic}:
            raise InputError(f"{min(shared)} is named both for an image and for CameraInfo")
        self._rig = Rig(color.stream, depth.stream, settings)
        self._tf = listen_to_tf(node, self._rig.transforms)
        if not self._tf:
            self._rig.tf_advice = "Install tf2_msgs"
        self.is_active = False
        self.connect()

    def start(self) -> None:
        self.is_active = True
        self.connect()

    def stop(self) -> None:
        """Let go of the images, so that a lazy driver rests. Calibration may come only once."""
        self.is_active = False
        for source in self.sources:
            source.image.close()
        self._ledger.dropped(Drop.INACTIVE, self._pairer.waiting + bool(self._held))
        self._pairer, self._held = make_pairer(self.settings), None
        self._uncalibrated_since = math.inf

    def close(self) -> None:
        for source in self.sources:
            source.info.close()
        for subscription in self._tf:
            self._node.destroy_subscription(subscription)

    def change_settings(self, settings: NodeSettings) -> None:
        old = self.settings
        if (settings.sync, settings.sync_tolerance) != (old.sync, old.sync_tolerance):
            waiting, self._pairer = self._pairer.waiting, make_pairer(settings)
            self._ledger.dropped(Drop.UNPAIRED, waiting)
        self.settings = self._rig.settings = settings

    def connect(self) -> None:
        """Call it now and then: drivers come, go and change."""
        for source in self.sources:
            source.info.open()
            if self.is_active:
                source.image.open()

    def dispatch(self) -> None:
        """Call it after each message, and now and then."""
        now = time.monotonic()
        for color, depth in self._pairer.take_pairs(now):
            self._ledger.paired((depth.stamp - color.stamp) / 1e9, depth.time - color.time)
            self._hold(_Held(color, depth, now))
        self._ledger.dropped(Drop.UNPAIRED, self._pairer.take_unpaired())
        if self._held and (
            now - self._held.since > _INFO_WAIT or not self._awaits_info(self._held)
        ):
            self._calibrate(self._held, now)

    def _on_color(self, image: Any) -> None:
        arrival = self._arrived("color", image)
        self._last_color = self._last_color or image
        self._watch.saw_color(arrival.stamp)
        self._pairer.add_color(arrival, arrival.stamp, arrival.time)
        self.dispatch()

    def _on_depth(self, image: Any) -> None:
        arrival = self._arrived("depth", image)
        if self._watch.has_stopped(arrival.stamp, self.settings.color_timeout):
            self._pairer.give_up()
            self._hold(_Held(None, arrival, arrival.time))
        else:
            self._pairer.add_depth(arrival, arrival.stamp, arrival.time)
        self.dispatch()

    def _on_info(self, stream: str) -> None:
        self._ledger.info_received(stream)
        if self._held:
            self.dispatch()

    def _arrived(self, stream: str, image: Any) -> Arrival:
        arrival = Arrival(image, stamp_of(image), time.monotonic())
        self._ledger.received(stream, arrival.stamp)
        return arrival

    def _hold(self, held: _Held) -> None:
        if self._held:
            is_stuck = self._uncalibrated_since < math.inf
            self._ledger.dropped(Drop.UNCALIBRATED if is_stuck else Drop.SUPERSEDED)
            held = held._replace(since=self._held.since)  # or a fast camera could starve us
        self._held = held

    def _awaits_info(self, held: _Held) -> bool:
        arrivals = zip(self.sources, (held.color, held.depth), strict=True)
        return any(source.awaits_info(seen.message) for source, seen in arrivals if seen)

    def _calibrate(self, held: _Held, now: float) -> None:
        color = held.color.message if held.color else None
        images = self._last_color if color is None else color, held.depth.message
        for source, image in zip(self.sources, images, strict=True):
            source.choose_info(image)
        color_frame, depth_frame = (frame_name(image.header.frame_id) for image in images)
        try:
            calibration = self._rig.calibration(color_frame, depth_frame)
        except InputError as error:
            self._uncalibrated_since = min(self._uncalibrated_since, now)
            if now - self._uncalibrated_since > _CALIBRATION_WAIT:
                self._held = None
                self._ledger.refused(Drop.UNCALIBRATED, self._explain(error))
            return
        self._held, self._uncalibrated_since, self._last_color = None, math.inf, images[0]
        self._deliver(
            Frame(color, images[1], color_frame, calibration, self.settings, held.depth.time)
        )

    def _explain(self, error: InputError) -> str:
        if not isinstance(error, MissingInfoError):
            return str(error)
        source = next(source for source in self.sources if source.stream.info is None)
        return f"{error}. {explain_missing_info(self._node, source)}"
