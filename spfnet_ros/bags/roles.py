"""Tell from a topic's name and first image what it shows."""

import re
from contextlib import suppress
from typing import Any, Literal

from spfnet_ros.errors import InputError
from spfnet_ros.messages.images import DEPTH_ENCODINGS, decode_depth, encoding_of
from spfnet_ros.messages.topics import split_transport, words_of

Role = Literal["color", "depth", "truth"]

_INTENSITY = re.compile(r"ir\d?|infra(red)?\d?|amplitudes?|intensity|reflectivity|gr[ae]y(scale)?")
_NOT_DEPTH = re.compile(f"{_INTENSITY.pattern}|confidence|disparity|noise|vis|snr|sigma|variance")
_TRUTH = re.compile(r"gt|(ground)?truth")

_MEASURES = {"depth", "depthmap", "distance", "disparity", "range", "confidence", "normals"}
_PALETTES = {"colorized", "colorised", "colourised", "colormap", "heatmap"}
_COLORS = {"color", "colour", "rgb"}
_DEVICES = {"camera", "cam", "sensor", "to"}  # as in depth_camera/image and rgb_to_depth/image


def role_of(topic: str, image: Any) -> Role | None:
    if not can_be_depth(image):
        is_picture = topic.endswith("/compressedDepth") or _is_picture_of_depth(topic)
        return None if is_picture else "color"
    if any(map(_TRUTH.fullmatch, words_of(topic))):
        return "truth"
    return "depth" if quantity_of(topic) == "depth" else None


def is_intensity(topic: str) -> bool:
    return bool(_INTENSITY.fullmatch(quantity_of(topic)))


def is_named_depth(topic: str) -> bool:
    return bool({"depth", "distance", "range", "z"}.intersection(words_of(topic)))


def quantity_of(topic: str) -> str:
    """What comes last counts: /ir_camera/depth is depth, and /depth_camera/ir is not."""
    words = ("depth" if word == "distance" else word for word in words_of(topic))
    telling = [word for word in words if word == "depth" or _NOT_DEPTH.fullmatch(word)]
    return telling[-1] if telling else "depth"


def can_be_depth(image: Any) -> bool:
    if encoding := encoding_of(image):
        return encoding.lower() in DEPTH_ENCODINGS
    with suppress(InputError):
        return decode_depth(image) is not None
    return False


def _is_picture_of_depth(topic: str) -> bool:
    """Whether 8-bit images were drawn from a measurement, like depth/image_color."""
    parts = [set(words_of(part)) for part in split_transport(topic)[0].split("/")]
    for number, words in enumerate(reversed(parts)):
        is_device = words & _DEVICES and (number or "to" in words)
        if words & _PALETTES or (words & _MEASURES and not is_device):
            return True
        # depth/image_color is a picture, but depth/color/image and depth/rgb are a camera's.
        is_color = words & _COLORS and (number or words <= _COLORS)
        if is_color or any(map(_INTENSITY.fullmatch, words)):
            return False
    return False
