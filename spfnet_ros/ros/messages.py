"""Build rclpy's messages."""

from typing import Any

import sensor_msgs.msg

from spfnet_ros.arrays import Array
from spfnet_ros.messages.outputs import MessageBuilder


def _make(kind: str, data: Array | None = None, **fields: Any) -> Any:
    message = getattr(sensor_msgs.msg, kind)(**fields)
    if data is not None:
        # Assigning to `data` can check every byte in Python, which takes 300 ms for one frame.
        message.data.frombytes(data.data)
    return message


build = MessageBuilder(_make)
