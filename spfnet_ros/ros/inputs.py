"""The node's subscriptions, on the executor's thread. Each depth image is passed on or counted."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node

from spfnet_ros.errors import InputError, MissingInfoError, UnpairedError
from spfnet_ros.messages.camera_state import SIDES, CameraTopics, Side
from spfnet_ros.messages.frames import MessageFrame, SensorFrame
from spfnet_ros.messages.intake import Intake, Refusal
from spfnet_ros.messages.rig import Rig
from spfnet_ros.ros.ledger import Drop, Ledger
from spfnet_ros.ros.silence import explain_missing_info
from spfnet_ros.ros.subscriptions import CameraSubscriptions, listen_to_tf
from spfnet_ros.ros.sync import make_pairer
from spfnet_ros.settings import NodeSettings


class Inputs:
    def __init__(
        self,
        node: Node,
        settings: NodeSettings,
        ledger: Ledger,
        deliver: Callable[[MessageFrame], None],
        deliver_to_costmap: Callable[[SensorFrame], None],
    ) -> None:
        self._node, self._ledger = node, ledger
        self._deliver, self._deliver_to_costmap = deliver, deliver_to_costmap
        self.cameras = {
            side: CameraSubscriptions.of(
                node, side, partial(self._on_image, side), partial(self._on_info, side)
            )
            for side in SIDES
        }
        topics = {s: CameraTopics(c.image.topic, c.info.topic) for s, c in self.cameras.items()}
        if shared := {t.image for t in topics.values()} & {t.info for t in topics.values()}:
            raise InputError(f"{min(shared)} is named both for an image and for CameraInfo")
        if topics["color"].image == topics["depth"].image:
            raise InputError(f"{topics['depth'].image} is named both as colour and as depth")
        rig = Rig(settings, topics)
        self._intake = Intake(rig, make_pairer)
        self._tf = listen_to_tf(node, rig.transforms)
        if not self._tf:
            rig.tf_advice = "Install tf2_msgs"
        self.is_active = False
        self.connect()

    @property
    def settings(self) -> NodeSettings:
        return self._intake.rig.settings

    def start(self) -> None:
        self.is_active = True
        self.connect()

    def stop(self) -> None:
        """Unsubscribe from images, so that a lazy driver rests. CameraInfo may come only once."""
        self.is_active = False
        for camera in self.cameras.values():
            camera.image.close()
        self._ledger.dropped(Drop.INACTIVE, self._intake.drop_images())

    def close(self) -> None:
        for camera in self.cameras.values():
            camera.info.close()
        for subscription in self._tf:
            self._node.destroy_subscription(subscription)

    def change_settings(self, settings: NodeSettings) -> None:
        self._ledger.dropped(Drop.UNPAIRED, self._intake.adjust(settings))

    def connect(self) -> None:
        """Match the subscriptions to their publishers. Drivers come, go and change."""
        for camera in self.cameras.values():
            camera.info.open()
            if self.is_active:
                camera.image.open()
        self._intake.expects_color = bool(
            self.settings.color_info or self.cameras["color"].info.publishers()
        )

    def dispatch(self) -> None:
        """Deliver the frames that are ready. A timer calls this too, for those that time out."""
        for frame in self._intake.take_sensor_frames(time.monotonic()):
            self._deliver_to_costmap(frame)
        for outcome in self._intake.take_frames(time.monotonic()):
            self._ledger.settled(outcome.pair)
            if isinstance(outcome, Refusal):
                self._count(outcome)
            else:
                for doubt in outcome.doubts:
                    self._ledger.doubts.add(doubt)
                self._deliver(outcome)

    def _on_image(self, side: Side, image: Any) -> None:
        self._ledger.received(side, self._intake.add_image(side, image, time.monotonic()))
        self.dispatch()

    def _on_info(self, side: Side, info: Any) -> None:
        self._intake.add_camera_info(side, info, time.monotonic())
        self._ledger.info_received(side)
        self.dispatch()

    def _count(self, refusal: Refusal) -> None:
        if isinstance(refusal.error, UnpairedError):
            self._ledger.dropped(Drop.UNPAIRED)
        else:
            self._ledger.refused(Drop.UNCALIBRATED, self.explain(refusal.error))

    def explain(self, error: InputError) -> str:
        """Add to a missing CameraInfo what the ROS graph says of it."""
        if not isinstance(error, MissingInfoError):
            return str(error)
        camera = next(
            each for each in self.cameras.values() if str(error).endswith(each.info.topic)
        )
        return f"{error}. {explain_missing_info(self._node, camera)}"
