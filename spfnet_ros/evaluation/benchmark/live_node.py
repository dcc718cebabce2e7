"""Time the live node as a camera, a mapper and a user at the terminal meet it."""

import signal
import time
from collections.abc import Callable

import numpy as np
import psutil

from spfnet_ros.arrays import Array, to_metres
from spfnet_ros.errors import SpfnetError
from spfnet_ros.evaluation.benchmark.cases import Case
from spfnet_ros.evaluation.benchmark.timing import Times, seconds_for
from spfnet_ros.evaluation.harness import CAMERA_RATE, NodeHarness, image_message, live_node
from spfnet_ros.geometry.transforms import matrix_to_pose
from spfnet_ros.messages.outputs import OPTIONAL_OUTPUTS

_STREAMING = 3.0  # seconds
_REPORT_LIMIT = 30.0  # seconds to wait for the node's diagnostics
_CONNECTING = 10.0  # seconds to wait for a first large image to arrive
_LARGE = 720, 1280
_TOTALS = "processing_seconds", "pipeline_seconds", "color_received"


def time_live_node(case: Case, parameters: dict[str, str], frames: int) -> dict[str, object]:
    """`case` must be registered."""
    with live_node(case.calibration.color, parameters) as camera:
        reports = _Reports(camera)
        playback = camera.play(case.color, to_metres(case.depth), _STREAMING)
        camera.round_trip()  # a slow model may still be on the stream's last frames
        before = reports.totals()
        trips = [camera.round_trip() for _ in range(frames)]
        silence = seconds_for(lambda: reports.wait_until(lambda: "No output" in reports.message))
        processing, in_pipeline, _ = (reports.totals() - before).tolist()
        share = _share_of_large_images(camera, reports, frames)
        camera.process.send_signal(signal.SIGINT)
        exiting = seconds_for(camera.process.wait)
    depth = np.ones(_LARGE, np.float32)
    fillings = [seconds_for(lambda: image_message(depth, "32FC1")) for _ in range(frames)]
    return {
        "publish_to_receive_ms": Times.of(trips)._asdict(),
        "outside_pipeline_ms": 1000 * (sum(trips) - in_pipeline) / frames,
        "decode_and_publish_ms": 1000 * (processing - in_pipeline) / frames,
        "camera_hz": CAMERA_RATE,
        "rate_hz": playback.rate,
        # The first two have waited for the engine to fit itself to their size.
        "output_age_ms": Times.of(playback.ages[2:] or playback.ages)._asdict(),
        "large_images_received": share,
        "fill_message_ms": Times.of(fillings).median,
        "explain_silence_ms": 1000 * silence,
        "exit_ms": 1000 * exiting,
    }


def time_under_load(case: Case, parameters: dict[str, str]) -> dict[str, object]:
    """From the node's start to its rate with the cloud subscribed, and then with every output."""
    rig, started = case.calibration, time.monotonic()
    pose = " ".join(map(str, matrix_to_pose(np.asarray(rig.depth_to_color))))
    with live_node(
        rig.color, parameters | {"depth_to_color": pose, "registered": "false"}
    ) as camera:
        frame = case.color, to_metres(case.depth)
        camera.play(*frame, 0, rig.depth)
        starting = time.monotonic() - started
        playbacks = []
        for topics in (["points"], set(OPTIONAL_OUTPUTS) - {"points"}):
            camera.subscribe_to(topics)
            camera.play(*frame, _STREAMING / 3, rig.depth)  # while DDS connects
            playbacks.append(camera.play(*frame, _STREAMING, rig.depth))
        with_cloud, playback = playbacks
        memory = psutil.Process(camera.process.pid).memory_info().rss
    return {
        "node_start_s": starting,
        "node_cloud_rate_hz": with_cloud.rate,
        "node_rate_hz": playback.rate,
        "node_age_ms": Times.of(playback.ages).median,
        "node_memory_mb": memory / 2**20,
    }


class _Reports:
    """The node's diagnostics."""

    def __init__(self, camera: NodeHarness) -> None:
        self._camera = camera
        self._totals: list[list[str]] = []
        self.message = self.color_received = ""
        camera.on_diagnostics(self._store)

    def totals(self) -> Array:
        """Those of `_TOTALS`, once the node is at rest."""
        self._totals.clear()
        self.wait_until(lambda: len(self._totals) > 1 and self._totals[-1] == self._totals[-2])
        return np.array(self._totals[-1], float)

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _REPORT_LIMIT
        while not condition():
            if time.monotonic() > deadline:
                raise SpfnetError("the node has stopped answering")
            self._camera.spin(0.1)

    def _store(self, message: str, values: dict[str, str]) -> None:
        self._totals.append([values[name] for name in _TOTALS])
        self.message, self.color_received = message, values["color_received"]


def _share_of_large_images(camera: NodeHarness, reports: _Reports, count: int) -> float:
    publisher = camera.best_effort_color()
    image = image_message(np.zeros((*_LARGE, 3), np.uint8), "rgb8")
    reports.wait_until(publisher.get_subscription_count)
    # The node's side of the connection comes later, and what is sent until then is no loss.
    earlier, deadline = reports.color_received, time.monotonic() + _CONNECTING
    while reports.color_received == earlier and time.monotonic() < deadline:
        publisher.publish(image)
        camera.spin(0.2)
    before, started = reports.totals(), time.monotonic()
    for number in range(count):
        time.sleep(max(started + number / CAMERA_RATE - time.monotonic(), 0))
        publisher.publish(image)
    return float((reports.totals() - before)[-1] / count)
