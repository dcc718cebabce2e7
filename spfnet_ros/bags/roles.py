"""Tell from a topic's name and first image what it shows, and why."""

import re
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from spfnet_ros.errors import InputError
from spfnet_ros.formats.point_clouds import is_cloud, is_organised
from spfnet_ros.messages.images import DEPTH_ENCODINGS, decode_depth, encoding_of, is_readable
from spfnet_ros.messages.topics import split_transport, words_of

Role = Literal["color", "depth", "truth"]

# What a word in a topic's name says. The last such word counts: /ir_camera/depth is depth, and
# /depth_camera/ir is not.
_MEANINGS = {
    "depth": r"depth(map)?|distance|range|z",
    "intensity": r"ir\d?|infra(red)?\d?|amp(litudes?)?|intensity|reflectivity|gr[ae]y(scale)?"
    r"|ab|brightness",
    "another measure": r"conf(idence)?|disparity|noise|snr|sigma|variance|phase|normals|vis",
    "palette": r"colou?ri[sz]ed|colormap|heatmap|overlay",
    "colour": r"colou?r|rgb",
    "truth": r"gt|(ground)?truth",
    "device": r"camera|cam|sensor",
    "any image": r"image|img|raw|rect|data|tof",
}


class Finding(NamedTuple):
    """One row of the table of a bag's images."""

    shows: Literal["color", "depth", "truth", "intensity", "other"]
    why: str
    is_a_guess: bool = False


def identify(topic: str, image: Any) -> Finding:
    if is_cloud(image):
        why = "it has rows and columns" if is_organised(image) else "it is unorganised"
        return Finding("depth" if is_organised(image) else "other", why)
    parts = [_meanings_in(part) for part in split_transport(topic)[0].split("/")]
    if can_be_depth(image):
        return _identify_measure(parts, encoding_of(image).lower())
    finding = _identify_picture(parts)
    if topic.endswith("/compressedDepth"):
        return Finding("other", "its depth cannot be decoded")
    if not is_readable(image):
        return finding._replace(why="that encoding is not read")
    return finding


def is_intensity(topic: str) -> bool:
    return _last_quantity([_meanings_in(topic)])[0] == "intensity"


def can_be_depth(image: Any) -> bool:
    if encoding := encoding_of(image):
        return is_cloud(image) or encoding.lower() in DEPTH_ENCODINGS
    with suppress(InputError):
        return decode_depth(image) is not None
    return False


_Words = list[tuple[str, str]]  # each with its meaning first, which is empty if it is not known


def _meanings_in(name: str) -> _Words:
    words = list(filter(None, words_of(name)))
    if "to" in words[1:]:  # depth_to_color is made of depth, and rgb_to_depth of colour
        words = words[: words.index("to", 1)]
    known = _MEANINGS.items()
    return [(next((m for m, names in known if re.fullmatch(names, w)), ""), w) for w in words]


def _last_quantity(parts: list[_Words]) -> tuple[str, str]:
    quantities = ("depth", "intensity", "another measure")
    return [("", ""), *(each for part in parts for each in part if each[0] in quantities)][-1]


def _identify_measure(parts: list[_Words], encoding: str) -> Finding:
    """The image has 16 bits or more."""
    if any(meaning == "truth" for part in parts for meaning, _ in part):
        return Finding("truth", "it is named as ground truth")
    meaning, word = _last_quantity(parts)
    if meaning == "depth":
        return Finding("depth", f"it is named as {word}")
    if meaning:
        return Finding("intensity" if meaning == "intensity" else "other", f"it is named as {word}")
    if encoding == "mono16" and not all(meaning for meaning, _ in parts[-1]):
        return Finding("intensity", "it is mono16, and named as something other than depth", True)
    return Finding("depth", "its encoding can hold depth, but its name does not say so", True)


def _identify_picture(parts: list[_Words]) -> Finding:
    """depth/image_color is drawn from a measurement, but depth/color/image is a camera's."""
    for number, part in enumerate(reversed(parts)):
        meanings = {meaning for meaning, _ in part}
        names_a_device = number > 0 and "device" in meanings
        if "palette" in meanings or (
            meanings & {"depth", "another measure"} and not names_a_device
        ):
            return Finding(
                "other", "it is named as a measure, but 8 bits hold only a picture of one"
            )
        if "intensity" in meanings or ("colour" in meanings and (number or len(meanings) == 1)):
            break
    return Finding("color", "it is a picture")
