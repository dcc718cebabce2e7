"""Tell the user how frames are faring, in the log and on /diagnostics."""

import math
import threading
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from spfnet_ros.errors import without_figures
from spfnet_ros.pipeline import Pipeline, Result
from spfnet_ros.settings import NodeSettings

_SILENCE = 3.0  # seconds without a frame that call for an explanation
_REPEAT = 10.0  # seconds between two logs of one message
_COUNTS = ("color_received", "depth_received", "paired", "published", "superseded", "refused")


@dataclass
class _Input:
    topic: str
    arrival: float = -math.inf  # of the last image, in seconds
    stamp: float = 0.0


class Status:
    """Both the executor's thread and the inference thread call this."""

    def __init__(self, node: Node, pipeline: Pipeline, settings: NodeSettings) -> None:
        self._node, self._settings = node, settings
        self._inputs: dict[str, _Input] = {}
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._lock = threading.Lock()
        self._counts = Counter(dict.fromkeys(_COUNTS, 0))
        self._facts = {"device": pipeline.device.description, "engine": pipeline.engine.description}
        self._in_frames = self._in_pipeline = 0.0  # seconds
        self._last_published = time.monotonic()
        self._last_paired = -math.inf
        self._fault: tuple[str, float] = ("", -math.inf)
        self._logged: dict[str, float] = {}

    def watch(self, stream: str, topic: str) -> None:
        self._inputs[stream] = _Input(topic)

    def received(self, stream: str, stamp: int) -> None:
        self._inputs[stream].arrival, self._inputs[stream].stamp = time.monotonic(), stamp / 1e9
        self.count(f"{stream}_received")

    def paired(self) -> None:
        self._last_paired = time.monotonic()
        self.count("paired")

    def count(self, name: str) -> None:
        with self._lock:
            self._counts[name] += 1

    def published(self, result: Result, frame: str, seconds: float, in_pipeline: float) -> None:
        self._in_frames += seconds
        self._in_pipeline += in_pipeline
        facts = {
            "processing_seconds": f"{self._in_frames:.4f}",
            "pipeline_seconds": f"{self._in_pipeline:.4f}",
            "processing_ms": f"{seconds * 1000:.0f}",
            "coverage": f"{np.isfinite(result.depth).mean():.3f}",
            "overruled_pixels": str(result.overruled),
        }
        with self._lock:
            if not self._counts["published"]:
                height, width = result.depth.shape
                self._node.get_logger().info(f"Publishing {width}x{height} in frame {frame!r}")
            self._counts["published"] += 1
            self._facts.update(facts)
            self._last_published = time.monotonic()

    def refused(self, cause: str) -> None:
        with self._lock:
            self._counts["refused"] += 1
            self._fault = cause, time.monotonic()
            if self._is_due(cause):
                self._node.get_logger().error(f"Dropped a frame: {cause}")

    def report(self) -> None:
        with self._lock:
            now = time.monotonic()
            level, text = DiagnosticStatus.OK, "publishing"
            if now - self._fault[1] < _SILENCE:
                level, text = DiagnosticStatus.ERROR, self._fault[0]
            elif now - self._last_published > _SILENCE:
                level, text = DiagnosticStatus.WARN, self._explain_silence(now)
                if self._is_due(text):
                    self._node.get_logger().warning(f"No output: {text}")
            elif not self._counts["published"]:
                text = "waiting for the first frame"
            values = self._facts | {name: str(count) for name, count in self._counts.items()}
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name(),
            message=text,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _explain_silence(self, now: float) -> str:
        if quiet := [seen.topic for seen in self._inputs.values() if now - seen.arrival > _SILENCE]:
            return f"no images on {' or '.join(quiet)}"
        if now - self._last_paired < _SILENCE:
            return "frames are paired, but none has been finished yet"
        color, depth = self._inputs["color"], self._inputs["depth"]
        offset = (depth.stamp - depth.arrival) - (color.stamp - color.arrival)
        return (
            f"nothing pairs: depth stamps run {offset * 1000:+.0f} ms from the colour stamps that "
            f"arrive with them, with sync {self._settings.sync} and sync_tolerance "
            f"{self._settings.sync_tolerance:g} s. A gap of more than a frame means that the "
            "clocks differ or that one stream is late; mend that, not the tolerance"
        )

    def _is_due(self, text: str) -> bool:
        now, key = time.monotonic(), without_figures(text)
        self._logged = {old: at for old, at in self._logged.items() if now - at < _REPEAT}
        is_due = key not in self._logged
        self._logged.setdefault(key, now)
        return is_due
