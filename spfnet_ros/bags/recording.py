"""The camera in a bag, as a series of decoded and calibrated frames."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np

from spfnet_ros.arrays import Color, Depth, have_one_shape, size_of
from spfnet_ros.bags import realsense
from spfnet_ros.bags.index import Index
from spfnet_ros.bags.messages import TF, Record
from spfnet_ros.bags.pairs import explain_unpaired, nearest_stamps, pair_up
from spfnet_ros.bags.reader import Bag
from spfnet_ros.bags.sources import BagSource, Choices, Role, doubts_about, find_sources
from spfnet_ros.errors import (
    CalibrationError,
    InputError,
    SpfnetError,
    prefix_errors,
    without_figures,
)
from spfnet_ros.formats.info_files import read_camera_info
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.geometry.transforms import (
    TransformTree,
    distance_between,
    frame_name,
    pose_to_matrix,
)
from spfnet_ros.messages.images import decode_color, decode_depth, stamp_of
from spfnet_ros.messages.readings import as_depth
from spfnet_ros.messages.rig import Rig, Stream, camera_of
from spfnet_ros.progress import Track, untracked
from spfnet_ros.settings import NodeSettings

_MOST_CAUSES = 5


class Truth(NamedTuple):
    depth: Depth
    calibration: Calibration  # the truth's camera in the depth camera's place


class BagFrame(NamedTuple):
    pair: int  # its row of `Recording.pairs`
    logged: int  # nanoseconds, of the depth image
    stamp: int
    frame_id: str  # of the colour image
    color: Color
    depth: Depth
    calibration: Calibration
    decoding: float  # seconds that it took
    truth: Truth | None


class Refusals:
    """Frames that could not be used, counted by cause."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def __len__(self) -> int:
        return self._counts.total()

    def add(self, error: SpfnetError) -> None:
        kind = without_figures(str(error))
        self._counts[kind] += 1
        self._examples.setdefault(kind, str(error))

    def lines(self) -> list[str]:
        causes = self._counts.most_common(_MOST_CAUSES)
        return [f"{count} frame(s) refused: {self._examples[kind]}" for kind, count in causes]

    def as_error(self, recording: "Recording") -> InputError:
        lines = [f"no frame of {recording.bag.path} can be used:", *self.lines()]
        return InputError("\n- ".join(lines))


