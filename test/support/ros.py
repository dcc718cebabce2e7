"""The real node in its own process, and a camera driver and listeners in this one."""

import secrets
import signal
import subprocess
import time
from collections import defaultdict
from functools import partial

import numpy as np
import pytest
import rclpy
import yaml
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import Header

from spfnet_ros import Calibration
from spfnet_ros.geometry.transforms import matrix_to_pose
from spfnet_ros.messages.images import decode_depth, stamp_of
from spfnet_ros.ros.main import main
from spfnet_ros.ros.messages import build
from support.processes import Forked
from support.scenes import Panel, capture, pinhole

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OUTPUTS = {
    "depth/image": Image,
    "depth/camera_info": CameraInfo,
    "color/image": Image,
    "color/camera_info": CameraInfo,
    "confidence/image": Image,
    "points": PointCloud2,
    "obstacles": PointCloud2,
    "free_space": PointCloud2,
}
MILLISECOND = 10**6
RIG = Calibration(pinhole(160, 120), pinhole(40, 30), np.eye(4))
IMAGES = capture([Panel(3), Panel(1, x=(-0.2, 0.2), paint=(200, 30, 30))], RIG)
REGISTERED = ("eye", "eye")
_PATIENCE = 90  # seconds; only a failing test waits this long


def _turned_clock(speed):
    return speed * time.monotonic()


class Bench:
    """One test's corner of the ROS graph, in a namespace of its own."""

    def __init__(self, folder):
        self.namespace = f"/test_{secrets.token_hex(4)}"
        self.node = rclpy.create_node("bench", namespace=self.namespace)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.process = None
        self.received = defaultdict(dict)  # by topic, then by stamp
        self.status = None
        self._folder = folder
        self.clients = {}
        self._log = folder / "node.log"
        self._log.touch()
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self.with_color = set()  # stamps
        self.node.create_subscription(
            CameraInfo, "spfnet/color/camera_info", lambda m: self.with_color.add(stamp_of(m)), 50
        )

    def start(self, remappings=(), node=main, clock_speed=2.5, files=(), **parameters):
        """The diagnostics' clock runs `clock_speed` times as fast as the real one."""
        file = self._folder / "parameters.yaml"
        # torch starts in half the time of the other engines, which the presets' tests take.
        parameters = {"use_sim_time": False, "engine": "torch", **parameters}
        file.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
        arguments = ["--ros-args"]
        for each in (*files, file):
            arguments += ["--params-file", str(each)]
        for rule in (f"__ns:={self.namespace}", *remappings):
            arguments += ["-r", rule]
        self._log.write_text("")
        program = partial(node, partial(_turned_clock, clock_speed))
        self.process = Forked(program, arguments, self._log, self._log)

    def run(self, command, **options):
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **options)

    def close(self):
        if self.process:
            self.process.send_signal(signal.SIGINT)
            try:
                self.process.wait(30)
            finally:
                self.process.kill()
        self.executor.shutdown()
        self.node.destroy_node()

    @property
    def log(self):
        return self._log.read_text()

    @property
    def values(self):
        return {item.key: item.value for item in self.status.values} if self.status else {}

    def counter(self, name):
        return int(self.values.get(name, 0))

    def diagnosis(self, level, words, meanwhile=lambda: None):
        self.wait_for(
            lambda: self.status and self.status.level == level and words in self.status.message,
            meanwhile,
        )
        return self.status.message

    def call(self, kind, service, **request):
        if not (client := self.clients.get(service)):
            client = self.clients[service] = self.node.create_client(kind, f"spfnet/{service}")
            answers = []  # a request sent before discovery is mutual gets no answer, so ask again
            self.wait_for(
                lambda: any(answer.done() for answer in answers),
                lambda: answers.append(client.call_async(kind.Request())),
                period=0.5,
            )
        answer = client.call_async(kind.Request(**request))
        self.wait_for(answer.done)
        return answer.result()

    def set(self, name, value):
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.call(SetParameters, "set_parameters", parameters=[parameter]).results[0]

    def listen(self, *outputs, qos=10):
        for output in outputs:
            self.listen_to(f"spfnet/{output}", OUTPUTS[output], qos, key=output)

    def listen_to(self, topic, kind, qos, key):
        store_by_stamp = self.received[key]

        def store(message):
            store_by_stamp[stamp_of(message)] = message

        self.node.create_subscription(kind, topic, store, qos)

    def wait_for(self, condition, meanwhile=lambda: None, period=0.1):
        deadline, next_call = time.monotonic() + _PATIENCE, 0
        while not (outcome := condition()):
            if time.monotonic() > deadline or (self.process.poll() is not None and not condition()):
                pytest.fail(f"the awaited thing never happened. The node said:\n{self.log}")
            if time.monotonic() >= next_call:
                next_call = time.monotonic() + period
                meanwhile()
            self.executor.spin_once(timeout_sec=0.01)
        return outcome

    def frame(self, driver, has_color=True, period=0.1):
        """Stream until one new frame has come whole on every topic listened to.

        Frames without colour, as while DDS is still connecting, count only if they are asked for.
        """
        since = driver.stamp

        def whole():
            stamps = set.intersection(*map(set, self.received.values()))
            stamps = stamps & self.with_color if has_color else stamps - self.with_color
            return max((stamp for stamp in stamps if stamp > since), default=None)

        stamp = self.wait_for(whole, driver.send, period)
        return {topic: messages[stamp] for topic, messages in self.received.items()}

    def depth(self, driver, has_color=True):
        return decode_depth(self.frame(driver, has_color)["depth/image"])

    def wait_until_known(self):
        """The node's first outputs are lost unless it has discovered the subscriptions by then.

        They were announced before this client, which it must know in order to answer.
        """
        self.call(SetParameters, "set_parameters")

    def assert_all_accounted_for(self, driver):
        """Call `wait_until_known` before the first frame."""
        self.frame(driver)
        self.wait_for(
            lambda: (
                self.counter("published") == len(self.received["depth/image"])
                and not self.counter("pending")
            )
        )

    def complaint(self, driver, words):
        self.wait_for(lambda: words in self.log, driver.send)
        return next(line for line in self.log.splitlines() if words in line)

    def publish_tf(self, links, topic="/tf_static"):
        """`links` are (parent, child, the matrix from child to parent). Returns a resender."""
        messages = pytest.importorskip("tf2_msgs.msg")
        message = messages.TFMessage(transforms=[_stamped(*link) for link in links])
        qos = LATCHED if topic == "/tf_static" else 10
        publisher = self.node.create_publisher(messages.TFMessage, topic, qos)
        publisher.publish(message)
        return lambda: publisher.publish(message)

    def _on_diagnostics(self, message):
        for status in message.status:
            if status.name == f"{self.namespace}/spfnet":
                self.status = status


