"""Choose a bag's topics and settings by a camera's preset, as the launch files do for the node."""

from dataclasses import replace
from typing import Any

from spfnet_ros.bags.messages import COMPRESSED, IMAGE
from spfnet_ros.bags.reader import Bag
from spfnet_ros.bags.sources import Choices
from spfnet_ros.errors import InputError
from spfnet_ros.messages.camera_state import SIDES
from spfnet_ros.messages.topics import is_named_rectified, split_transport
from spfnet_ros.presets import load_preset
from spfnet_ros.settings import NodeSettings


def apply_preset(
    bag: Bag, chosen: Choices, camera: str, namespace: str
) -> tuple[Choices, dict[str, Any]]:
    """Fill in the topics that the user has not named, and return the preset's settings too."""
    preset = load_preset(camera)
    settings = {name: preset[name] for name in preset.keys() & NodeSettings.model_fields.keys()}
    topics = set(map(_base, bag.named(IMAGE, COMPRESSED)))
    prefix = _prefix(topics, preset, namespace, chosen.images.get("depth", ""))
    images, infos = dict(chosen.images), dict(chosen.infos)
    for side in SIDES:
        topic = f"{prefix}/{preset[f'{side}_topic']}"
        # Settings made for one depth topic would spoil another, so its absence must be an error.
        if topic in topics or (side == "depth" and (settings or namespace)):
            images.setdefault(side, topic)
        if is_named_rectified(images.get(side, topic)) != is_named_rectified(topic):
            settings.pop("rectified", None)  # it was said of another kind of image
        if info := preset.get(f"{side}_info_topic"):
            infos.setdefault(side, f"{prefix}/{info}")
    return replace(chosen, images=images, infos=infos), settings


def _prefix(topics: set[str], preset: dict[str, Any], namespace: str, depth_topic: str) -> str:
    """Return what the driver's topics start with, without a slash at the end."""
    usual = f"/{(namespace or preset['camera_namespace']).strip('/')}".rstrip("/")
    end, named = f"/{preset['depth_topic']}", _base(depth_topic)
    depths = [named] if named.endswith(end) else [name for name in topics if name.endswith(end)]
    found = sorted(name.removesuffix(end) for name in depths)
    if namespace or usual in found or not found:
        return usual
    if len(found) > 1:
        choices = " or ".join(prefix or "/" for prefix in found)
        raise InputError(f"the bag has several such cameras. Give --camera-namespace {choices}")
    return found[0]


def _base(topic: str) -> str:
    return f"/{split_transport(topic)[0].lstrip('/')}"
