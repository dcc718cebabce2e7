"""The entry point of `spfnet_node`."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from spfnet_ros.allocator import importing, keep_freed_memory
from spfnet_ros.errors import SpfnetError
from spfnet_ros.ros import require_ros
from spfnet_ros.ros.transport import carry_large_messages


def main(clock: Callable[[], float] = time.monotonic) -> None:
    """`clock` times the diagnostics, so that a test need not wait for them."""
    _on_ctrl_c(_exit_at_once)  # torch takes seconds to load, and there is nothing to close yet
    try:
        require_ros()
        keep_freed_memory()
        carry_large_messages()
        _run(clock)
    except SpfnetError as error:
        sys.exit(f"spfnet cannot start: {error}")
    _exit_at_once()


def _run(clock: Callable[[], float]) -> None:
    with importing():
        import rclpy
        from rclpy.signals import SignalHandlerOptions

        from spfnet_ros.ros.node import SpfnetNode
        from spfnet_ros.runtime.jit import stop_compiling

    # rclpy's own handlers would close the context under a frame that is being published.
    stop = threading.Event()
    _on_ctrl_c(stop.set)
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise SpfnetError(f"ROS refused its arguments or environment: {error}") from error
    try:
        node = SpfnetNode(stop, clock)
        try:
            with suppress(KeyboardInterrupt):
                node.run()
        finally:
            node.destroy_node()
    finally:
        rclpy.shutdown()
    stop_compiling()


def _on_ctrl_c(action: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())


def _exit_at_once() -> None:
    """A plain exit would wait for the network to finish its frame, however slow."""
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
