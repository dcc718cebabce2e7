"""Time the stages of a frame, from its incoming messages to its outgoing ones."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import cycle
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch

from spfnet_ros.arrays import PriorMaps, size_of
from spfnet_ros.evaluation.benchmark.cases import Case
from spfnet_ros.evaluation.benchmark.counts import count_gpu_work, count_operations
from spfnet_ros.evaluation.benchmark.machine import peak_memory
from spfnet_ros.messages.decoding import Decoder
from spfnet_ros.messages.frames import MessageFrame, SensorFrame
from spfnet_ros.messages.outputs import OPTIONAL_OUTPUTS, MessageBuilder
from spfnet_ros.messages.pairing import Arrival, Pair
from spfnet_ros.messages.stream import MessageStream
from spfnet_ros.pipeline.frame import Result
from spfnet_ros.pipeline.pipeline import Pipeline
from spfnet_ros.progress import Track
from spfnet_ros.sensor.witness import Witness
from spfnet_ros.settings import NodeSettings
from spfnet_ros.view.view import View

_WARM_UP = 3  # frames
_SWAY = 0.01  # radians
_PRODUCT_SIDE = 1357  # 2 n³ is 5 GFLOP
_PRODUCTS = 20  # spread among the frames, so that both meet the same load on the machine
_MEGABYTE = 2**20
_HEADER = SimpleNamespace(frame_id="camera")


def _message(_kind: str, **fields: Any) -> SimpleNamespace:
    """Needs neither ROS nor the bag tools. It copies its pixels once, as a ROS message does."""
    return SimpleNamespace(**fields | ({"data": fields["data"].copy()} if "data" in fields else {}))


build = MessageBuilder(_message)


class Times(NamedTuple):
    median: float  # milliseconds
    p99: float

    @classmethod
    def of(cls, seconds: list[float]) -> "Times":
        return cls(*(1000 * np.percentile(seconds, [50, 99])).tolist())


def seconds_for(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class _Stopwatch:
    def __init__(self) -> None:
        self.laps: dict[str, list[float]] = defaultdict(list)
        self._last = 0.0

    def time(self, work: Callable[[], Result]) -> Result:
        """Time the whole of `work`, whether or not its stages report themselves."""
        started = self._last = time.perf_counter()
        result = work()
        self.laps["whole"].append(time.perf_counter() - started)
        return result

    def lap(self, stage: str) -> None:
        earlier, self._last = self._last, time.perf_counter()
        self.laps[stage].append(self._last - earlier)


def stand_in_maps(pipeline: Pipeline, case: Case) -> PriorMaps | None:
    """With no frozen models to time, SPFNet gets any maps: their values cost nothing."""
    if pipeline.network.descriptor.needs_maps and not pipeline.settings.normal_model:
        return PriorMaps(case.color[..., :3], case.color[..., 0])
    return None


def _swaying(case: Case, settings: NodeSettings) -> Iterator[MessageFrame]:
    """At 30 Hz, from a camera that turns a little to and fro: a still one costs less."""
    rig, pairs = case.calibration, []
    for turn in (0, _SWAY):
        color, depth = (
            np.roll(image, round(turn * camera.fx), axis=1)
            for image, camera in ((case.color, rig.color), (case.depth, rig.depth))
        )
        pairs.append(
            (build.image(_HEADER, color, case.encoding), build.image(_HEADER, depth, "16UC1"))
        )
    for number, images in enumerate(cycle(pairs)):
        arrivals = (Arrival(image, number * 10**9 // 30, 0) for image in images)
        yield MessageFrame(Pair(*arrivals), rig, "camera", settings)


def time_case(stream: MessageStream, case: Case, frames: int, track: Track) -> dict[str, Any]:
    pipeline, watch = stream.pipeline, _Stopwatch()
    settings = NodeSettings(**pipeline.settings.model_dump())
    incoming = _swaying(case, settings)
    maps = stand_in_maps(pipeline, case)
    matrix = torch.rand(_PRODUCT_SIDE, _PRODUCT_SIDE)

    def run_frame() -> Result:
        result = stream.process_messages(next(incoming), maps).result
        for topic, build_message in build.outputs(_HEADER, result, settings).items():
            if topic not in OPTIONAL_OUTPUTS:
                build_message()
        watch.lap("message")
        return result

    device = pipeline.network.backend.plan.device
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    pipeline.on_stage_done = watch.lap
    first_frames = [seconds_for(run_frame) for _ in range(_WARM_UP)]
    watch.laps.clear()
    products, memory = [], []
    for number in track(range(frames), "{}x{}".format(*size_of(case.color)), frames):
        result = watch.time(run_frame)
        if number % max(frames // _PRODUCTS, 1) == 0:
            products.append(seconds_for(lambda: matrix @ matrix))
            memory.append(psutil.Process().memory_info().rss)
    gpu_memory = torch.cuda.max_memory_reserved(device) if device.type == "cuda" else None
    peak = peak_memory()  # before the counts, whose imports a node does not have
    counts, view = None, View(case.calibration, settings)
    if (model := pipeline.network.model).descriptor.runs_on_engines:
        counts = count_gpu_work(model, view.footprint.size, view.scale)
    return {
        "size": size_of(result.depth),
        "depth_size": size_of(case.depth),
        "stages_ms": {stage: Times.of(laps)._asdict() for stage, laps in watch.laps.items()},
        "first_frame_ms": 1000 * first_frames[0],
        "matrix_product_ms": Times.of(products).median,
        "costmap_ms": _time_costmap(next(incoming), frames).median,
        "gflop": count_operations(model, view.footprint.size, view.scale) / 1e9,
        "gpu_operations": counts and counts.operations,
        "gpu_gigabytes": counts and counts.gigabytes,
        "peak_memory_mb": peak / _MEGABYTE,
        "memory_growth_mb": (memory[-1] - memory[len(memory) // 10]) / _MEGABYTE,
        "peak_gpu_memory_mb": gpu_memory and gpu_memory / _MEGABYTE,
    }


def _time_costmap(frame: MessageFrame, count: int) -> Times:
    """From the depth message to the two clouds' messages."""
    decoder = Decoder()
    sensor = SensorFrame(frame.pair.depth, frame.calibration.depth, "camera", frame.settings)

    witness = Witness()

    def make_clouds() -> None:
        readings = decoder.decode_depth(sensor.depth, sensor.camera, sensor.settings)
        for build_message in build.costmap_outputs(_HEADER, readings, sensor, witness).values():
            build_message()

    seconds = [seconds_for(make_clouds) for _ in range(_WARM_UP + count)]
    return Times.of(seconds[_WARM_UP:])
