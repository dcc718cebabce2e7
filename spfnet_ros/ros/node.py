"""The node: pair on the executor's thread, enhance and publish on another."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from spfnet_ros.camera.calibration import Calibration
from spfnet_ros.camera.images import decode_color, decode_depth, stamp_of
from spfnet_ros.camera.rig import Rig, Stream
from spfnet_ros.camera.transforms import frame_name
from spfnet_ros.errors import CalibrationError, SpfnetError
from spfnet_ros.pipeline import Pipeline
from spfnet_ros.ros.outputs import Outputs
from spfnet_ros.ros.parameters import declare_settings
from spfnet_ros.ros.status import Status
from spfnet_ros.ros.subscriptions import MatchedSubscription, listen_to_tf
from spfnet_ros.ros.sync import make_pairer
from spfnet_ros.ros.worker import NewestWins

_CALIBRATION_WAIT = 1.0  # seconds that pairs may fail before it is a fault: info and TF can lag


class Frame(NamedTuple):
    color: Image
    depth: Image
    calibration: Calibration


class SpfnetNode(Node):
    def __init__(self) -> None:
        super().__init__("spfnet", automatically_declare_parameters_from_overrides=True)
        # First, because Kilted calls destroy_node even if the rest of this fails.
        self._worker = NewestWins(self._enhance)
        self._settings = declare_settings(self)
        self._pairer = make_pairer(self._settings)
        # Each thread that uses torch gets a pool of its own, and two pools halve the speed.
        self._pipeline = self._worker.call(lambda: Pipeline(self._settings))
        self._worker.call(self._pipeline.warm_up)
        self._outputs = Outputs(self, self._settings.depth_encoding)
        self._status = Status(self, self._pipeline, self._settings)
        self._pair: tuple[Image, Image] | None = None  # paired, and waiting for its calibration
        self._uncalibrated_since = math.inf

        self._inputs: list[MatchedSubscription] = []
        self._rig = Rig(
            self._subscribe(Stream("color"), self._pairer.add_color),
            self._subscribe(Stream("depth"), self._pairer.add_depth),
            self._settings,
        )
        if not listen_to_tf(self, self._rig.transforms):
            self._rig.tf_advice = "Install tf2_msgs"

        steady = Clock(clock_type=ClockType.STEADY_TIME)  # runs on while a bag is paused
        self.create_timer(0.05, self._dispatch, clock=steady)
        self.create_timer(0.2, self._match_publishers, clock=steady)
        self.create_timer(1.0, self._status.report, clock=steady)

        device = self._pipeline.device
        if device.warning:
            self.get_logger().warning(device.warning)
        # replay.launch.py starts its bag when it reads the first words of this line.
        self.get_logger().info(
            f"Running SPFNet-D on {self._pipeline.description} with {self._pipeline.weights_path}; "
            f"listening to {self._rig.color.image_topic} and {self._rig.depth.image_topic}"
        )

    def destroy_node(self) -> None:
        self._worker.stop()
        super().destroy_node()

    def _subscribe(self, stream: Stream, add: Callable[[Image, int, float], None]) -> Stream:
        def on_image(image: Image) -> None:
            now, stamp = time.monotonic(), stamp_of(image)
            self._status.received(stream.name, stamp)
            add(image, stamp, now)
            self._dispatch()

        def on_info(info: CameraInfo) -> None:
            stream.info = info

        # Info first: of messages that come together, the executor serves the older subscription.
        info = MatchedSubscription(self, CameraInfo, f"{stream.name}/camera_info", on_info)
        image = MatchedSubscription(self, Image, f"{stream.name}/image", on_image)
        stream.image_topic, stream.info_topic = image.topic, info.topic
        self._inputs += [image, info]
        self._status.watch(stream.name, image.topic)
        return stream

    def _match_publishers(self) -> None:
        for subscription in self._inputs:
            subscription.match_publishers()

    def _dispatch(self) -> None:
        now = time.monotonic()
        for pair in self._pairer.take_pairs(now):
            self._status.paired()
            if self._pair:
                self._status.count("superseded")
            self._pair = pair
        if self._pair is None:
            return
        color, depth = self._pair
        try:
            calibration = self._rig.calibration(color.header.frame_id, depth.header.frame_id)
        except CalibrationError as error:
            self._uncalibrated_since = min(self._uncalibrated_since, now)
            if now - self._uncalibrated_since > _CALIBRATION_WAIT:
                self._pair = None
                self._status.refused(str(error))
            return
        self._pair, self._uncalibrated_since = None, math.inf
        if self._worker.submit(Frame(color, depth, calibration)):
            self._status.count("superseded")

    def _enhance(self, frame: Frame) -> None:
        started = time.monotonic()
        header = Header(
            stamp=frame.depth.header.stamp, frame_id=frame_name(frame.color.header.frame_id)
        )
        try:
            color = decode_color(frame.color)
            depth = decode_depth(frame.depth, self._settings.depth_unit)
            decoded = time.monotonic()
            result = self._pipeline.process(color, depth, frame.calibration)
            in_pipeline = time.monotonic() - decoded
            self._outputs.publish(header, result)
        except SpfnetError as error:
            self._status.refused(str(error))
        except Exception as error:  # out of memory, say: the next frame may still work
            self._status.refused(f"{type(error).__name__}: {error}")
        else:
            self._status.published(result, header.frame_id, time.monotonic() - started, in_pipeline)
