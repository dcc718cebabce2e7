"""What the commands that read a bag share: choosing its topics, and saying what was found."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from spfnet_ros.bags.preset import apply_preset
from spfnet_ros.bags.reader import Bag
from spfnet_ros.bags.recording import Recording
from spfnet_ros.bags.roles import Role
from spfnet_ros.bags.sources import WORDS, Choices, Purpose
from spfnet_ros.cli.options import (
    Command,
    Given,
    frame_settings,
    standing_for,
)
from spfnet_ros.cli.output import error_console, track, warn
from spfnet_ros.errors import InputError
from spfnet_ros.messages.camera_state import SIDES
from spfnet_ros.presets import camera_names
from spfnet_ros.presets.parameter_files import changed_in, read_parameters, refuse_typos
from spfnet_ros.settings import NodeSettings

BAG_HELP = "A ROS 2 bag's folder, or a .mcap, .db3 or ROS 1 .bag file."


def _text(help_text: str, metavar: str) -> Any:
    option = typer.Option(
        help=help_text, metavar=metavar, show_default=False, rich_help_panel="Topics"
    )
    return Annotated[str, option]


def _topic(holding: str) -> Any:
    return _text(f"The topic of {holding}. By default it is found.", "TOPIC")


_PRESETS = ", ".join(camera_names())
_TEXT_OPTIONS = {
    "camera": _text(
        f"Take a driver's topics and settings, as the node does: {_PRESETS}.", "PRESET"
    ),
    "camera_namespace": _text(
        "What that driver's topics start with. By default it is found.", "NAMESPACE"
    ),
    "color_topic": _topic("the colour images, or none"),
    "depth_topic": _topic("the depth images"),
    "truth_topic": _topic("true depth images"),
    "color_info_topic": _topic("the colour CameraInfo"),
    "depth_info_topic": _topic("the depth CameraInfo"),
    "truth_info_topic": _topic("the true depth's CameraInfo"),
}
_PARAMS_HELP = "Take topics and settings from the node's parameter file, as from calibrate --save."
_FILE_OPTIONS = {"params_file": Annotated[Path | None, typer.Option(help=_PARAMS_HELP)]}


class Options(NamedTuple):
    """What the user has typed about a bag's camera."""

    topics: Choices
    settings: Given
    camera: str
    camera_namespace: str
    params_file: Path | None

    def for_bag(self, bag: Bag) -> tuple[Choices, NodeSettings]:
        """Lay the options over the preset."""
        if not self.camera:
            if self.camera_namespace:
                raise InputError("--camera-namespace is for a preset's topics: give --camera too")
            return self.topics, frame_settings(self.settings)
        topics, preset = apply_preset(bag, self.topics, self.camera, self.camera_namespace)
        return topics, frame_settings(preset | self.settings)


def with_bag_options(*, has_truth: bool = False) -> Callable[[Command], Command]:
    """Give a command the options that choose a bag's topics. They arrive in `options`.

    It goes under `with_settings`, whose settings arrive there too.
    """
    keyword = partial(Parameter, kind=Parameter.KEYWORD_ONLY)
    added = [
        keyword(name, default=default, annotation=annotation)
        for table, default in ((_TEXT_OPTIONS, ""), (_FILE_OPTIONS, None))
        for name, annotation in table.items()
        if has_truth or not name.startswith("truth")
    ]

    def decorate(command: Command) -> Command:
        def run(given: Given, **typed: Any) -> None:
            file = typed.pop("params_file")
            in_file = _changed_in(file) if file else {}
            for side in SIDES:  # a topic that is typed comes before the file's lens
                if typed[f"{side}_info_topic"]:
                    in_file.pop(f"{side}_info", None)

            def by_role(suffix: str) -> dict[Role, Any]:
                names = {role: f"{role}_{suffix}" for role in WORDS}
                chosen = {role: typed.pop(n, "") or in_file.get(n) for role, n in names.items()}
                return {role: str(topic) for role, topic in chosen.items() if topic}

            topics = Choices(by_role("topic"), by_role("info_topic"))
            given = {n: x for n, x in in_file.items() if n in NodeSettings.model_fields} | given
            options = Options(
                topics, given, typed.pop("camera"), typed.pop("camera_namespace"), file
            )
            command(options=options, **typed)

        return standing_for(command, run, "options", added)

    return decorate


def _changed_in(file: Path) -> dict[str, Any]:
    if not (parameters := read_parameters(file)):
        raise InputError(f"{file} sets no ros__parameters for /** or /spfnet")
    refuse_typos(parameters, NodeSettings.model_fields)
    defaults = {name: x if x != () else "" for name, x in NodeSettings().model_dump().items()}
    return changed_in(parameters, defaults)


def find_recording(
    bag: Bag, chosen: Choices, settings: NodeSettings, purpose: Purpose = "enhancing"
) -> Recording:
    warn(bag.notes)  # first, because a cut may be why a topic is missing
    recording = Recording(bag, chosen, settings, track, purpose)
    for role, source in recording.sources.items():
        found = f"{len(recording.timelines[role].stamps)} image(s) on {source.image}"
        if source.info:
            found += f", with {source.info}"
        error_console.print(f"{WORDS[role].capitalize()}: {found}")
    warn(recording.notes)
    return recording
