"""Run the node from the command line. A robot's launch file includes include.launch.py instead."""

from pathlib import Path

from launch import LaunchDescription
from spfnet_ros.ros.launch_actions import start_node, with_arguments

CONFIG = Path(__file__).parent.parent / "config"


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([with_arguments(CONFIG, start_node)])
