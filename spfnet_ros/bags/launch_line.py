"""What to type so that the node, or a bag tool, treats a recording's camera rightly."""

import re
import shlex
from collections.abc import Mapping

import numpy as np

from spfnet_ros.bags.recording import Recording
from spfnet_ros.calibration import words
from spfnet_ros.calibration.solver import Solution
from spfnet_ros.messages.rig import SIDES
from spfnet_ros.messages.topics import info_beside
from spfnet_ros.messages.unpaired import nearest_stamps
from spfnet_ros.settings import NodeSettings, as_text

_SPARE = 0.002  # seconds of tolerance beyond the largest gap in the recording


def corrections_for(recording: Recording, solution: Solution) -> dict[str, str]:
    """The parameters that the user should set."""
    settings, sources, parameters = recording.settings, recording.sources, {}
    if solution.is_recommended:
        parameters["depth_to_color"] = words.pose_text(solution.depth_to_color)
        if sources["color"].frame == sources["depth"].frame or settings.registered is True:
            parameters["registered"] = "false"
    if solution.delay:
        parameters["color_time_offset"] = f"{settings.color_time_offset - solution.delay:.4f}"
        # Images that bore one stamp may now lie too far apart to pair.
        colors, depths = recording.timelines["color"], recording.timelines["depth"]
        moved = colors.shifted(-solution.delay)
        gap = np.quantile(np.abs(nearest_stamps(moved, depths)[1][recording.paired]), 0.9) + _SPARE
        if gap > settings.sync_tolerance:
            parameters["sync_tolerance"] = f"{gap:.3f}"
    return parameters


def launch_line(recording: Recording, settings: NodeSettings, corrections: dict[str, str]) -> str:
    """`settings` are those that the user chose. Capitals stand for a topic that the bag lacks."""
    arguments = {}
    for side in SIDES:
        source = recording.sources[side]
        is_real = recording.bag.is_stored(source.image)
        arguments[f"{side}_topic"] = source.base if is_real else f"YOUR_{side.upper()}_TOPIC"
        if is_real and source.info != info_beside(source.image):
            arguments[f"{side}_info_topic"] = source.info or f"YOUR_{side.upper()}_INFO_TOPIC"
    changed = settings.model_dump(exclude_defaults=True)
    arguments |= {name: as_text(value) for name, value in changed.items()} | corrections
    return f"ros2 launch spfnet_ros spfnet.launch.py {as_arguments(arguments)}"


def as_arguments(parameters: Mapping[str, str]) -> str:
    return " ".join(f"{name}:={_quoted(text)}" for name, text in parameters.items())


def as_options(parameters: Mapping[str, str]) -> str:
    return " ".join(f"--{n.replace('_', '-')} {_quoted(text)}" for n, text in parameters.items())


def _quoted(text: str) -> str:
    """A list of numbers gets double quotes, as in the manual."""
    return f'"{text}"' if re.fullmatch(r"[-\d.]+( [-\d.]+)+", text) else shlex.quote(text)
