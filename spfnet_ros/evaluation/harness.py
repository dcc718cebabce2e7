"""Run the real node in another process, play a camera to it, and collect what it publishes."""

import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import rclpy
import sensor_msgs.msg
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from spfnet_ros.arrays import Array, Color, Depth, size_of, to_millimetres
from spfnet_ros.errors import SpfnetError
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.messages.images import decode_depth, stamp_of
from spfnet_ros.messages.outputs import OUTPUTS
from spfnet_ros.ros.isolation import confine_to_this_machine
from spfnet_ros.ros.messages import build
from spfnet_ros.ros.status import CANNOT_START
from spfnet_ros.ros.transport import carry_large_messages

CAMERA_RATE = 30.0  # Hz
_START_LIMIT = 120.0  # seconds for the node's first answer, on a cold disk


class Playback(NamedTuple):
    depth: Depth  # the node's last answer
    rate: float  # answers per second, after the first
    ages: list[float]  # seconds from each answer's stamp to its arrival


class NodeHarness:
    """A ToF camera. It registers its depth itself, unless `play` is given a sensor."""

    def __init__(self, node: Node, camera: Camera, process: "subprocess.Popen[bytes]") -> None:
        self.node, self._camera, self.process = node, camera, process
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(self.node)
        self._publishers = [
            self.node.create_publisher(kind, f"{stream}/{topic}", 2)
            for stream in ("color", "depth")
            for kind, topic in ((CameraInfo, "camera_info"), (Image, "image"))
        ]
        self._answers: list[Image] = []
        self._status = ""
        self.on_diagnostics(lambda message, _: setattr(self, "_status", message))
        self._colored: set[int] = set()  # stamps of the answers that had their colour image
        self.node.create_subscription(Image, "spfnet/depth/image", self._answers.append, 5)
        self.node.create_subscription(
            CameraInfo,
            "spfnet/color/camera_info",
            lambda info: self._colored.add(stamp_of(info)),
            5,
        )

    def play(
        self, color: Color, depth: Depth, seconds: float, sensor: Camera | None = None
    ) -> Playback:
        """Publish one pair over and over, until `seconds` after the node's first answer to it."""
        header = Header(frame_id="camera_color_optical_frame")
        self._messages = [
            build.info(header, self._camera),
            build.image(header, color, "rgb8" if color.shape[2] == 3 else "bgra8"),
            build.info(header, sensor or self._camera.resized(size_of(depth))),
            build.image(header, to_millimetres(depth), "16UC1"),
        ]
        first_stamp, deadline = time.time_ns(), time.monotonic() + _START_LIMIT
        arrivals: list[float] = []
        ages, next_frame = [], 0.0
        while len(arrivals) < 2 or arrivals[-1] - arrivals[0] < seconds:
            now = time.monotonic()
            self._check_progress(deadline)
            if now >= next_frame:
                next_frame = max(next_frame + 1 / CAMERA_RATE, now)
                self._publish()
            self.spin(max(next_frame - time.monotonic(), 0))
            # While DDS is still connecting, depth may reach the node without its colour.
            is_enhanced = self._answers and stamp_of(self._answers[-1]) in self._colored
            if is_enhanced and stamp_of(answer := self._answers.pop()) >= first_stamp:
                latest = answer
                arrivals.append(time.monotonic())
                ages.append((time.time_ns() - stamp_of(answer)) / 1e9)
                deadline = arrivals[-1] + _START_LIMIT
        rate = (len(arrivals) - 1) / (arrivals[-1] - arrivals[0])
        return Playback(decode_depth(latest), rate, ages)

    def round_trip(self) -> float:
        """Seconds from publishing the last pair once more to having the node's answer."""
        started = time.monotonic()
        stamp = self._publish()
        while not self._answers or stamp_of(self._answers.pop()) != stamp:
            self._check_progress(started + _START_LIMIT)
            self.spin(1)
        return time.monotonic() - started

    def on_diagnostics(self, callback: Callable[[str, dict[str, str]], None]) -> None:
        """Call `callback` with the message and the values of each of the node's reports."""

        def unpack(report: DiagnosticArray) -> None:
            for status in report.status:
                if status.name == f"{self.node.get_namespace()}/spfnet":
                    callback(status.message, {item.key: item.value for item in status.values})

        self.node.create_subscription(DiagnosticArray, "/diagnostics", unpack, 10)

    def subscribe_to(self, topics: Iterable[str]) -> None:
        """The messages are left as bytes, since this process shares the node's cores."""
        for topic in topics:
            kind = getattr(sensor_msgs.msg, OUTPUTS[topic])
            self.node.create_subscription(kind, f"spfnet/{topic}", lambda _: None, 1, raw=True)

    def best_effort_color(self) -> Any:
        """Add a second publisher of colour images, with the QoS that most drivers use."""
        return self.node.create_publisher(Image, "color/image", qos_profile_sensor_data)

    def spin(self, seconds: float) -> None:
        self._executor.spin_once(timeout_sec=seconds)

    def _publish(self) -> int:
        sec, nanosec = divmod(stamp := time.time_ns(), 10**9)
        for publisher, message in zip(self._publishers, self._messages, strict=True):
            message.header.stamp = Time(sec=sec, nanosec=nanosec)
            publisher.publish(message)
        return stamp

    def _check_progress(self, deadline: float) -> None:
        if self.process.poll() is not None or self._status.startswith(CANNOT_START):
            raise SpfnetError("the node stopped: its message is above")
        if time.monotonic() > deadline:
            raise SpfnetError(f"the node published nothing for {_START_LIMIT:.0f} s")


def image_message(pixels: Array, encoding: str) -> Any:
    return build.image(Header(), pixels, encoding)


@contextmanager
def live_node(camera: Camera, parameters: dict[str, str]) -> Iterator[NodeHarness]:
    confine_to_this_machine()
    carry_large_messages()
    namespace = f"/demo_{secrets.token_hex(4)}"
    command = [sys.executable, "-m", "spfnet_ros.ros.main", "--ros-args"]
    command += ["-r", f"__ns:={namespace}"]
    for name, text in parameters.items():
        quoted = text.replace("'", "''")  # ROS reads the value as YAML
        command += ["-p", f"{name}:='{quoted}'"]
    context = Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = Node("demo_camera", namespace=namespace, context=context)
    with subprocess.Popen(command) as process:
        try:
            yield NodeHarness(node, camera, process)
        finally:
            process.terminate()
            node.destroy_node()
            context.shutdown()
