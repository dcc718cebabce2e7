"""The node and the demo. No other folder imports rclpy."""

from importlib.util import find_spec

from spfnet_ros.errors import SpfnetError


def require_ros() -> None:
    if find_spec("rclpy") is None:
        raise SpfnetError(
            "rclpy is not installed in this Python. Source your ROS 2 setup file, or, to try "
            "this without ROS, install the package with its [ros-wheels] extra"
        )
