"""Time the live node from a camera's publishing to a mapper's receiving."""

import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray

from spfnet_ros.arrays import Array, to_metres
from spfnet_ros.benchmark.cases import Case
from spfnet_ros.benchmark.timing import Times
from spfnet_ros.errors import SpfnetError
from spfnet_ros.ros.demo import CAMERA_RATE, DemoCamera, live_node

_STREAMING = 3.0  # seconds
_REPORT_LIMIT = 30.0  # seconds to wait for the node's diagnostics


def time_live_node(case: Case, parameters: dict[str, str], frames: int) -> dict[str, object]:
    """`case` must be registered."""
    with live_node(case.calibration.color, parameters) as camera:
        clock = _PipelineClock(camera)
        rate = camera.play(case.color, to_metres(case.depth), _STREAMING).rate
        before = clock.read()
        trips = [camera.round_trip() for _ in range(frames)]
        processing, in_pipeline = (clock.read() - before).tolist()
    return {
        "publish_to_receive_ms": Times.of(trips)._asdict(),
        "outside_pipeline_ms": 1000 * (sum(trips) - in_pipeline) / frames,
        "decode_and_publish_ms": 1000 * (processing - in_pipeline) / frames,
        "camera_hz": CAMERA_RATE,
        "rate_hz": rate,
    }


class _PipelineClock:
    def __init__(self, camera: DemoCamera) -> None:
        self._camera = camera
        self._reports: list[dict[str, str]] = []
        camera.node.create_subscription(DiagnosticArray, "/diagnostics", self._store, 10)

    def read(self) -> Array:
        """The seconds that the node has spent on frames and in its pipeline, once at rest."""
        self._reports.clear()
        deadline = time.monotonic() + _REPORT_LIMIT
        while len(self._reports) < 2 or self._reports[-1] != self._reports[-2]:
            if time.monotonic() > deadline:
                raise SpfnetError("the node sends no diagnostics")
            self._camera.spin(0.1)
        return np.array(
            [self._reports[-1][f"{k}_seconds"] for k in ("processing", "pipeline")], float
        )

    def _store(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name == f"{self._camera.node.get_namespace()}/spfnet":
                self._reports.append({item.key: item.value for item in status.values})
