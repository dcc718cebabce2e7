"""The node, for a robot's own launch file. Its arguments are spfnet.launch.py's, after `spfnet_`.

Launch arguments are global, and drivers and Nav2 also have a namespace, a params_file and so on.
"""

from pathlib import Path

from launch.actions import UnsetLaunchConfiguration

from launch import LaunchDescription
from spfnet_ros.ros.launch_actions import declarations, start_node, with_arguments

CONFIG = Path(__file__).parent.parent / "config"
PREFIX = "spfnet_"


def generate_launch_description() -> LaunchDescription:
    # What an include is given outlives it, and would reach the next camera's node.
    forget = [UnsetLaunchConfiguration(each.name) for each in declarations(CONFIG, PREFIX)]
    return LaunchDescription([with_arguments(CONFIG, start_node, PREFIX), *forget])