class Driver:
    """Publishes one colour and depth pair again and again, with rising stamps.

    With `qos` None it waits for `advertise`, so that its messages can be changed first.
    """

    def __init__(self, bench, color, depth, calibration, frames=("eye", "tof"), qos=5, topics=None):
        self.stamp = 1000 * 10**9
        self.color_offset = 0
        self.color_every = 1  # frames
        self.messages = {}
        self.show(color, depth, calibration, frames)
        self.publishers = {}
        self._node, self._topics = bench.node, topics or {}
        if qos is not None:
            self.advertise(qos)

    def advertise(self, qos):
        for name, message in self.messages.items():
            topic = self._topics.get(name, name)
            self.publishers[name] = self._node.create_publisher(type(message), topic, qos)

    def quit(self, *names):
        for name in names or list(self.publishers):
            self._node.destroy_publisher(self.publishers.pop(name))

    def compress(self, name, image_format, data):
        header = self.messages[name].header
        self.messages[name] = CompressedImage(header=header, format=image_format, data=data)

    def show(self, color, depth, calibration, frames=("eye", "tof")):
        color_header, depth_header = (Header(frame_id=frame) for frame in frames)
        encoding = "32FC1" if depth.dtype.kind == "f" else "16UC1"
        self.messages = {
            "color/camera_info": build.info(color_header, calibration.color),
            "color/image": build.image(color_header, color, "rgb8"),
            "depth/camera_info": build.info(depth_header, calibration.depth),
            "depth/image": build.image(depth_header, depth, encoding),
        }

    def is_heard(self):
        return all(publisher.get_subscription_count() for publisher in self.publishers.values())

    def send(self):
        self.stamp += 100 * MILLISECOND
        has_color = self.stamp // (100 * MILLISECOND) % self.color_every == 0
        for name in self.publishers:
            if "color" not in name:
                self.send_one(name, self.stamp)
            elif has_color:
                self.send_one(name, self.stamp + self.color_offset)

    def send_one(self, name, stamp):
        self.messages[name].header.stamp = Time(sec=stamp // 10**9, nanosec=stamp % 10**9)
        self.publishers[name].publish(self.messages[name])


def _stamped(parent, child, matrix):
    x, y, z, qx, qy, qz, qw = matrix_to_pose(matrix)
    pose = Transform(
        translation=Vector3(x=x, y=y, z=z), rotation=Quaternion(x=qx, y=qy, z=qz, w=qw)
    )
    return TransformStamped(header=Header(frame_id=parent), child_frame_id=child, transform=pose)
