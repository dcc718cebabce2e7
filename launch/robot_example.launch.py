"""Start a camera driver and the node together. Copy this into your robot's launch file."""

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare

from launch import LaunchContext, LaunchDescription

DRIVERS = {  # by preset: the driver's package and launch file
    "realsense": ("realsense2_camera", "rs_launch.py"),
    "azure_kinect": ("azure_kinect_ros_driver", "driver.launch.py"),
    "orbbec_femto": ("orbbec_camera", "femto_bolt.launch.py"),
}


def generate_launch_description() -> LaunchDescription:
    choice = DeclareLaunchArgument("camera", default_value="realsense", choices=list(DRIVERS))
    return LaunchDescription([choice, OpaqueFunction(function=driver_and_node)])


def driver_and_node(context: LaunchContext) -> list[IncludeLaunchDescription]:
    camera = LaunchConfiguration("camera").perform(context)
    return [
        include(*DRIVERS[camera]),
        include("spfnet_ros", "include.launch.py", spfnet_camera=camera, spfnet_respawn="true"),
    ]


def include(package: str, name: str, **arguments: str) -> IncludeLaunchDescription:
    path = PathJoinSubstitution([FindPackageShare(package), "launch", name])
    return IncludeLaunchDescription(
        PythonLaunchDescriptionSource(path), launch_arguments=arguments.items()
    )