class Recording:
    def __init__(
        self,
        bag: Bag,
        choices: Choices,
        settings: NodeSettings,
        track: Track = untracked,
        with_truth: bool = False,
    ) -> None:
        self.bag, self.settings = bag, settings
        self._given_infos = {role: read_camera_info(f) for role, f in choices.info_files.items()}
        self._info_files = choices.info_files
        self.sources = find_sources(bag, choices, settings, with_truth)
        self.tf_topics = _tf_topics(bag, self.sources["depth"])
        self.input_topics = {n for s in self.sources.values() for n in (s.image, s.info) if n}
        self.depth_unit = settings.depth_unit or self._recorded_unit()

        topics = {*self.input_topics, *self.tf_topics}
        total = sum(bag.topics[name].messages for name in topics)
        self.index = Index(track(bag.read(topics), "indexing", total))
        self.timelines = {role: self.index.timelines[s.image] for role, s in self.sources.items()}
        for role, line in self.timelines.items():
            if len(line) > 1 and min(line.stamps) == max(line.stamps):
                raise InputError(
                    f"all images on {self.sources[role].image} bear one stamp, so they cannot be "
                    "paired. Their publisher must set header.stamp"
                )
        timing = self.timelines["color"], self.timelines["depth"], settings.sync_tolerance
        self.pairs = pair_up(*timing)
        self.unpaired = len(self.timelines["depth"]) - len(self.pairs)
        self.notes = [f"{n} corrupt message(s) on {name}" for name, n in self.index.corrupt.items()]
        self.notes += doubts_about(self.sources["depth"])
        self.notes += self._doubts_about_transform()
        if self.unpaired:
            why = explain_unpaired(*timing, self.pairs)
            if not len(self.pairs):
                raise InputError(f"no depth image of {bag.path} pairs with a colour image. {why}")
            self.notes.append(f"{self.unpaired} depth image(s) have no colour image. {why}")

        self.truths = np.full(len(self.pairs), -1)  # each pair's truth image, or -1
        if "truth" in self.sources:
            nearest, gaps = nearest_stamps(self.timelines["truth"], self.timelines["depth"])
            in_time = np.where(abs(gaps) <= settings.sync_tolerance, nearest, -1)
            self.truths = in_time[self.pairs[:, 1]]

    def first_transforms(self) -> TransformTree:
        """Each link as it first appears, however late in the bag."""
        tree = TransformTree()
        for links in self.index.first_links.values():
            for link in links.values():
                tree.add(link)
        return tree

    def frames(
        self,
        pairs: Sequence[int],
        refusals: Refusals,
        track: Track,
        activity: str,
        watch: Callable[[Record], None] | None = None,
    ) -> Iterator[BagFrame]:
        """`pairs` are rising rows of `self.pairs`. `watch` sees every input and TF message."""
        rig = Rig(self._stream("color"), self._stream("depth"), self.settings)
        rig.transforms = self.first_transforms()
        rig.tf_advice = "Record it on /tf_static" if self.tf_topics else "The bag has no TF"
        for pair, images in track(self._images(pairs, rig.transforms, watch), activity, len(pairs)):
            try:
                frame = self._decode(pair, images, rig)
            except InputError as error:
                refusals.add(error)
            else:
                yield frame

    def _images(
        self, pairs: Sequence[int], tree: TransformTree, watch: Callable[[Record], None] | None
    ) -> Iterator[tuple[int, dict[Role, Any]]]:
        """Each image is held only from when it is read until its last pair."""
        users = Counter(key for pair in pairs for key in self._keys(pair).values())
        held: dict[tuple[str, int], Any] = {}
        numbers = {source.image: 0 for source in self.sources.values()}
        done = 0
        for record in self.bag.read({*(self.input_topics if watch else numbers), *self.tf_topics}):
            if watch:
                watch(record)
            elif done == len(pairs):
                return
            if (message := record.parse()) is None:
                continue
            if record.kind == TF:
                for link in message.transforms:
                    tree.add(link)
            elif record.topic in numbers:
                if (key := (record.topic, numbers[record.topic])) in users:
                    held[key] = message
                numbers[record.topic] += 1
            while done < len(pairs):
                keys = self._keys(pairs[done])
                if not all(key in held for key in keys.values()):
                    break
                yield pairs[done], {role: held[key] for role, key in keys.items()}
                users.subtract(keys.values())
                held = {key: image for key, image in held.items() if users[key]}
                done += 1

    def _keys(self, pair: int) -> dict[Role, tuple[str, int]]:
        numbers = (*self.pairs[pair].tolist(), int(self.truths[pair]))
        roles = zip(self.sources.items(), numbers, strict=False)
        return {role: (source.image, number) for (role, source), number in roles if number >= 0}

    def _decode(self, pair: int, images: dict[Role, Any], rig: Rig) -> BagFrame:
        started = time.perf_counter()
        keys = self._keys(pair)
        infos = {role: self._info(role, number) for role, (_, number) in keys.items()}
        frames = {role: frame_name(image.header.frame_id) for role, image in images.items()}
        rig.color.info, rig.depth.info = infos["color"], infos["depth"]
        calibration = rig.calibration(frames["color"], frames["depth"])
        color = decode_color(images["color"])
        readings = decode_depth(images["depth"], self.depth_unit)
        depth = as_depth(readings, calibration.depth, self.settings)
        decoding = time.perf_counter() - started
        truth = None
        if "truth" in images:
            with prefix_errors(f"the ground truth on {self.sources['truth'].image}"):
                truth = self._truth(images["truth"], infos["truth"], frames, calibration, rig)
        logged, stamp = self.timelines["depth"].logged[keys["depth"][1]], stamp_of(images["depth"])
        return BagFrame(
            pair, logged, stamp, frames["color"], color, depth, calibration, decoding, truth
        )

    def _truth(
        self, image: Any, info: Any, frames: dict[Role, str], calibration: Calibration, rig: Rig
    ) -> Truth:
        depth, frame = decode_depth(image), frames["truth"]
        like: Literal["color", "depth"] = "color" if frame == frames["color"] else "depth"
        camera, to_color = None, rig.transforms.lookup(frame, frames["color"])
        if frame == frames[like]:
            camera = getattr(calibration, like)
            to_color = np.eye(4) if like == "color" else np.asarray(calibration.depth_to_color)
        if to_color is None:
            raise CalibrationError(f"no transform from its frame {frame!r} to {frames['color']!r}")
        if info is not None:
            camera = camera_of(like, info, self.settings)
        if camera is None or not have_one_shape(camera.size, size_of(depth)):
            raise CalibrationError("no CameraInfo fits it. Name one with --truth-info-topic")
        camera = camera.resized(size_of(depth))
        return Truth(depth, Calibration(calibration.color, camera, to_color))

    def _info(self, role: Role, number: int) -> Any:
        topic, line = self.sources[role].info, self.timelines[role]
        if topic is None:
            return self._given_infos.get(role)
        return self.index.infos[topic].at(line.logged[number], line.stamps[number])

    def _stream(self, role: Literal["color", "depth"]) -> Stream:
        source = self.sources[role]
        return Stream(role, source.base, source.info or str(self._info_files[role]))

    def _doubts_about_transform(self) -> list[str]:
        if not (pose := self.settings.depth_to_color):
            return []
        frames = self.sources["depth"].frame, self.sources["color"].frame
        with suppress(CalibrationError):  # a broken TF is what the setting is for
            told = self.first_transforms().lookup(*frames) if len(set(frames)) == 2 else None
            if told is not None:
                metres, degrees = distance_between(told, pose_to_matrix(pose))
                if metres > 0.002 or degrees > 0.1:
                    gap = f"{100 * metres:.1f} cm and {degrees:.1f} degrees"
                    return [f"--depth-to-color overrules the bag's TF, which is {gap} from it"]
        return []

    def _recorded_unit(self) -> float:
        topic = realsense.unit_topic(self.sources["depth"].image, list(self.bag.topics))
        units = self.bag.first_messages([topic]) if topic else {}
        return round(units[topic].data, 9) if topic in units else 0.0


def _tf_topics(bag: Bag, depth: BagSource) -> list[str]:
    """Robots in other namespaces may give the same names to other frames."""
    topics = bag.named(TF)
    ours = [name for name in topics if depth.image.startswith(name[: name.rfind("/") + 1])]
    return ours or topics
