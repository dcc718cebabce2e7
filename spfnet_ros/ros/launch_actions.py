"""What the launch files share. `ros2 launch` imports this, in a Python with nothing but ROS.

Launch arguments are global. So ours are declared in a scope, and read once into plain text.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from launch.actions import DeclareLaunchArgument, EmitEvent, GroupAction, OpaqueFunction
from launch.conditions import evaluate_condition_expression
from launch.events import matches_action
from launch.events.process import ShutdownProcess
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import Action, LaunchContext
from spfnet_ros.presets import camera_names
from spfnet_ros.ros.launch_plan import default_parameters, file_without, plan_launch

Arguments = dict[str, str]

_RESPAWN_DELAY = 2.0  # seconds
_ARGUMENTS = (
    ("camera", "", f"A preset: {', '.join(camera_names())}."),
    ("camera_namespace", "", "What the driver's topics start with. Empty takes its default."),
    ("color_topic", "", "Colour image. Empty takes the preset's, or /camera/color/image_raw."),
    ("depth_topic", "", "Depth image. Empty takes the preset's, or /camera/depth/image_raw."),
    ("color_info_topic", "", "Empty takes the preset's, or camera_info beside color_topic."),
    ("depth_info_topic", "", "Empty takes the preset's, or camera_info beside depth_topic."),
    ("namespace", "", "Namespace of the node and its outputs."),
    ("params_file", "", "Parameters like config/spfnet.yaml. Arguments override them."),
    ("use_sim_time", "", "Take the time from /clock. Empty leaves it false, or to params_file."),
    ("respawn", "false", "Start the node again whenever it exits."),
    ("rviz", "false", "Show raw and enhanced depth in RViz."),
    ("fixed_frame", "", "RViz's fixed frame. Empty takes the preset's colour frame."),
)


def declarations(config: Path, prefix: str = "") -> list[DeclareLaunchArgument]:
    settings = [
        (name, "", f"Node parameter. Empty leaves it at {default!r}, or to params_file or camera.")
        for name, default in default_parameters(config).items()
    ]
    return [
        DeclareLaunchArgument(prefix + name, default_value=default, description=description)
        for name, default, description in (*_ARGUMENTS, *settings)
    ]


def with_arguments(
    config: Path, start: Callable[[LaunchContext, Arguments, Path], list[Action]], prefix: str = ""
) -> GroupAction:
    """Declare every argument, and call `start` with their values, named without `prefix`."""
    declared = declarations(config, prefix)

    def read_and_start(context: LaunchContext) -> list[Action]:
        values = context.launch_configurations
        arguments = {each.name.removeprefix(prefix): values[each.name] for each in declared}
        return start(context, arguments, config)

    return GroupAction([*declared, OpaqueFunction(function=read_and_start)])


def start_node(
    context: LaunchContext, arguments: Arguments, config: Path, on_exit: Action | None = None
) -> list[Action]:
    """Start the node, and RViz if it is asked for. The node's last exit closes only that RViz."""
    plan = plan_launch(arguments | {"namespace": full_namespace(context, arguments)}, config)
    clock = {}
    if arguments["use_sim_time"]:
        clock = {"use_sim_time": is_true(context, arguments["use_sim_time"])}
    # As text: launch would refuse a list like [0.03, 0, 0, 0, 0, 0, 1].
    settings: dict[str, Any] = {
        name: ParameterValue(TextSubstitution(text=text), value_type=str)
        for name, text in plan.parameters.items()
    }
    parameters: list[Any] = [clock | settings] if clock or settings else []
    if plan.params_file:
        with NamedTemporaryFile("wb", prefix="launch_params_", delete=False) as copy:
            copy.write(file_without(plan.params_file, clock | settings).encode())
        parameters.insert(0, Path(copy.name))
    viewers = []
    if is_true(context, arguments["rviz"]):
        rviz = Node(
            package="rviz2",
            executable="rviz2",
            namespace=arguments["namespace"] or None,
            arguments=["-d", str(config / "spfnet.rviz"), "-f", plan.fixed_frame],
            parameters=[clock] if clock else [],
        )
        viewers.append(rviz)
    closing = [EmitEvent(event=ShutdownProcess(process_matcher=matches_action(v))) for v in viewers]
    respawns = is_true(context, arguments["respawn"])
    spfnet = Node(
        package="spfnet_ros",
        executable="spfnet_node",
        name="spfnet",
        namespace=arguments["namespace"] or None,
        remappings=plan.remappings,
        parameters=parameters,
        output="screen",
        respawn=respawns,
        respawn_delay=_RESPAWN_DELAY,
        on_exit=on_exit or ([] if respawns else closing) or None,
    )
    return [spfnet, *viewers]


def full_namespace(context: LaunchContext, arguments: Arguments) -> str:
    """Return the node's namespace, below the one that a robot's launch file has pushed."""
    own, pushed = arguments["namespace"], context.launch_configurations.get("ros_namespace", "")
    return own if own.startswith("/") else f"/{pushed.strip('/')}/{own}".replace("//", "/")


def is_true(context: LaunchContext, text: str) -> bool:
    return bool(evaluate_condition_expression(context, [TextSubstitution(text=text)]))
