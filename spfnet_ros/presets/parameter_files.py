"""ROS parameter files, as the node, the launch files and the bag tools read them.

`ros2 launch` imports this, in a Python that may have nothing but ROS.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from spfnet_ros.errors import InputError

# A file may hold these launch arguments beside the settings, and then describes a whole camera.
WIRING = "color_topic", "depth_topic", "color_info_topic", "depth_info_topic", "fixed_frame"


def read_parameters(path: Path, namespace: str = "") -> dict[str, Any]:
    """What the file sets for the node in `namespace`."""
    if not path.is_file():  # launch_ros would only warn
        raise InputError(f"params_file not found: {path}")
    try:
        tree = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not YAML: {error}") from error
    return dict(_for_node(tree, f"/{namespace.strip('/')}/spfnet".replace("//", "/"), ""))


def as_parameter_file(parameters: Mapping[str, Any]) -> str:
    tree = {"/**": {"ros__parameters": dict(parameters)}}
    return yaml.safe_dump(tree, sort_keys=False, default_flow_style=False, allow_unicode=True)


def changed_in(in_file: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Users copy the file of defaults whole, and that must not undo a preset."""
    is_copy = len(in_file) > len(defaults) / 2
    return {name: x for name, x in in_file.items() if not is_copy or x != defaults.get(name)}


def refuse_typos(given: Collection[str], settings: Collection[str]) -> None:
    """A file for many nodes holds others' parameters too, so only a near miss counts."""
    known = [*settings, *WIRING]
    for name in given:
        if (setting := str(name).partition(".")[0]) != name and setting in known:
            raise InputError(f"{setting} is text: put its value in quotes")
        if name not in known and (meant := get_close_matches(str(name), known, n=1, cutoff=0.85)):
            raise InputError(f"there is no parameter {name!r}; did you mean {meant[0]!r}?")


def _for_node(tree: Any, node: str, path: str) -> Iterator[tuple[str, Any]]:
    for key, value in tree.items() if isinstance(tree, dict) else ():
        if key != "ros__parameters":
            yield from _for_node(value, node, f"{path}/{str(key).strip('/')}")
        elif isinstance(value, dict) and _is_named(path, node):
            yield from value.items()


def _is_named(pattern: str, node: str) -> bool:
    wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
    parts = (wildcards.get(part, f"/{re.escape(part)}") for part in pattern.split("/") if part)
    return bool(re.fullmatch("".join(parts), node))
