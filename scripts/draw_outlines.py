"""Score the outlines on real captures, and draw enlarged crops of them.

    python scripts/draw_outlines.py DATA [WEIGHTS]

DATA is the folder of real captures. This writes docs/images/outlines.png and before_after.png.
"""

import sys
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from captures import azure_rig, read_pair, sequence
from matplotlib.figure import Figure

from spfnet_ros import Calibration, Pipeline, Settings
from spfnet_ros.arrays import Color, Depth, size_of
from spfnet_ros.evaluation.bags.plain_registration import register_plainly, registered_filter
from spfnet_ros.evaluation.color_blind import color_blind, plain_filter
from spfnet_ros.evaluation.outlines import read_frame, score_outlines
from spfnet_ros.evaluation.pictures import depth_span, paint_depth
from spfnet_ros.pipeline.frame import blank_color, one_view
from spfnet_ros.simulation.resampling import resize_nearest

IMAGES = Path(__file__).parent.parent / "docs" / "images"
TITLES = {
    "color": "Colour",
    "sensor": "The sensor's depth",
    "filtered": "A plain filter",
    "dense": "Dense",
    "published": "Published for the map",
}
CREDIT = (
    "Captures by Düzçeker et al., Laan Labs, pyk4a and Waelti et al. (all MIT). Black is unknown."
)


class Crop(NamedTuple):
    title: str
    color: Color
    sensor: Depth
    filtered: Depth
    dense: Depth
    published: Depth

    def cut(self, left: int, top: int, width: int, height: int) -> "Crop":
        return Crop(self.title, *(x[top : top + height, left : left + width] for x in self[1:]))


def main(data: Path, weights: str = "") -> None:
    pipeline = Pipeline(Settings(weights=weights))
    print_outline_errors(data, pipeline)

    def enhance(title: str, color: Color, sensor: Depth, rig: Calibration | None = None) -> Crop:
        rig = rig or one_view(size_of(color), size_of(sensor))
        result = pipeline.process(color, sensor, rig)
        raw = register_plainly(sensor, rig, result.camera)
        filtered = registered_filter(plain_filter, sensor, rig, result.camera)
        return Crop(title, result.color, raw, filtered, result.dense, result.depth)

    shot = next(islice(sequence(data / "hololens"), 40, None))
    hololens = enhance("HoloLens ToF", shot.color, shot.sight.depth)
    chair = enhance("Phone LiDAR", *read_frame(data / "chair_scan", "00")).cut(700, 300, 390, 260)
    azure = enhance(
        "Azure Kinect", *read_pair(data / "azure_kinect"), azure_rig(data / "azure_kinect")
    )
    solid, slats = (
        enhance("ESPROS ToF", *read_pair(data / "espros_tof", f"{name}_"))
        for name in ("dodecahedron", "grid")
    )
    crops = (
        hololens,
        chair,
        azure.cut(400, 370, 270, 180),
        solid.cut(460, 50, 540, 360),
        slats.cut(370, 60, 540, 360),
    )
    draw(crops, list(TITLES)).savefig(IMAGES / "outlines.png", dpi=100)
    opening = draw((hololens, chair), ["color", "sensor", "published", "dense"])
    opening.savefig(IMAGES / "before_after.png", dpi=100)


def print_outline_errors(data: Path, pipeline: Pipeline) -> None:
    methods = {
        "published": lambda color, sensor: pipeline.process(color, sensor).depth,
        "dense": lambda color, sensor: pipeline.process(color, sensor).dense,
        "blank colour": lambda c, sensor: pipeline.process(blank_color(size_of(c)), sensor).depth,
        "colour-blind": lambda color, sensor: color_blind(sensor, size_of(color)),
        "nearest": lambda color, sensor: resize_nearest(sensor, size_of(color)),
    }
    errors = score_outlines(data / "chair_outlines", data / "chair_scan", methods)
    for name, error in errors.items():
        print(f"{name}: outline error of {error:.3f} sensor pixels")


def draw(crops: tuple[Crop, ...], columns: list[str]) -> Figure:
    figure = Figure(figsize=(3.5 * len(columns), 0.5 + 2.3 * len(crops)), layout="constrained")
    grid = figure.subplots(len(crops), len(columns))
    for crop, row in zip(crops, grid, strict=True):
        for axes, name in zip(row, columns, strict=True):
            image = getattr(crop, name)
            if name != "color":
                image = paint_depth(np.asarray(image), depth_span(crop.sensor))
            axes.imshow(image, interpolation="nearest")
            axes.set(xticks=[], yticks=[], title=TITLES[name] if crop is crops[0] else "")
        row[0].set_ylabel(crop.title)
    figure.supxlabel(CREDIT, fontsize=9)
    return figure


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
