"""The camera in a bag, as a series of calibrated frames: one for each depth image."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from spfnet_ros.bags.index import Index
from spfnet_ros.bags.messages import TF, Record
from spfnet_ros.bags.pairs import NO_IMAGE, find_colors, recording_lag, repeated
from spfnet_ros.bags.reader import Bag
from spfnet_ros.bags.refusals import Refusals
from spfnet_ros.bags.roles import Role
from spfnet_ros.bags.sources import (
    TF_ADVICE,
    BagSource,
    Choices,
    Purpose,
    doubts_about,
    find_sources,
)
from spfnet_ros.bags.truth import Truth, decode_truth
from spfnet_ros.errors import CalibrationError, InputError, prefix_errors
from spfnet_ros.geometry.transforms import (
    TransformTree,
    distance_between,
    frame_name,
    pose_to_matrix,
)
from spfnet_ros.messages.camera_state import SIDES, CameraTopics, Side
from spfnet_ros.messages.frames import MessageFrame, SensorFrame
from spfnet_ros.messages.images import stamp_of
from spfnet_ros.messages.info_history import InfoHistory
from spfnet_ros.messages.pairing import Arrival, Pair
from spfnet_ros.messages.rig import Rig
from spfnet_ros.messages.topics import info_beside
from spfnet_ros.messages.unpaired import (
    LONGEST_PERIOD,
    Timeline,
    clock_skew,
    explain_unpaired,
    nearest_stamps,
)
from spfnet_ros.progress import Track, untracked
from spfnet_ros.settings import NodeSettings


class BagFrame(NamedTuple):
    number: int  # of the depth image
    logged: int  # nanoseconds on the recorder's clock
    messages: MessageFrame
    sensor: SensorFrame
    truth: Truth | None

    @property
    def stamp(self) -> int:
        return self.messages.pair.depth.stamp


class Recording:
    def __init__(
        self,
        bag: Bag,
        choices: Choices,
        settings: NodeSettings,
        track: Track = untracked,
        purpose: Purpose = "enhancing",
    ) -> None:
        self.bag = bag
        Rig(settings)  # so that a faulty lens file is named before a long bag is read
        self.sources, self.notes = find_sources(bag, choices, settings, purpose)
        self.doubts: dict[str, None] = {}  # about the calibration of the frames read, in order
        self.tf_topics = _tf_topics(bag, self.sources["depth"])
        self.input_topics = {n for s in self.sources.values() for n in (s.image, s.info) if n}
        unit = settings.depth_unit or bag.recorded_unit(self.sources["depth"].image)
        self.settings = settings.model_copy(update={"depth_unit": unit})

        topics = {*self.input_topics, *self.tf_topics}
        total = sum(bag.topics[name].messages for name in topics)
        self.index = Index(track(bag.read(topics), "indexing", total))
        self.timelines = {role: self.index.timeline(s.image) for role, s in self.sources.items()}
        if colors := self.timelines.get("color"):
            self.timelines["color"] = colors.shifted(settings.color_time_offset)
        colors, depths = self.timelines.get("color", Timeline([], [])), self.timelines["depth"]
        if colors.stamps and len(depths.stamps) > 1 and min(depths.stamps) == max(depths.stamps):
            raise InputError(
                f"all images on {self.sources['depth'].image} bear one stamp, so they cannot be "
                "paired. Their publisher must set header.stamp"
            )
        self.notes += [
            f"{n} corrupt message(s) on {name}" for name, n in self.index.corrupt.items()
        ]
        self.notes += doubts_about(self.sources["depth"]) + self._doubts_about_transform()

        # For each depth image, the number of its colour image and of its truth, or NO_IMAGE.
        if lag := recording_lag(colors, depths, settings):
            self.notes.append(
                f"colour was recorded {1000 * lag:+.0f} ms from the depth of the same stamp, and "
                "is paired by its stamps. If the two clocks differ instead, fix that in the driver"
            )
        self.colors = find_colors(colors, depths, settings, lag)
        has_twin = np.append(repeated(colors), False)[self.colors] & repeated(depths)
        if has_twin.any():
            self.colors[has_twin] = NO_IMAGE
            self.notes.append(
                f"{has_twin.sum()} depth image(s) get no colour, because their times repeat and "
                "nothing tells whose is whose. If a simulator was reset, record each run alone"
            )
        self.truths = np.full_like(self.colors, NO_IMAGE)
        if "truth" in self.sources:
            nearest, gaps = nearest_stamps(self.timelines["truth"], depths)
            self.truths = np.where(abs(gaps) <= settings.sync_tolerance, nearest, NO_IMAGE)
        self.paired: list[int] = np.flatnonzero(self.colors != NO_IMAGE).tolist()
        self.unpaired = len(self.colors) - len(self.paired)
        if self.unpaired > has_twin.sum() and colors.stamps:
            why = explain_unpaired(colors, depths, settings)
            if not lag and abs(skew := clock_skew(colors, depths)) > LONGEST_PERIOD:
                why += f". If the stamps are right, give --color-timeout {abs(skew) + 0.5:.1f}"
            if not self.paired and (purpose != "enhancing" or not settings.color_timeout):
                raise InputError(f"no depth image of {bag.path} pairs with a colour image: {why}")
            self.notes.append(f"{self.unpaired} depth image(s) have no colour image: {why}")

    def assume(self, **settings: object) -> None:
        self.settings = self.settings.model_copy(update=settings)

    def first_info(self, side: Side) -> Any:
        """The CameraInfo that is given, or else that of the first image. None if there is none."""
        times = self.timelines[side]
        first = Arrival(None, times.stamps[0], times.arrivals[0] / 1e9)
        infos = self.rig().infos_for(side, first)
        own = (
            info for info in infos if frame_name(info.header.frame_id) == self.sources[side].frame
        )
        return next(chain(own, infos), None)

    def first_transforms(self) -> TransformTree:
        """Each link as it first appears, however late in the bag."""
        tree = TransformTree()
        for links in self.index.first_links.values():
            for link in links.values():
                tree.add(link)
        return tree

    def color_frame(self) -> str:
        """Return the colour camera's optical frame."""
        return self.rig().optical_frame("color", self.sources["color"].frame)

    def frames(
        self,
        numbers: Sequence[int],
        refusals: Refusals,
        track: Track,
        activity: str,
        watch: Callable[[Record], None] | None = None,
    ) -> Iterator[BagFrame]:
        """`numbers` are those of depth images, rising. `watch` sees every input and TF message."""
        rig = self.rig()
        groups = self._image_groups(numbers, rig.transforms, watch)
        for number, images in track(groups, activity, len(numbers)):
            try:
                sensor = rig.sensor_frame_for(images["depth"])
                if color := images.get("color"):
                    color = color.corrected(self.settings.color_time_offset)
                messages = rig.frame_for(Pair(color, images["depth"]))
                self.doubts |= dict.fromkeys(messages.doubts)
                if messages.color_fault and not self.settings.color_timeout:
                    raise messages.color_fault
                truth = self._truth(images.get("truth"), messages, rig)
            except InputError as error:
                refusals.add(error)
            else:
                logged = self.timelines["depth"].arrivals[number]
                yield BagFrame(number, logged, messages, sensor, truth)

    def rig(self) -> Rig:
        """Make a rig that knows every CameraInfo of the bag, and each transform's first value."""
        rig = Rig(self.settings, tf_advice=TF_ADVICE)
        rig.transforms = self.first_transforms()
        rig.has_stamps = any(self.timelines["depth"].stamps)
        for side in SIDES:
            if source := self.sources.get(side):
                info_name = source.info or info_beside(source.image)
                rig.topics[side] = CameraTopics(source.base, info_name)
                rig.infos[side] = self._infos(side)
        rig.color_frame = self.sources["color"].frame if "color" in self.sources else ""
        return rig

    def _infos(self, role: Role) -> InfoHistory:
        topic = self.sources[role].info
        return self.index.infos[topic] if topic else InfoHistory()

    def _truth(self, image: Arrival | None, messages: MessageFrame, rig: Rig) -> Truth | None:
        if image is None or messages.color_fault:
            return None
        info = next(iter(self._infos("truth").in_force(image)), None)
        with prefix_errors(f"the ground truth on {self.sources['truth'].image}"):
            return decode_truth(image.message, info, messages, rig.transforms)

    def _image_groups(
        self, numbers: Sequence[int], tree: TransformTree, watch: Callable[[Record], None] | None
    ) -> Iterator[tuple[int, dict[Role, Arrival]]]:
        """Read the images of each frame. An image is held only until its last frame."""
        users = Counter(key for number in numbers for key in self._keys(number).values())
        held: dict[tuple[str, int], Arrival] = {}
        counts = {source.image: 0 for source in self.sources.values()}
        done = 0
        for record in self.bag.read({*(self.input_topics if watch else counts), *self.tf_topics}):
            if watch:
                watch(record)
            elif done == len(numbers):
                return
            if (message := record.parse()) is None:
                continue
            if record.kind == TF:
                for link in message.transforms:
                    tree.add(link)
            elif record.topic in counts:
                if (key := (record.topic, counts[record.topic])) in users:
                    held[key] = Arrival(message, stamp_of(message), record.logged / 1e9)
                counts[record.topic] += 1
            while done < len(numbers):
                keys = self._keys(numbers[done])
                if not all(key in held for key in keys.values()):
                    break
                yield numbers[done], {role: held[key] for role, key in keys.items()}
                users.subtract(keys.values())
                held = {key: image for key, image in held.items() if users[key]}
                done += 1

    def _keys(self, number: int) -> dict[Role, tuple[str, int]]:
        """Name the images of a frame by their topic and number."""
        numbers = {"color": self.colors[number], "depth": number, "truth": self.truths[number]}
        return {
            role: (source.image, int(numbers[role]))
            for role, source in self.sources.items()
            if numbers[role] != NO_IMAGE
        }

    def _doubts_about_transform(self) -> list[str]:
        if not (pose := self.settings.depth_to_color) or "color" not in self.sources:
            return []
        with suppress(CalibrationError):  # a broken TF is what the setting is for
            ids = self.sources["color"].frame, self.sources["depth"].frame
            frames = self.rig().optical_frames(*ids)[::-1]
            told = self.first_transforms().lookup(*frames) if len(set(frames)) == 2 else None
            if told is not None:
                metres, degrees = distance_between(told, pose_to_matrix(pose))
                if metres > 0.002 or degrees > 0.1:
                    gap = f"{100 * metres:.1f} cm and {degrees:.1f} degrees"
                    return [f"--depth-to-color overrides the bag's TF, which is {gap} from it"]
        return []


def _tf_topics(bag: Bag, depth: BagSource) -> list[str]:
    """Robots in other namespaces may give the same names to other frames."""
    topics = bag.named(TF)
    ours = [name for name in topics if depth.image.startswith(name[: name.rfind("/") + 1])]
    return ours or topics
