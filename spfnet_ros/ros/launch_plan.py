"""From launch arguments and a camera's preset to the node's remappings and parameters.

`ros2 launch` imports this, in a Python that may have nothing but ROS.
"""

import posixpath
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from spfnet_ros.messages.topics import TRANSPORTS, info_beside, is_named_rectified
from spfnet_ros.presets import load_preset
from spfnet_ros.presets.parameter_files import WIRING, changed_in, read_parameters

_WITHOUT_PRESET = {
    "camera_namespace": "/camera",
    "color_topic": "color/image_raw",
    "depth_topic": "depth/image_raw",
    "fixed_frame": "camera_color_optical_frame",
}


class Plan(NamedTuple):
    remappings: list[tuple[str, str]]
    params_file: Path | None
    parameters: dict[str, str]  # as text, which the node parses. They override the file.
    fixed_frame: str


def default_parameters(config: Path) -> dict[str, Any]:
    return read_parameters(config / "spfnet.yaml")


def plan_launch(arguments: Mapping[str, str], config: Path) -> Plan:
    """An argument comes first, then what `params_file` changes, then the preset."""
    given = {name: text for name, text in arguments.items() if text}
    defaults = default_parameters(config)
    file = Path(given["params_file"]).expanduser() if "params_file" in given else None
    changed = (
        changed_in(read_parameters(file, given.get("namespace", "")), defaults) if file else {}
    )
    given = {name: str(changed[name]) for name in WIRING if changed.get(name)} | given
    preset = _WITHOUT_PRESET | (load_preset(given["camera"]) if "camera" in given else {})
    prefix = given.get("camera_namespace", preset["camera_namespace"]).strip("/")

    def topic(name: str) -> str:
        in_preset = f"/{prefix}/{preset[name]}".replace("//", "/") if name in preset else ""
        return given.get(name, in_preset)

    remappings = []
    for stream in ("color", "depth"):
        image = topic(f"{stream}_topic")
        if is_named_rectified(image) != is_named_rectified(preset[f"{stream}_topic"]):
            preset.pop("rectified", None)  # it was said of another kind of image
        info = topic(f"{stream}_info_topic") or info_beside(image)
        remappings += [(f"{stream}/image", image), (f"{stream}/camera_info", info)]

    chosen = {name: value for name, value in preset.items() if name not in changed} | given
    parameters = {name: str(chosen[name]) for name in defaults if name in chosen}
    return Plan(remappings, file, parameters, chosen["fixed_frame"])


def file_without(path: Path, names: Collection[str]) -> str:
    """The text of a parameter file without those names.

    ROS lets a file's entry for the node by name beat a later one for all nodes, and launch gives
    its arguments as such. So only what the file does not say is sure to be taken from them.
    """

    def strip(node: yaml.Node | None, holds_parameters: bool) -> None:
        if isinstance(node, yaml.MappingNode):
            if holds_parameters:
                node.value = [(key, value) for key, value in node.value if key.value not in names]
            for key, value in node.value:
                strip(value, key.value == "ros__parameters")

    tree = yaml.compose(path.read_bytes(), yaml.SafeLoader)  # this keeps each value's spelling
    strip(tree, holds_parameters=False)
    return str(yaml.serialize(tree, allow_unicode=True)) if tree else ""


def reliable_playback(plan: Plan, namespace: str) -> dict[str, dict[str, Any]]:
    """Return QoS overrides for `ros2 bag play`, which would replay best-effort images as such."""
    images = [topic for name, topic in plan.remappings if name.endswith("/image")]
    topics = (posixpath.join(namespace, i, kind).rstrip("/") for i in images for kind in TRANSPORTS)
    qos = {"reliability": "reliable", "durability": "volatile", "history": "keep_last", "depth": 10}
    return {topic: dict(qos) for topic in topics}
