"""What to type so that the node, or a bag tool, treats a recording's camera rightly."""

import re
import shlex
from collections.abc import Mapping

from spfnet_ros.bags.recording import Recording
from spfnet_ros.calibration import words
from spfnet_ros.calibration.solver import Solution
from spfnet_ros.messages.rig import SIDES
from spfnet_ros.messages.topics import info_beside
from spfnet_ros.settings import NodeSettings, as_text


def corrections_for(recording: Recording, solution: Solution) -> dict[str, str]:
    settings, sources = recording.settings, recording.sources
    is_registered = sources["color"].frame == sources["depth"].frame or settings.registered is True
    return words.corrections(solution, is_registered, settings.color_time_offset)


def launch_line(recording: Recording, settings: NodeSettings, corrections: dict[str, str]) -> str:
    """`settings` are those that the user chose."""
    arguments = {}
    for side in SIDES:
        source = recording.sources[side]
        arguments[f"{side}_topic"] = source.base
        if source.info not in (None, info_beside(source.image)):
            arguments[f"{side}_info_topic"] = str(source.info)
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
