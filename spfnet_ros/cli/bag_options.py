"""What the commands that read a bag share: choosing its topics, and saying what was found."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import typer

from spfnet_ros.bags.preset import apply_preset
from spfnet_ros.bags.reader import Bag
from spfnet_ros.bags.recording import Recording
from spfnet_ros.bags.roles import Role
from spfnet_ros.bags.sources import WORDS, Choices
from spfnet_ros.cli.options import Given, frame_settings
from spfnet_ros.cli.output import error_console, track, warn
from spfnet_ros.errors import InputError
from spfnet_ros.presets import camera_names
from spfnet_ros.settings import NodeSettings

BAG_HELP = "A ROS 2 bag's folder, or a .mcap, .db3 or ROS 1 .bag file."

_Value = TypeVar("_Value")


def _topic(holding: str) -> Any:
    text = f"The topic of {holding}. By default it is found."
    return typer.Option(help=text, metavar="TOPIC", show_default=False, rich_help_panel="Topics")


ColorTopic = Annotated[str, _topic("the colour images, or none")]
DepthTopic = Annotated[str, _topic("the depth images")]
TruthTopic = Annotated[str, _topic("true depth images")]
ColorInfoTopic = Annotated[str, _topic("the colour CameraInfo")]
DepthInfoTopic = Annotated[str, _topic("the depth CameraInfo")]
TruthInfoTopic = Annotated[str, _topic("the true depth's CameraInfo")]
Camera = Annotated[
    str,
    typer.Option(
        help=f"Take a driver's topics and settings, as the node does: {', '.join(camera_names())}.",
        metavar="PRESET",
        show_default=False,
        rich_help_panel="Topics",
    ),
]
CameraNamespace = Annotated[
    str,
    typer.Option(
        help="What that driver's topics start with. By default it is found.",
        metavar="NAMESPACE",
        show_default=False,
        rich_help_panel="Topics",
    ),
]


class Options(NamedTuple):
    """What the user has typed about a bag's camera."""

    topics: Choices
    settings: Given
    camera: str
    camera_namespace: str

    def for_bag(self, bag: Bag) -> tuple[Choices, NodeSettings]:
        """Lay the options over the preset."""
        if not self.camera:
            if self.camera_namespace:
                raise InputError("--camera-namespace is for a preset's topics: give --camera too")
            return self.topics, frame_settings(self.settings)
        topics, preset = apply_preset(bag, self.topics, self.camera, self.camera_namespace)
        return topics, frame_settings(preset | self.settings)


def choices(
    images: tuple[str, ...], infos: tuple[str, ...], info_files: tuple[Path | None, ...]
) -> Choices:
    """Each is for colour, depth and perhaps the truth."""
    return Choices(_by_role(images), _by_role(infos), _by_role(info_files))


def _by_role(values: tuple[_Value | None, ...]) -> dict[Role, _Value]:
    return {role: value for role, value in zip(WORDS, values, strict=False) if value}


def find_recording(
    bag: Bag, chosen: Choices, settings: NodeSettings, is_for_scoring: bool = False
) -> Recording:
    warn(bag.notes)  # first, because a cut may be why a topic is missing
    recording = Recording(bag, chosen, settings, track, is_for_scoring)
    for role, source in recording.sources.items():
        info = source.info or chosen.info_files.get(role)
        found = f"{len(recording.timelines[role].stamps)} image(s) on {source.image}"
        if info:
            found += f", with {info}"
        error_console.print(f"{WORDS[role].capitalize()}: {found}")
    warn(recording.notes)
    return recording
