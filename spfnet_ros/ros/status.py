"""Tell the user how frames are faring, in the log and on /diagnostics."""

import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from spfnet_ros.errors import without_figures
from spfnet_ros.ros import silence
from spfnet_ros.ros.inputs import Inputs
from spfnet_ros.ros.ledger import WINDOW, Ledger, Publication

_REPEAT = 10.0  # seconds between two logs of one message
_MOST_LOGGED = 20  # different messages in that time


class Status:
    def __init__(self, node: Node, ledger: Ledger) -> None:
        self._node, self._ledger = node, ledger
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged: dict[str, float] = {}
        self._announced = ""

    def report(self, inputs: Inputs | None) -> None:
        """Call it once a second. `inputs` is None while the node is unconfigured."""
        logger, faults = self._node.get_logger(), self._ledger.faults.events()
        if recent := self._ledger.publications.events():
            self._announce(recent[-1])
        for fault in filter(self._is_due, faults):
            logger.error(fault)
        if faults:
            level, text = DiagnosticStatus.ERROR, faults[-1]
        elif not (inputs and inputs.is_active):
            level, text = DiagnosticStatus.OK, "inactive" if inputs else "unconfigured"
        elif text := self._warning(inputs, recent):
            level = DiagnosticStatus.WARN
            if self._is_due(text):
                logger.warning(text)
        else:
            level, text = DiagnosticStatus.OK, "publishing" if recent else "waiting for a frame"
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name(),
            message=text,
            hardware_id=inputs.sources[1].image.topic if inputs else "",
            values=[KeyValue(key=key, value=value) for key, value in self._ledger.values().items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _announce(self, latest: Publication) -> None:
        text = "Publishing {}x{} in frame {!r}".format(*latest.size, latest.frame_id)
        if latest.had_color and text != self._announced:
            self._node.get_logger().info(text)
        self._announced = text if latest.had_color else ""

    def _warning(self, inputs: Inputs, recent: list[Publication]) -> str:
        if not recent:
            is_overdue = time.monotonic() - self._ledger.active_since > WINDOW
            cause = self._explain_silence(inputs) if is_overdue else ""
            return cause and f"No output: {cause}"
        if not recent[-1].had_color:
            cause = silence.explain_no_color(self._node, self._ledger, inputs.sources[0])
            return f"Colour has stopped, so the output is the sensor's own depth: {cause}"
        if all(publication.emptiness for publication in recent):
            return f"The output is empty: {recent[-1].emptiness}"
        losses = (silence.explain_loss(self._ledger, source) for source in inputs.sources)
        return max(losses) or silence.explain_lag(self._ledger)

    def _explain_silence(self, inputs: Inputs) -> str:
        stamps = self._ledger.stamps
        if quiet := [source for source in inputs.sources if not stamps[source.stream.name].rate()]:
            return silence.explain_no_images(self._node, quiet)
        if min(recent.age() for recent in stamps.values()) < WINDOW / 2:
            return ""  # the camera has only just started
        if self._ledger.offsets.events():
            is_slow = self._ledger.offsets.age() > WINDOW / 2  # or else pairing has just resumed
            return "frames pair, but none has been finished for seconds. Lower max_width" * is_slow
        return silence.explain_no_pairs(self._ledger, inputs.settings)

    def _is_due(self, text: str) -> bool:
        now, key = time.monotonic(), without_figures(text)
        self._logged = {old: at for old, at in self._logged.items() if now - at < _REPEAT}
        is_due = key not in self._logged and len(self._logged) < _MOST_LOGGED
        if is_due:
            self._logged[key] = now
        return is_due
