"""Keep ROS traffic on this machine and away from any robot that runs on it."""

import os
import secrets

from spfnet_ros.ros.transport import PROFILE_VARIABLES

DOMAINS = range(60, 101)  # valid on every platform, and above the ids that people tend to pick


def confine_to_this_machine() -> None:
    """Set the environment of this process and its children. Call it before `rclpy.init`."""
    in_use = os.environ.get("ROS_DOMAIN_ID")
    os.environ["ROS_DOMAIN_ID"] = secrets.choice([str(n) for n in DOMAINS if str(n) != in_use])
    # Any of these could lead discovery off the machine.
    for name in (
        "ROS_STATIC_PEERS",
        "ROS_DISCOVERY_SERVER",
        "ROS_SUPER_CLIENT",
        "ROS_LOCALHOST_ONLY",
        "CYCLONEDDS_URI",
        *PROFILE_VARIABLES,
    ):
        os.environ.pop(name, None)
    # Zenoh heeds none of this, and connects to the robot's router. Every ROS has Fast DDS.
    if "zenoh" in os.environ.get("RMW_IMPLEMENTATION", ""):
        os.environ["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
