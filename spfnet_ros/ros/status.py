"""Tell the user how frames are faring, in the log and on /diagnostics."""

import math

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from spfnet_ros.errors import without_figures
from spfnet_ros.messages.unpaired import explain_unpaired
from spfnet_ros.ros import silence
from spfnet_ros.ros.alignment import explain_misalignment
from spfnet_ros.ros.inputs import Inputs
from spfnet_ros.ros.ledger import WINDOW, Ledger, Publication

CANNOT_START = "The network cannot start"

_PERIOD = 1.0  # seconds between two reports
_REPEAT = 10.0  # seconds between two logs of one message
_MOST_LOGGED = 20  # different messages in that time
_TOLERATED_SHARE = 0.1  # of frames without colour: every camera loses an image now and then


class Status:
    """All its times are on the ledger's clock."""

    def __init__(self, node: Node, ledger: Ledger) -> None:
        self._node, self._ledger = node, ledger
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._next_report = ledger.clock() + _PERIOD
        self._logged: dict[str, float] = {}
        self._announced = self._logged_fallback = ""
        self._announced_until = -math.inf
        self._logged_doubts: set[str] = set()

    def report_if_due(self, inputs: Inputs | None) -> None:
        """`inputs` is None while the node is unconfigured."""
        now = self._ledger.clock()
        if now < self._next_report:
            return
        self._next_report = max(self._next_report, now - _PERIOD / 2) + _PERIOD
        self.log_fallback()
        recent, values = self._ledger.publications.events(), self._ledger.values()
        for at, publication in self._ledger.publications.timed():
            if at > self._announced_until:
                self._announce(publication)
                self._announced_until = at
        if inputs and (cause := self._explain_no_color(inputs, recent)):
            values["without_color_cause"] = cause
        level, text = self._assess(inputs, recent)
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name(),
            message=text,
            hardware_id=inputs.cameras["depth"].image.topic if inputs else "",
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def log_fallback(self) -> None:
        cause = self._ledger.network.backend.fallback if self._ledger.network else ""
        if cause and cause != self._logged_fallback:
            self._node.get_logger().warning(f"Falling back to the CPU, because {cause}")
        self._logged_fallback = cause

    def _assess(self, inputs: Inputs | None, recent: list[Publication]) -> tuple[bytes, str]:
        """Choose the level and the message, and log those that are not OK."""
        logger, errors = self._node.get_logger(), self._errors(inputs, recent)
        for error in filter(self._is_due, errors):
            logger.error(error)
        doubts = list(dict.fromkeys(self._ledger.doubts.events()))
        for doubt in doubts:
            if without_figures(doubt) not in self._logged_doubts:
                self._logged_doubts.add(without_figures(doubt))
                logger.warning(doubt)
        if errors:
            return DiagnosticStatus.ERROR, errors[-1]
        if not (inputs and inputs.is_active):
            return DiagnosticStatus.OK, "inactive" if inputs else "unconfigured"
        if not self._ledger.network:
            return DiagnosticStatus.OK, "starting the network"
        if warning := self._warning(inputs, recent):
            if self._is_due(warning):
                logger.warning(warning)
            return DiagnosticStatus.WARN, warning
        if doubts:
            return DiagnosticStatus.WARN, ". Also, ".join(doubts)
        return DiagnosticStatus.OK, "publishing" if recent else "waiting for a frame"

    def _errors(self, inputs: Inputs | None, recent: list[Publication]) -> list[str]:
        errors, network = [], self._ledger.network
        if cause := self._ledger.start_failure:
            errors.append(f"{CANNOT_START}, so only the costmap's clouds go on: {cause}")
        if network and network.backend.has_lost_gpu:
            errors.append(
                f"The GPU failed, so the network runs on the CPU: {network.backend.fallback}. "
                "Restart the node to try the GPU again"
            )
        faults = [each.color_fault for each in recent if each.was_paired and each.color_fault]
        if inputs and faults:
            errors.append(f"Publishing without colour: {inputs.explain(faults[-1])}")
        return errors + self._ledger.faults.events()

    def _warning(self, inputs: Inputs, recent: list[Publication]) -> str:
        if not recent:
            is_overdue = self._ledger.clock() - self._ledger.active_since > WINDOW
            cause = self._explain_silence(inputs) if is_overdue else ""
            return cause and f"No output: {cause}"
        if all(publication.emptiness for publication in recent):
            return f"The output is empty: {recent[-1].emptiness}"
        if (share := self._ledger.share_without_color()) > _TOLERATED_SHARE:
            return f"{share:.0%} of frames have no colour: {self._explain_no_color(inputs, recent)}"
        losses = (silence.explain_loss(self._ledger, camera) for camera in inputs.cameras.values())
        if warning := max(losses) or silence.explain_lag(self._ledger):
            return warning
        topics = [
            part.topic for each in inputs.cameras.values() for part in (each.image, each.info)
        ]
        if warning := explain_misalignment(recent[-1].alignment, topics):
            return warning
        if (network := self._ledger.network) and network.backend.fallback:
            return f"Running on {network.description}, because {network.backend.fallback}"
        return ""

    def _explain_no_color(self, inputs: Inputs, recent: list[Publication]) -> str:
        """Return an empty text if every recent frame had colour."""
        if not (alone := [each for each in recent if not each.had_color]):
            return ""
        latest, colors, depths = alone[-1], *self._ledger.timelines()
        fault = latest.color_fault and inputs.explain(latest.color_fault)
        if latest.was_paired:
            return fault or ""
        if colors.stamps and depths.stamps and self._ledger.images["color"].silence() < WINDOW / 2:
            cause = explain_unpaired(colors, depths, inputs.settings)
        else:
            cause = silence.explain_no_images(self._node, [inputs.cameras["color"]])
        if not fault:
            return cause
        if not latest.is_in_own_view:
            return f"{cause}. Also, {fault}"
        return f"{cause}. The output is in the depth camera's view, because {fault}"

    def _explain_silence(self, inputs: Inputs) -> str:
        images = self._ledger.images
        needed = ["depth"] if inputs.settings.color_timeout else ["color", "depth"]
        quiet = [camera for side, camera in inputs.cameras.items() if not images[side].rate()]
        if any(camera.side in needed for camera in quiet):
            return silence.explain_no_images(self._node, quiet)
        if images["depth"].age() < WINDOW / 2:
            return ""  # the camera has only just started
        if not (inputs.settings.color_timeout or self._ledger.stamp_offsets.events()):
            cause = explain_unpaired(*self._ledger.timelines(), inputs.settings)
            return f"nothing pairs, and color_timeout is 0: {cause}"
        if self._ledger.deliveries.age() > WINDOW / 2:
            return (
                "frames come in, but none has been finished for seconds. "
                "The first of each size is slow. If this lasts, lower max_width"
            )
        return ""

    def _announce(self, latest: Publication) -> None:
        view = "{}x{} in frame {!r}".format(*latest.size, latest.frame_id)
        if not self._announced:
            self._node.get_logger().info(f"Publishing {view}")
        elif view != self._announced:
            self._node.get_logger().warning(
                f"Publishing {view}. The output has changed from {self._announced}: restart any "
                "mapper that takes its camera to be constant"
            )
        self._announced = view

    def _is_due(self, text: str) -> bool:
        now, key = self._ledger.clock(), without_figures(text)
        self._logged = {old: at for old, at in self._logged.items() if now - at < _REPEAT}
        is_due = key not in self._logged and len(self._logged) < _MOST_LOGGED
        if is_due:
            self._logged[key] = now
        return is_due
