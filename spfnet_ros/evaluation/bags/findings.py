"""What the evaluation of a bag finds. The table, the JSON and the page all show this."""

from dataclasses import dataclass
from typing import NamedTuple

from spfnet_ros.arrays import Array, Color
from spfnet_ros.calibration.solution import Solution
from spfnet_ros.evaluation.bags.agreement import Agreement
from spfnet_ros.evaluation.bags.comparisons import Trial
from spfnet_ros.evaluation.bags.recorded import RecordedScores
from spfnet_ros.evaluation.bags.stillness import Stretch
from spfnet_ros.evaluation.metrics import Scores
from spfnet_ros.evaluation.scoring import Report

STRAY_DISTANCE = 0.02  # metres from the reference, beyond which a map's surface is wrong


class FrameScore(NamedTuple):
    time: float  # seconds into the recording
    stamp: int  # nanoseconds
    mae: dict[str, float]  # centimetres by method, on the model's pixels; empty without a truth
    latency: float  # milliseconds


class ShownFrame(NamedTuple):
    score: FrameScore
    trial: Trial


class Timing(NamedTuple):
    """Of every depth image."""

    times: Array  # seconds into the recording
    offsets: Array  # milliseconds from its colour image's stamp, or else from the nearest
    is_paired: Array
    color_images: int

    @property
    def rate(self) -> float:
        """Hz; 0 for a single image."""
        span = float(self.times.max() - self.times.min())
        return (len(self.times) - 1) / span if span else 0.0


class Agreements(NamedTuple):
    world: str
    pairs: int
    methods: dict[str, Agreement]  # means over the pairs


class MapScores(NamedTuple):
    accuracy: float  # centimetres: the mean distance from this surface to the reference
    precision: float  # share of this surface that is near the reference
    completeness: float  # share of the reference that is near this surface
    f_score: float
    stray: float  # square metres that are not near the reference


class Shares(NamedTuple):
    """Of the pixels that other frames give a reference for. The rest is unknown."""

    right: float
    wrong: float


class TrueScores(NamedTuple):
    report: Report
    on_filter_pixels: dict[str, Scores]  # on those that the model and the plain filter both keep
    worst: list[ShownFrame]


class Maps(NamedTuple):
    voxel: float  # metres
    reach: float  # metres
    frames: int
    methods: dict[str, MapScores]  # empty without a ground truth
    views: dict[str, list[Color]]  # of each method's map, and of the truth's


@dataclass(frozen=True)
class Findings:
    bag: str
    topics: dict[str, str]  # by role
    device: str
    weights: str
    is_filtered: bool
    is_already_enhanced: bool
    calibration: Solution
    recorded: dict[str, RecordedScores]  # by method
    truth: TrueScores | None
    other_frames: dict[str, Shares] | None  # by method
    frames: list[FrameScore]
    typical: ShownFrame
    timing: Timing
    agreements: Agreements | None
    steadiness: Stretch | None
    maps: Maps | None
    refused: int
    notes: list[str]
