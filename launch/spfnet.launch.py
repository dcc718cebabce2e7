"""Run the node beside a camera driver."""

from pathlib import Path

import yaml
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

CONFIG = Path(__file__).parent.parent / "config"
# `ros2 launch` may run in a Python that lacks torch, so it cannot import the settings themselves.
DEFAULTS = yaml.safe_load((CONFIG / "spfnet.yaml").read_bytes())["/**"]["ros__parameters"]

ARGUMENTS = (
    ("color_topic", "/camera/color/image_raw", "Colour image."),
    ("depth_topic", "/camera/depth/image_raw", "Depth image."),
    ("color_info_topic", "", "Empty takes camera_info beside color_topic."),
    ("depth_info_topic", "", "Empty takes camera_info beside depth_topic."),
    ("namespace", "", "Namespace of the node and its outputs."),
    ("params_file", "", "Parameters like config/spfnet.yaml. Arguments overrule them."),
    ("use_sim_time", "false", "Take the time from /clock."),
    ("rviz", "false", "Show raw and enhanced depth in RViz."),
    ("fixed_frame", "camera_color_optical_frame", "RViz's fixed frame: the colour frame id."),
)


def generate_launch_description() -> LaunchDescription:
    settings = [
        (name, "", f"Node parameter. Empty leaves it at {default!r}, or to params_file.")
        for name, default in DEFAULTS.items()
    ]
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in (*ARGUMENTS, *settings)
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes)])


def _nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    remappings = []
    for stream in ("color", "depth"):
        image = given[f"{stream}_topic"]
        beside = "".join(image.rpartition("/")[:2]) + "camera_info"
        info = given[f"{stream}_info_topic"] or beside
        remappings += [(f"{stream}/image", image), (f"{stream}/camera_info", info)]

    params_files = [Path(given["params_file"]).expanduser()] if given["params_file"] else []
    if params_files and not params_files[0].is_file():  # launch_ros would only warn
        raise FileNotFoundError(f"params_file not found: {params_files[0]}")
    clock = {"use_sim_time": ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)}
    # As text, which the node parses: launch would refuse a list like [0.03, 0, 0, 0, 0, 0, 1].
    settings = {
        name: ParameterValue(LaunchConfiguration(name), value_type=str)
        for name in DEFAULTS
        if given[name]
    }
    common = {"namespace": given["namespace"] or None, "remappings": remappings}
    spfnet = Node(
        package="spfnet_ros",
        executable="spfnet_node",
        name="spfnet",
        parameters=[*params_files, clock | settings],
        output="screen",
        on_exit=Shutdown(),
        **common,
    )
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(CONFIG / "spfnet.rviz"), "-f", LaunchConfiguration("fixed_frame")],
        parameters=[clock],
        condition=IfCondition(LaunchConfiguration("rviz")),
        **common,
    )
    return [spfnet, rviz]
