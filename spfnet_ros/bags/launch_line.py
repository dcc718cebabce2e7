"""What to type so that the node, or a bag tool, treats a recording's camera rightly."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from spfnet_ros.bags.recording import Recording
from spfnet_ros.calibration import words
from spfnet_ros.calibration.solution import Solution
from spfnet_ros.formats.info_files import as_setting
from spfnet_ros.messages.camera_state import SIDES
from spfnet_ros.messages.topics import info_beside
from spfnet_ros.messages.unpaired import nearest_stamps
from spfnet_ros.presets.parameter_files import read_parameters
from spfnet_ros.settings import NodeSettings, as_text

LAUNCH = "ros2 launch spfnet_ros spfnet.launch.py"

_UNKNOWN = "YOUR_"  # a viewer's bag does not say what a driver would call its topics
_SPARE = 0.002  # seconds of tolerance beyond the largest gap in the recording


def corrections_for(recording: Recording, solution: Solution) -> dict[str, str]:
    """The parameters that the user should set."""
    settings, sources, parameters = recording.settings, recording.sources, {}
    if solution.is_recommended:
        parameters["depth_to_color"] = words.pose_text(solution.depth_to_color)
        if sources["color"].frame == sources["depth"].frame or settings.registered is True:
            parameters["registered"] = "false"
        if solution.focal_factor != 1 or solution.missing.lens:
            info = recording.first_info("color")
            parameters["color_info"] = as_setting(info, solution.focal_factor)
    if solution.delay:
        parameters["color_time_offset"] = f"{settings.color_time_offset - solution.delay:.4f}"
        # Images that bore one stamp may now lie too far apart to pair.
        colors, depths = recording.timelines["color"], recording.timelines["depth"]
        moved = colors.shifted(-solution.delay)
        gap = np.quantile(np.abs(nearest_stamps(moved, depths)[1][recording.paired]), 0.9) + _SPARE
        if gap > settings.sync_tolerance:
            parameters["sync_tolerance"] = f"{gap:.3f}"
    return parameters


def launch_line(
    recording: Recording, settings: NodeSettings, corrections: dict[str, str], file: Path | None
) -> str:
    """`settings` are those that the user chose, some of them in the parameter `file`."""
    changed = {name: as_text(x) for name, x in settings.model_dump(exclude_defaults=True).items()}
    arguments = _topics(recording) | changed | corrections
    if file:
        said = {name: as_text(value) for name, value in read_parameters(file).items()}
        rest = {name: text for name, text in arguments.items() if said.get(name) != text}
        arguments = {"params_file": str(file.absolute()), **rest}
    return f"{LAUNCH} {as_arguments(arguments)}"


def parameters_of(recording: Recording, solution: Solution) -> dict[str, Any]:
    """All that the node needs for this camera, with no other file."""
    parameters = recording.settings.model_dump(exclude_defaults=True)
    parameters |= {
        f"{side}_info": as_setting(info) for side, info in recording.rig().given_infos.items()
    }
    if not np.allclose(solution.depth_to_color, np.eye(4)):
        parameters["depth_to_color"] = words.pose_text(solution.depth_to_color)
    # Through the settings, so that each value has its type.
    parameters |= corrections_for(recording, solution)
    typed = NodeSettings(**parameters)
    values = typed.model_dump(exclude_defaults=True).items()
    settings = {name: as_text(x) if isinstance(x, tuple) else x for name, x in values}
    topics = {name: x for name, x in _topics(recording).items() if not x.startswith(_UNKNOWN)}
    return topics | {"fixed_frame": recording.color_frame()} | settings


def _topics(recording: Recording) -> dict[str, str]:
    """Capitals stand for a topic that the bag lacks."""
    topics = {}
    for side in SIDES:
        source = recording.sources[side]
        is_real = recording.bag.is_stored(source.image)
        topics[f"{side}_topic"] = source.base if is_real else f"{_UNKNOWN}{side.upper()}_TOPIC"
        if is_real and source.info not in (None, info_beside(source.image)):
            topics[f"{side}_info_topic"] = str(source.info)
    return topics


def as_arguments(parameters: Mapping[str, str]) -> str:
    return " ".join(f"{name}:={_quoted(text)}" for name, text in parameters.items())


def as_options(parameters: Mapping[str, str]) -> str:
    return " ".join(f"--{n.replace('_', '-')} {_quoted(text)}" for n, text in parameters.items())


def _quoted(text: str) -> str:
    """A list of numbers gets double quotes, as in the manual."""
    return f'"{text}"' if re.fullmatch(r"[-\d.]+( [-\d.]+)+", text) else shlex.quote(text)
