"""Run the node beside a camera driver."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from spfnet_ros.ros.presets import camera_names, default_parameters, plan_launch

CONFIG = Path(__file__).parent.parent / "config"

ARGUMENTS = (
    ("camera", "", f"A preset: {', '.join(camera_names(CONFIG))}."),
    ("camera_namespace", "", "What the driver's topics start with. Empty takes its default."),
    ("color_topic", "", "Colour image. Empty takes the preset's, or /camera/color/image_raw."),
    ("depth_topic", "", "Depth image. Empty takes the preset's, or /camera/depth/image_raw."),
    ("color_info_topic", "", "Empty takes the preset's, or camera_info beside color_topic."),
    ("depth_info_topic", "", "Empty takes the preset's, or camera_info beside depth_topic."),
    ("namespace", "", "Namespace of the node and its outputs."),
    ("params_file", "", "Parameters like config/spfnet.yaml. Arguments override them."),
    ("use_sim_time", "", "Take the time from /clock. Empty leaves it false, or to params_file."),
    ("rviz", "false", "Show raw and enhanced depth in RViz."),
    ("fixed_frame", "", "RViz's fixed frame. Empty takes the preset's colour frame."),
)


def generate_launch_description() -> LaunchDescription:
    settings = [
        (name, "", f"Node parameter. Empty leaves it at {default!r}, or to params_file or camera.")
        for name, default in default_parameters(CONFIG).items()
    ]
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in (*ARGUMENTS, *settings)
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes)])


def _nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    plan = plan_launch(given, CONFIG)
    sim_time = ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)
    clock = {"use_sim_time": sim_time} if given["use_sim_time"] else {}
    # As text: launch would refuse a list like [0.03, 0, 0, 0, 0, 0, 1].
    settings = {
        name: ParameterValue(TextSubstitution(text=text), value_type=str)
        for name, text in plan.parameters.items()
    }
    common = {"namespace": given["namespace"] or None, "remappings": plan.remappings}
    spfnet = Node(
        package="spfnet_ros",
        executable="spfnet_node",
        name="spfnet",
        parameters=list(filter(None, [plan.params_file, clock | settings])),
        output="screen",
        on_exit=Shutdown(),
        **common,
    )
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(CONFIG / "spfnet.rviz"), "-f", plan.fixed_frame],
        parameters=[clock] if clock else [],
        condition=IfCondition(LaunchConfiguration("rviz")),
        **common,
    )
    return [spfnet, rviz]
