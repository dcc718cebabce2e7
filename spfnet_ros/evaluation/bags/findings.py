"""What the evaluation of a bag finds. The table, the JSON and the page all show this."""

from dataclasses import dataclass
from typing import NamedTuple

from spfnet_ros.arrays import Array, Color
from spfnet_ros.calibration.solver import Solution
from spfnet_ros.evaluation.bags.agreement import Agreement
from spfnet_ros.evaluation.bags.comparisons import Trial
from spfnet_ros.evaluation.bags.recorded import RecordedScores
from spfnet_ros.evaluation.bags.stillness import Stretch
from spfnet_ros.evaluation.metrics import Scores
from spfnet_ros.evaluation.protocols import Degradation
from spfnet_ros.evaluation.scoring import Report

STRAY_DISTANCE = 0.02  # metres from the reference, beyond which a map's surface is wrong


class FrameScore(NamedTuple):
    time: float  # seconds into the recording
    stamp: int  # nanoseconds
    mae: dict[str, float]  # centimetres by method, on the model's pixels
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


class Maps(NamedTuple):
    voxel: float  # metres
    reach: float  # metres
    frames: int
    methods: dict[str, MapScores]
    views: dict[str, list[Color]]  # of the reference's map and each method's
    recorded_views: dict[str, list[Color]]  # raw, filtered and enhanced, if not the scored


@dataclass(frozen=True)
class Findings:
    bag: str
    topics: dict[str, str]  # by role
    device: str
    weights: str
    degradation: Degradation
    scale: float
    is_filtered: bool
    is_already_enhanced: bool
    calibration: Solution
    recorded: dict[str, RecordedScores]  # by method
    report: Report
    on_filter_pixels: dict[str, Scores]  # on those that the model and the plain filter both keep
    frames: list[FrameScore]
    typical: ShownFrame
    worst: list[ShownFrame]
    timing: Timing
    agreements: Agreements | None
    steadiness: Stretch | None
    maps: Maps | None
    refused: int
    notes: list[str]

    @property
    def is_real(self) -> bool:
        return self.degradation is Degradation.REAL

    @property
    def protocol(self) -> str:
        if self.is_real:
            return f"against the ground truth on {self.topics['truth']}"
        reference = "ground truth" if "truth" in self.topics else "own depth"
        return (
            f"on recovering the bag's {reference} from a copy degraded by "
            f"{self.degradation.value} x{self.scale:g}"
        )
