"""Replay a bag through the node. Every argument of spfnet.launch.py works here too."""

from pathlib import Path

import yaml
from launch.actions import DeclareLaunchArgument, ExecuteProcess, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessIO
from launch.events.process import ProcessExited, ProcessIO
from launch.logging import launch_config

from launch import Action, LaunchContext, LaunchDescription
from spfnet_ros.ros.launch_actions import (
    Arguments,
    full_namespace,
    is_true,
    start_node,
    with_arguments,
)
from spfnet_ros.ros.launch_plan import plan_launch, reliable_playback
from spfnet_ros.ros.transport import profile_environment

CONFIG = Path(__file__).parent.parent / "config"
READY = b"; listening to "


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A ROS 2 bag."),
            DeclareLaunchArgument("rate", default_value="1.0", description="Playback speed."),
            DeclareLaunchArgument("loop", default_value="false", description="Play without end."),
            with_arguments(CONFIG, _replay),
        ]
    )


def _replay(context: LaunchContext, arguments: Arguments, config: Path) -> list[Action]:
    arguments = arguments | {"use_sim_time": "true"}
    player = _when_ready(_player(context, arguments, config))
    return [player, *start_node(context, arguments, config, on_exit=Shutdown())]


def _player(context: LaunchContext, arguments: Arguments, config: Path) -> ExecuteProcess:
    given = context.launch_configurations
    bag = Path(given["bag"]).expanduser().absolute()
    if not bag.exists():
        raise FileNotFoundError(f"bag not found: {bag}")
    qos = reliable_playback(plan_launch(arguments, config), full_namespace(context, arguments))
    qos_file = Path(launch_config.log_dir, "playback_qos.yaml")
    qos_file.write_text(yaml.safe_dump(qos))
    command = ["ros2", "bag", "play", str(bag), "--clock", "--delay", "1", "--rate", given["rate"]]
    command += ["--disable-keyboard-controls", "--qos-profile-overrides-path", str(qos_file)]
    if is_true(context, given["loop"]):
        command.append("--loop")
    return ExecuteProcess(
        cmd=command,
        additional_env=profile_environment(),  # it counts in the publisher's process
        output="screen",
        on_exit=_stop_if_failed,
    )


def _when_ready(player: ExecuteProcess) -> RegisterEventHandler:
    """The node takes seconds to load, and would miss the start of the bag."""
    unstarted = [player]

    def on_output(event: ProcessIO) -> ExecuteProcess | None:
        return unstarted.pop() if unstarted and READY in event.text else None

    return RegisterEventHandler(OnProcessIO(on_stdout=on_output, on_stderr=on_output))


def _stop_if_failed(event: ProcessExited, context: LaunchContext) -> Shutdown | None:
    has_failed = event.returncode and not context.is_shutdown
    return Shutdown(reason="the bag could not be played") if has_failed else None
