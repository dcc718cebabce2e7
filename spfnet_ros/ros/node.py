"""The lifecycle node: it pairs on the executor's thread, and has one more for each answer."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock as RosClock
from rclpy.clock import ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from spfnet_ros.errors import InputError, SpfnetError
from spfnet_ros.messages.frames import MessageFrame
from spfnet_ros.ros.costmap import CostmapFeed
from spfnet_ros.ros.enhancer import Enhancer
from spfnet_ros.ros.inputs import Inputs
from spfnet_ros.ros.ledger import Clock, Drop, Ledger, describe_error
from spfnet_ros.ros.parameters import Parameters
from spfnet_ros.ros.publishers import Publishers
from spfnet_ros.ros.status import Status
from spfnet_ros.ros.worker import NewestWins
from spfnet_ros.settings import NodeSettings

_LAST_FRAME = 0.7  # seconds that the frame in hand may delay Ctrl-C


class SpfnetNode(LifecycleNode):
    """Configured, it holds the network and gathers calibration. Active, it also takes images."""

    def __init__(self, stop: threading.Event, clock: Clock) -> None:
        """`clock` times the diagnostics alone."""
        self._stop = stop
        # First, because Kilted calls destroy_node even if the rest of this fails.
        self._worker = NewestWins(self._enhance, lambda frame: frame.has_color, stop)
        self._costmap: CostmapFeed | None = None
        super().__init__("spfnet", automatically_declare_parameters_from_overrides=True)
        self._settings = Parameters(self, self._change_settings)
        self._ledger = Ledger(clock)
        self._status = Status(self, self._ledger)
        self._inputs: Inputs | None = None
        self._outputs: Publishers | None = None
        self._starting: Future[Enhancer] | None = None
        self._enhancer: Enhancer | None = None
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = self._refusing_politely(service.callback)
        steady = RosClock(clock_type=ClockType.STEADY_TIME)  # runs on while a bag is paused
        self.create_timer(0.025, self._tick, clock=steady)
        self.create_timer(0.2, lambda: self._inputs and self._inputs.connect(), clock=steady)

    def run(self) -> None:
        """Spin until `stop` is set."""
        if self._settings.current.autostart:
            # Outside the transition, so that the costmap is fed while the network is starting.
            self._configure()
            self.trigger_configure()
            if self.trigger_activate() != TransitionCallbackReturn.SUCCESS:
                raise SpfnetError(". ".join(self._ledger.faults.events()))
        else:
            self.get_logger().info("autostart is false: waiting to be configured and activated")
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        while not self._stop.is_set():
            if self._starting and self._starting.done():
                try:
                    self._finish_starting()
                except Exception as error:  # a robot with no map can still avoid obstacles
                    self._ledger.start_failure, self._starting = describe_error(error), None
            try:
                executor.spin_once(timeout_sec=0.1)
            except Exception as error:  # such as a message whose text is not UTF-8
                self._ledger.fault(f"A callback failed: {describe_error(error)}")

    def on_configure(self, state: Any) -> Any:
        try:
            if not self._inputs:
                self._configure()
                self._worker.call(lambda: None)  # waits for the network
                self._finish_starting()
        except Exception as error:
            self._release()
            self._ledger.fault(f"Cannot configure: {describe_error(error)}")
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: Any) -> Any:
        assert self._inputs
        try:
            self._inputs.start()
        except Exception as error:  # rclpy would swallow it
            self._inputs.stop()
            self._ledger.fault(f"Cannot activate: {describe_error(error)}")
            return TransitionCallbackReturn.FAILURE
        self._announce_if_ready()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> Any:
        if self._inputs:
            self._inputs.stop()
        self._ledger.dropped(Drop.INACTIVE, self._worker.withdraw())
        if self._costmap:
            self._costmap.worker.finish(_LAST_FRAME)
        if self._enhancer:  # this also waits for the frame in hand, so that none follows the answer
            self._worker.call(self._enhancer.stream.reset)
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        self._release()
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> Any:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    on_error = on_shutdown

    def destroy_node(self) -> None:
        self._worker.finish(_LAST_FRAME)
        if self._costmap:
            self._costmap.worker.finish(_LAST_FRAME)
        super().destroy_node()
        # rclpy leaves this holding the DDS participant, whose segment would stay in /dev/shm.
        self._state_machine = None

    def _configure(self) -> None:
        settings = self._settings.current
        self._outputs = publishers = Publishers(self)
        self._costmap = CostmapFeed(publishers, self._ledger, self._stop)
        self._inputs = Inputs(self, settings, self._ledger, self._submit, self._costmap.submit)
        # Each thread that uses torch gets a pool of its own, and two pools halve the speed.
        self._starting = self._worker.start(lambda: Enhancer(settings, publishers, self._ledger))

    def _finish_starting(self) -> None:
        assert self._starting
        self._enhancer, self._starting = self._starting.result(), None
        if warning := self._enhancer.stream.pipeline.network.backend.warning:
            self.get_logger().warning(warning)
        self._status.log_fallback()
        self._announce_if_ready()

    def _announce_if_ready(self) -> None:
        if not (self._enhancer and self._inputs and self._inputs.is_active):
            return
        self._ledger.active_since = self._ledger.clock()
        color, depth = (camera.image.topic for camera in self._inputs.cameras.values())
        network = self._enhancer.stream.pipeline.network
        model = network.descriptor.describe(self._inputs.settings.network_range)
        # replay.launch.py starts its bag when it reads "listening to".
        self.get_logger().info(
            f"Running {model} on {network.description} with "
            f"{network.weights_path}; listening to {color} and {depth}"
        )

    def _release(self) -> None:
        for part in (self._inputs, self._outputs):
            if part:
                part.close()
        self._inputs = self._outputs = self._costmap = self._starting = self._enhancer = None
        self._worker.call(lambda: None)  # waits for a network that is still starting
        self._ledger.network, self._ledger.start_failure = None, ""
        self._worker.call(Enhancer.free_memory)

    def _tick(self) -> None:
        if self._inputs:
            self._inputs.dispatch()
        self._status.report_if_due(self._inputs)

    def _submit(self, frame: MessageFrame) -> None:
        if self._enhancer:
            self._ledger.deliveries.add(None)
        self._ledger.dropped(Drop.SUPERSEDED, self._worker.submit(frame) if self._enhancer else 1)

    def _enhance(self, frame: MessageFrame) -> None:
        assert self._enhancer
        self._enhancer.handle(frame)

    def _change_settings(self, old: NodeSettings, new: NodeSettings) -> None:
        if not self._inputs:
            return
        if name := new.engine_change(old):
            raise InputError(
                f"{name} can change only while the node is unconfigured: deactivate it and "
                "clean it up first, or start it again"
            )
        self._inputs.change_settings(new)

    def _refusing_politely(self, change_state: Callable[[Any, Any], Any]) -> Any:
        """rclpy raises at a transition that the state forbids, and its caller waits for ever."""

        def answer(request: Any, response: Any) -> Any:
            try:
                return change_state(request, response)
            except RuntimeError:
                self.get_logger().warning(
                    f"Refused transition {request.transition.id}: the node's state forbids it. "
                    "Under a lifecycle manager, set autostart to false"
                )
                return response

        return answer
