"""Replay a bag through the node. Every argument of spfnet.launch.py works here too."""

from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnProcessIO
from launch.events.process import ProcessExited, ProcessIO
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration

from launch import LaunchContext, LaunchDescription

READY = b"; listening to "


def generate_launch_description() -> LaunchDescription:
    node = PythonLaunchDescriptionSource(str(Path(__file__).with_name("spfnet.launch.py")))
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A ROS 2 bag."),
            DeclareLaunchArgument("rate", default_value="1.0", description="Playback speed."),
            DeclareLaunchArgument("loop", default_value="false", description="Play without end."),
            OpaqueFunction(function=_play_when_ready),
            IncludeLaunchDescription(node, launch_arguments=[("use_sim_time", "true")]),
        ]
    )


def _play_when_ready(context: LaunchContext) -> list[RegisterEventHandler]:
    """The node takes seconds to load, and would miss the start of the bag."""
    bag = Path(context.launch_configurations["bag"]).expanduser().absolute()
    if not bag.exists():
        raise FileNotFoundError(f"bag not found: {bag}")
    command = ["ros2", "bag", "play", str(bag), "--clock", "--delay", "1"]
    command += ["--rate", context.launch_configurations["rate"], "--disable-keyboard-controls"]
    if IfCondition(LaunchConfiguration("loop")).evaluate(context):
        command.append("--loop")
    unstarted = [ExecuteProcess(cmd=command, output="screen", on_exit=_stop_if_failed)]

    def on_output(event: ProcessIO) -> ExecuteProcess | None:
        return unstarted.pop() if unstarted and READY in event.text else None

    return [RegisterEventHandler(OnProcessIO(on_stdout=on_output, on_stderr=on_output))]


def _stop_if_failed(event: ProcessExited, context: LaunchContext) -> Shutdown | None:
    has_failed = event.returncode and not context.is_shutdown
    return Shutdown(reason="the bag could not be played") if has_failed else None
