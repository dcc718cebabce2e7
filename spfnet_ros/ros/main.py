"""The entry point of `spfnet_node`."""

import signal
import sys
import threading

from spfnet_ros.allocator import keep_freed_memory
from spfnet_ros.errors import SpfnetError
from spfnet_ros.ros import require_ros


def main() -> None:
    try:
        require_ros()
        keep_freed_memory()
        _run()
    except SpfnetError as error:
        sys.exit(f"spfnet cannot start: {error}")


def _run() -> None:
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from spfnet_ros.ros.node import SpfnetNode

    # rclpy's own handlers would close the context under a frame that is being published.
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise SpfnetError(f"ROS refused its arguments or environment: {error}") from error
    try:
        node = SpfnetNode()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        try:
            while not stop.is_set():
                executor.spin_once(timeout_sec=0.1)
        finally:
            node.destroy_node()
    finally:
        rclpy.shutdown()


if __name__ == "__main__":
    main()
