"""A camera for the soak, and the faults that befall it. Each lasts for a `with` block."""

import time
from contextlib import contextmanager

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data

from spfnet_ros import Calibration
from spfnet_ros.arrays import to_millimetres
from spfnet_ros.geometry.transforms import matrix_to_pose
from support.faulty_node import NOT_FINITE, OUT_OF_MEMORY, asking_for
from support.ros import MILLISECOND, Driver
from support.scenes import Panel, capture, pinhole, transform

_SCENE = [Panel(3), Panel(1, x=(-0.2, 0.2), y=(-0.2, 0.2), paint=(200, 30, 30))]
_MOUNT = transform((0.03, 0, 0))


def _mode(width, height):
    rig = Calibration(pinhole(width, height), pinhole(width // 4, height // 4), _MOUNT)
    color, depth = capture(_SCENE, rig)
    return color, to_millimetres(depth), rig


COLOR, DEPTH, RIG = _mode(640, 480)
_SMALL_MODE = _mode(512, 288)


class FaultyCamera(Driver):
    pose = matrix_to_pose(_MOUNT)

    def __init__(self, bench):
        super().__init__(bench, COLOR, DEPTH, RIG)
        self.sent = {}  # when each depth image left, by its stamp
        self.is_paused, self.muted, self.color_offset = False, "none", 3 * MILLISECOND
        self.frozen_stamp = 0  # of the colour images
        self._bench = bench

    def connect(self):
        self._bench.call(ChangeState, "change_state")
        self._bench.call(SetParameters, "set_parameters")

    def ask(self, service, request):
        """Without waiting, so that the images keep their pace."""
        self._bench.clients[service].call_async(request)

    def send(self):
        if self.is_paused:
            return
        self.stamp += 33_333_333
        self.sent[self.stamp] = time.monotonic()
        for name in self.publishers:
            if self.muted in name:
                continue
            if "color" not in name:
                self.send_one(name, self.stamp)
            elif len(self.sent) % self.color_every == 0:
                self.send_one(name, self.frozen_stamp or self.stamp + self.color_offset)


def _showing(name, change):
    @contextmanager
    def fault(camera):
        change(camera)
        yield
        camera.show(COLOR, DEPTH, RIG)

    fault.__name__ = name
    return fault


def _spoilt(topic, field, value):
    return _showing(f"{topic} {field}", lambda c: setattr(c.messages[topic], field, value))


def _while(attribute, value):
    @contextmanager
    def fault(camera):
        before = getattr(camera, attribute)
        setattr(camera, attribute, value)
        yield
        setattr(camera, attribute, before)

    fault.__name__ = f"{attribute} {value}"
    return fault


@contextmanager
def loop(camera):
    camera.stamp -= 20 * 10**9 + 1  # the odd nanosecond keeps the laps' stamps apart
    yield


@contextmanager
def restart_as_best_effort(camera):
    camera.quit()
    camera.advertise(qos_profile_sensor_data)
    yield
    camera.quit()
    camera.advertise(5)


@contextmanager
def new_settings(camera):
    def set_confidence(value):
        parameters = [Parameter("min_confidence", value=value).to_parameter_msg()]
        camera.ask("set_parameters", SetParameters.Request(parameters=parameters))

    set_confidence(7.0)
    set_confidence(0.8)
    yield
    set_confidence(0.5)


@contextmanager
def deactivation(camera):
    def go(transition):
        camera.ask("change_state", ChangeState.Request(transition=Transition(id=transition)))

    go(Transition.TRANSITION_DEACTIVATE)
    yield
    go(Transition.TRANSITION_ACTIVATE)


@contextmanager
def free_running(camera):
    """The colour stamps drift through a whole period, and half of them miss the tolerance."""
    send, offset = camera.send, camera.color_offset

    def drifting_send():
        camera.color_offset = (camera.color_offset + MILLISECOND) % (66 * MILLISECOND)
        send()

    camera.send, camera.color_every = drifting_send, 2
    yield
    del camera.send
    camera.color_offset, camera.color_every = offset, 1


COLOR_FAULTS = [  # and the seconds that each lasts. None may interrupt the output.
    (_spoilt("color/image", "encoding", "h264"), 1.5),
    (_spoilt("color/camera_info", "k", [0.0] * 9), 2),
    (_while("muted", "color"), 3),
    (_while("color_every", 6), 3),
    (_while("color_offset", 700 * MILLISECOND), 2),
    (_while("color_offset", -5000 * MILLISECOND), 2),
    (_while("frozen_stamp", 1), 2),
    (free_running, 3),
]
FAULTS = [
    *COLOR_FAULTS,
    (_showing("another mode", lambda c: c.show(*_SMALL_MODE)), 3),
    (_spoilt("depth/image", "step", 7), 0.5),
    (_spoilt("depth/image", "height", 10**6), 0.5),
    (_spoilt("depth/camera_info", "width", 1280), 0.5),
    (_showing("wrong unit", lambda c: c.show(COLOR, DEPTH.astype("f4"), RIG)), 0.5),
    (_showing("no memory", lambda c: c.show(asking_for(OUT_OF_MEMORY, COLOR), DEPTH, RIG)), 0.5),
    (_showing("not finite", lambda c: c.show(asking_for(NOT_FINITE, COLOR), DEPTH, RIG)), 0.5),
    (_while("muted", "depth"), 1),
    (_while("is_paused", True), 1),
    (loop, 1),
    (restart_as_best_effort, 3),
    (new_settings, 1),
    (deactivation, 1),
]
