"""Find the colour, the depth, a ground truth, and their CameraInfo among a bag's topics."""

import re
import shlex
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, NamedTuple

from spfnet_ros.arrays import Size
from spfnet_ros.bags.messages import CLOUD, COMPRESSED, IMAGE, INFO, TF
from spfnet_ros.bags.reader import Bag
from spfnet_ros.bags.roles import Role, can_be_depth, identify, is_intensity
from spfnet_ros.errors import InputError
from spfnet_ros.formats.point_clouds import UNORGANISED, is_cloud, is_organised
from spfnet_ros.geometry.transforms import frame_name
from spfnet_ros.messages.camera_info import image_size_of
from spfnet_ros.messages.images import encoding_of, found_size
from spfnet_ros.messages.info_history import contents_of
from spfnet_ros.messages.rig import Rig
from spfnet_ros.messages.topics import (
    TRANSPORTS,
    VIDEO_TRANSPORTS,
    explain_video,
    info_beside,
    is_named_radial,
    split_transport,
)
from spfnet_ros.settings import NodeSettings

OUTPUT_PREFIX = "/spfnet/"
NO_COLOR = "none"  # as the colour topic
TF_ADVICE = "Record it on /tf_static, or find it with spfnet calibrate --save"
WORDS: dict[Role, str] = {"color": "colour", "depth": "depth", "truth": "ground truth"}

# Types that are read, or that are known to hold no image.
_WITHOUT_IMAGES = re.compile(r"(sensor|std|geometry|nav|tf2|diagnostic|rosgraph)_msgs/|rcl_")
_SHOWN_AS = {"color": "colour", "truth": "ground truth", "other": "passed over"}
_EARLY_INFOS = 8  # of a topic, among which each camera that shares it has one
_ADVICE = "Choose the camera's own image before one that the driver aligned or rectified:"

Purpose = Literal["enhancing", "scoring", "calibrating"]


@dataclass(frozen=True)
class Choices:
    """What the user has named, by role. The rest is found."""

    images: dict[Role, str] = field(default_factory=dict)
    infos: dict[Role, str] = field(default_factory=dict)


class BagSource(NamedTuple):
    image: str
    info: str | None  # None where a setting or a cloud gives the lens, or the colour's is shared
    frame: str

    @property
    def base(self) -> str:
        """The image's topic without its transport."""
        return split_transport(self.image)[0]


def find_sources(
    bag: Bag, choices: Choices, settings: NodeSettings, purpose: Purpose
) -> tuple[dict[Role, BagSource], list[str]]:
    """Return the sources, and warnings. One error names all that is missing or ambiguous.

    Scoring needs a calibrated colour camera. Enhancing goes on without one, and calibrating
    needs neither its lens nor its place.
    """
    finder = _Finder(bag, choices, settings, purpose)
    roles: list[Role] = ["color", "depth"]
    if purpose == "scoring" and (choices.images.get("truth") or finder.fitting("truth")):
        roles.append("truth")
    sources = {role: source for role in roles if (source := finder.source(role))}
    has_both = "color" in sources and "depth" in sources
    if has_both and not bag.named(TF) and purpose != "calibrating":
        try:
            rig = Rig(settings, tf_advice=TF_ADVICE)
            rig.depth_to_color(*rig.optical_frames(sources["color"].frame, sources["depth"].frame))
        except InputError as error:
            finder.faults.append(str(error))
    if has_both and sources["color"].base == sources["depth"].base:
        finder.faults.append(f"{sources['depth'].image} is named both as colour and as depth")
    if finder.faults:
        text = "\n- ".join([f"{bag.path} cannot be used as it is:", *finder.faults])
        raise InputError(f"{text}\n{finder.table()}" if finder.lacks_an_image else text)
    return sources, finder.warnings


def doubts_about(depth: BagSource) -> list[str]:
    if OUTPUT_PREFIX in depth.image:
        return [f"{depth.image} is the node's own output, not the camera's raw depth"]
    return []


