"""Frames from all along a recording, reduced to what the calibration needs."""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.alignment.edges import DepthEdges, EdgePoints, find_edges, in_space
from spfnet_ros.alignment.projection import Outlines, project
from spfnet_ros.arrays import Array, Color, Readings
from spfnet_ros.bags.recording import BagFrame, Recording
from spfnet_ros.bags.refusals import Refusals
from spfnet_ros.errors import SpfnetError
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.messages.decoding import Decoder
from spfnet_ros.messages.pairing import Pair
from spfnet_ros.progress import Track

_OUTLINES = 800  # for each frame
_LONGEST_STEP = 0.25  # seconds between two depth images that motion is measured across
_FLOW_WIDTH, _LEAST_FLOW_SIDE = 320, 32  # pixels
_LEAST_MOTION = 0.4  # pixels of the flow's image between two frames. Less may be noise.


class Sample(NamedTuple):
    color: Color  # raw, and no wider than `max_width`
    depth: Readings
    calibration: Calibration
    edges: EdgePoints
    velocity: Array  # Nx3 metres a second, across each outline; 0 if it is not known
    stamp_gap: float  # the colour stamp minus the depth stamp, in seconds

    def points_at(self, delay: float) -> EdgePoints:
        """The outlines when the colour was taken, if its stamp is `delay` seconds late."""
        moves = self.velocity * (self.stamp_gap - delay)
        return EdgePoints(self.edges.points + moves, self.edges.beside + moves)

    def outlines(self, depth_to_color: Array, delay: float) -> tuple[Outlines, Array]:
        """Also return the Nx7 sensitivity to rotation, translation and delay."""
        now, later = (project(self.points_at(d), depth_to_color) for d in (delay, delay + 1e-3))
        per_second = ((later.places - now.places) * now.outward).sum(1) / 1e-3
        return now, np.column_stack([now.sensitivity(), per_second])


def read_samples(recording: Recording, most: int, refusals: Refusals, track: Track) -> list[Sample]:
    """Take up to `most` frames with colour. The depth images next to each tell its motion."""
    paired = np.array(recording.paired)
    spread = np.linspace(0, len(paired) - 1, min(most, len(paired)))
    chosen = set(paired[np.rint(spread).astype(int)].tolist())
    numbers = {n + step for n in chosen for step in (-1, 0, 1)} & set(range(len(recording.colors)))
    samples, held = [], dict[int, BagFrame]()

    def finish(number: int) -> None:
        neighbours = [held[n] for n in (number - 1, number + 1) if n in held]
        try:
            samples.append(_sample(held[number], neighbours))
        except SpfnetError as error:
            refusals.add(error)
        chosen.remove(number)

    for frame in recording.frames(sorted(numbers), refusals, track, "reading"):
        held[frame.number] = frame
        for number in sorted(n for n in chosen & held.keys() if n < frame.number):
            finish(number)
        held = {n: each for n, each in held.items() if n >= frame.number - 1}
    for number in chosen & held.keys():
        finish(number)
    return samples


def _sample(recorded: BagFrame, neighbours: list[BagFrame]) -> Sample:
    messages = recorded.messages
    frame, fault = Decoder().decode(messages)
    if fault:
        raise fault
    assert messages.pair.color
    given = messages.settings.applied_to(frame.calibration)
    width = min(given.color.width, messages.settings.max_width)
    size = width, max(1, round(given.color.height * width / given.color.width))
    edges = find_edges(frame.depth, _OUTLINES)

    speeds = []  # sensor pixels a second, outward
    for other in neighbours:
        seconds = (other.stamp - recorded.stamp) / 1e9
        if 0 < abs(seconds) <= _LONGEST_STEP and (depth := _depth_of(other)) is not None:
            speeds.append(_outward_motion(frame.depth, depth, edges) / seconds)
    speed = np.mean(speeds, axis=0) if speeds else np.zeros_like(edges.near)
    # The motion is followed for a hundredth of a second, over which the lens is linear.
    ahead = edges._replace(pixels=edges.pixels + 0.01 * speed[:, None] * edges.outward)
    points = in_space(edges, given.depth)
    return Sample(
        color=cv2.resize(frame.color, size, interpolation=cv2.INTER_AREA),
        depth=frame.depth,
        calibration=Calibration(given.color.resized(size), given.depth, given.depth_to_color),
        edges=points,
        velocity=np.nan_to_num(in_space(ahead, given.depth).points - points.points) / 0.01,
        stamp_gap=(messages.pair.color.stamp - recorded.stamp) / 1e9,
    )


def _depth_of(frame: BagFrame) -> Readings | None:
    without_color = frame.messages._replace(pair=Pair(None, frame.messages.pair.depth))
    try:
        return Decoder().decode(without_color)[0].depth
    except SpfnetError:
        return None  # a corrupt neighbour costs only the motion


def _outward_motion(depth: Readings, other: Readings, edges: DepthEdges) -> Array:
    """Return the sensor pixels by which each outline has moved in `other`.

    The flow is that of the depth, so it needs no calibration, and no texture drags it along.
    """
    stride = -(-depth.shape[1] // _FLOW_WIDTH)
    is_comparable = depth.shape == other.shape and min(depth.shape) >= _LEAST_FLOW_SIDE * stride
    if not (is_comparable and len(edges.near)):
        return np.zeros_like(edges.near)
    nearest = float(edges.near.min())
    pictures = (_as_picture(image[::stride, ::stride], nearest) for image in (depth, other))
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = finder.calc(next(pictures), next(pictures), np.empty(0, np.float32))
    columns, rows = (edges.pixels / stride).astype(int).T
    motion = (flow[rows, columns] * edges.outward).sum(1)
    return np.asarray(stride * motion * (np.abs(motion).mean() > _LEAST_MOTION))


def _as_picture(depth: Readings, nearest: float) -> Array:
    """Bright is near, and black is far or unknown."""
    return cv2.medianBlur((255 * np.nan_to_num(nearest / depth).clip(0, 1)).astype(np.uint8), 3)