class _Finder:
    def __init__(
        self, bag: Bag, choices: Choices, settings: NodeSettings, purpose: Purpose
    ) -> None:
        self._bag, self._choices, self._purpose = bag, choices, purpose
        self._needs_color = purpose != "enhancing" or not settings.color_timeout
        self._has_lens = {"color": bool(settings.color_info), "depth": bool(settings.depth_info)}
        clouds = [name for name in bag.named(CLOUD) if OUTPUT_PREFIX not in name]
        first = bag.first_messages([*bag.named(IMAGE, COMPRESSED, INFO), *clouds])
        self.infos = {name: first.pop(name) for name in bag.named(INFO) if name in first}
        self._images = dict(sorted(first.items()))
        self._findings = {name: identify(name, image) for name, image in self._images.items()}
        self._early_infos: dict[str, list[Any]] = {}
        self.faults: list[str] = []
        self.warnings: list[str] = []
        self.lacks_an_image = False

    def source(self, role: Role) -> BagSource | None:
        may_be_absent = role == "color" and not self._needs_color
        if may_be_absent and (absence := self._explain_absent_color()):
            self.warnings.append(f"the output is in the depth camera's own view: {absence}")
            return None
        if not (image := self._image_topic(role)):
            return None
        finding = self._findings[image]
        if role == "depth" and finding.shows not in ("depth", "truth"):
            self.warnings.append(
                f"{image} is taken as depth along the optical axis, though {finding.why}"
            )
        elif finding.is_a_guess and role not in self._choices.images:
            self.warnings.append(
                f"{image} is taken as {WORDS[role]}. Confirm it with --{role}-topic. {self.table()}"
            )
        frame = frame_name(self._images[image].header.frame_id)
        info = None if self._has_lens.get(role) else self._info_topic(role, image)
        return BagSource(image, info, frame)

    def fitting(self, role: Role) -> list[str]:
        given = (name for other, name in self._choices.images.items() if other != role)
        taken = {split_transport(name.strip("/"))[0] for name in given}
        free = [name for name in self._images if split_transport(name.strip("/"))[0] not in taken]
        names = [name for name in free if self._findings[name].shows == role]
        if role == "color" and all(OUTPUT_PREFIX in name for name in names):
            names += filter(self._is_own_intensity, free)
        for is_better in (
            lambda name: OUTPUT_PREFIX not in name,  # the node ran while this was recorded
            lambda name: not is_cloud(self._images[name]),
            lambda name: encoding_of(self._images[name]) not in ("mono8", "8UC1"),
            lambda name: not self._findings[name].is_a_guess,
            lambda name: not is_named_radial(name),
            lambda name: bool(self._fitting_infos(name)),
        ):
            names = list(filter(is_better, names)) or names  # type: ignore[no-untyped-call]
        return _best_transports(names)

    def table(self) -> str:
        """What each image is taken for and why, and the topics of types that may hold others."""
        lines = []
        for name, (shows, why, _) in self._findings.items():
            what = _SHOWN_AS.get(shows, shows)
            lines.append(
                f"{name} ({encoding_of(self._images[name]) or 'compressed'}): {what}; {why}"
            )
        lines += [
            f"{name} ({topic.kind}): passed over; that type of message is not read"
            for name, topic in sorted(self._bag.topics.items())
            if not _WITHOUT_IMAGES.match(topic.kind)
        ]
        return "\n    ".join(["Its images:", *lines]) if lines else "It has no images"

    def _is_own_intensity(self, topic: str) -> bool:
        """Whether a depth camera took these images itself, so that they need no transform."""
        depths = (
            image for name, image in self._images.items() if self._findings[name].shows == "depth"
        )
        frame = self._images[topic].header.frame_id
        is_in_view = any(frame and image.header.frame_id == frame for image in depths)
        return self._findings[topic].shows == "intensity" and is_in_view

    def _explain_absent_color(self) -> str:
        """Return an empty text if there is a colour camera, or the user has named a part of one."""
        choices = self._choices
        if choices.images.get("color") == NO_COLOR:
            return f"--color-topic is {NO_COLOR}"
        if "color" in choices.images | choices.infos or self._has_lens["color"]:
            return ""
        if not (images := self.fitting("color")):
            return f"the bag has no colour images{self._explain_video()}. {self.table()}"
        if any(self._fitting_infos(name) or info_beside(name) in self.infos for name in images):
            return ""
        return (
            f"the bag has no CameraInfo for the colour on {images[0]}. Name its topic with "
            "--color-info-topic, give a YAML file with --color-info, or run spfnet calibrate --save"
        )

    def _explain_video(self) -> str:
        return "".join(
            f". {explain_video(name, self._bag.topics[name].kind)} as the bag plays, and record it"
            for name in self._bag.named(*VIDEO_TRANSPORTS)[:1]
        )

    def _image_topic(self, role: Role) -> str | None:
        option = f"--{role}-topic"
        if given := self._choices.images.get(role):
            bases = [name for name in self._images if _is_named(split_transport(name)[0], given)]
            exact = [name for name in self._images if _is_named(name, given)]
            names, lack = exact or _best_transports(bases), f"it has no images on {given}"
        else:
            names, lack = self.fitting(role), f"it has no {WORDS[role]} image"
        if len(names) == 1:
            return names[0]
        self.lacks_an_image = True
        alike = [n for n, m in self._images.items() if can_be_depth(m) == (role != "color")]
        if role == "color":
            alike += [n for n in self._images if is_intensity(n) and n not in alike]
        if lists := [n for n in alike if is_cloud(m := self._images[n]) and not is_organised(m)]:
            alike = [name for name in alike if name not in lists]
            lack += f". On {lists[0]}, {UNORGANISED}" * (not alike)
        if role == "color" and not names:
            lack += self._explain_video()
        if names:
            self._offer(f"several topics fit as {WORDS[role]}. {_ADVICE}", option, names)
        elif alike:
            self._offer(f"{lack}. These could serve:", option, alike)
        else:
            self.faults.append(lack)
        return None

    def _info_topic(self, role: Role, image: str) -> str | None:
        option = f"--{role}-info-topic"
        if given := self._choices.infos.get(role):
            names = [name for name in self.infos if _is_named(name, given)]
            lack = f"it has no CameraInfo on {given}"
        else:
            names = self._fitting_infos(image)
            lack = f"it has no CameraInfo for the {WORDS[role]} on {image}"
            is_optional = role == "truth" or is_cloud(self._images[image])
            if not names and (is_optional or (role, self._purpose) == ("color", "calibrating")):
                return None
            if not names and info_beside(image) in self.infos:
                return info_beside(image)  # the pipeline tells how its size is wrong
        if len({contents_of(self.infos[name]) for name in names}) == 1:
            return names[0]
        if names:
            self._offer(f"several CameraInfo topics fit {image}. Choose one:", option, names)
        elif self.infos:
            self._offer(f"{lack}. Give a YAML file with --{role}-info, or:", option, [*self.infos])
        else:
            finder = ", or find the lens with spfnet calibrate --save" * (role == "color")
            self.faults.append(f"{lack}. Give a YAML file with --{role}-info{finder}")
        return None

    def _fitting_infos(self, image: str) -> list[str]:
        """The one beside the image as ROS expects it, or else those of its frame and size."""
        size, frame = (
            found_size(self._images[image]),
            frame_name(self._images[image].header.frame_id),
        )
        sized = [
            name for name, info in self.infos.items() if size in (None, image_size_of(info, size))
        ]
        if info_beside(image) in sized:
            return [info_beside(image)]
        # The node's own info has the colour frame too, but not its distortion.
        others = (name for name in sized if OUTPUT_PREFIX not in name)
        found = [n for n in others if frame and frame_name(self.infos[n].header.frame_id) == frame]
        return found or [name for name in self.infos if self._is_shared_with(name, frame, size)]

    def _is_shared_with(self, topic: str, frame: str, size: Size | None) -> bool:
        """Whether a camera's info takes turns there with another camera's."""
        if topic not in self._early_infos:
            records = islice(self._bag.read([topic]), _EARLY_INFOS)
            self._early_infos[topic] = list(filter(None, (record.parse() for record in records)))
        cameras = {
            (frame_name(info.header.frame_id), image_size_of(info, size))
            for info in self._early_infos[topic]
        }
        return len(cameras) > 1 and (frame, size) in cameras

    def _offer(self, fault: str, option: str, names: list[str]) -> None:
        lines = [fault]
        for name in names:
            message = self._images.get(name) or self.infos[name]
            facts = "{}x{}, ".format(*size) if (size := found_size(message)) else ""
            facts += f"{encoding_of(message)}, " if name in self._images else ""
            lines.append(f"{option} {shlex.quote(name)}  # {facts}in {message.header.frame_id!r}")
        self.faults.append("\n    ".join(lines))


def _best_transports(topics: list[str]) -> list[str]:
    ranked = sorted(topics, key=lambda name: -TRANSPORTS.index(split_transport(name)[1]))
    return sorted({split_transport(name)[0]: name for name in ranked}.values())


def _is_named(topic: str, given: str) -> bool:
    return topic.strip("/") == given.strip().strip("/")
