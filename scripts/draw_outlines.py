"""Score the outlines on real captures, and draw enlarged crops of them.

    python scripts/draw_outlines.py DATA [WEIGHTS]

DATA is the folder of real captures. This writes docs/images/outlines.png and chair.png.
"""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.figure import Figure

from spfnet_ros import Calibration, Camera, Pipeline, Settings
from spfnet_ros.arrays import Color, Depth, size_of, to_metres
from spfnet_ros.evaluation.color_blind import color_blind
from spfnet_ros.evaluation.outlines import read_frame, score_outlines
from spfnet_ros.evaluation.pictures import depth_span, paint_depth
from spfnet_ros.pipeline.frame import blank_color
from spfnet_ros.simulation.resampling import resize_nearest

IMAGES = Path(__file__).parent.parent / "docs" / "images"
COLUMNS = ("Sensor", "Its outline on the colour", "Output", "Its outline on the colour")
BLANK_COLUMN = "Output with blank colour"
CHAIR_CREDIT = "Apple LiDAR, 256x192, from Laan Labs' 3dScannerApp_samples (MIT)"
CREDIT = "Captures by Laan Labs, etiennedub/pyk4a and Waelti et al. (all MIT). Black is unknown."


class Crop(NamedTuple):
    title: str
    color: Color
    sensor: Depth
    output: Depth
    blank: Depth  # the output with blank colour


def main(data: Path, weights: str = "") -> None:
    pipeline = Pipeline(Settings(weights=weights))
    print_outline_errors(data, pipeline, Pipeline(Settings(weights=weights, filter=False)))

    chair = enhance(pipeline, "Phone LiDAR", *read_frame(data / "chair_scan", "00"))
    azure = enhance_azure(pipeline, data / "azure_kinect")
    solid, slats = (
        enhance(pipeline, "ESPROS ToF", *read_pair(data / "espros_tof", f"{name}_"))
        for name in ("dodecahedron", "grid")
    )
    crops = [
        cut(chair, 730, 300, 320, 240),
        cut(azure, 400, 370, 240, 180),
        cut(solid, 490, 50, 480, 360),
        cut(slats, 400, 60, 480, 360),
    ]
    draw_sheet(crops).savefig(IMAGES / "outlines.png", dpi=100)
    draw_before_and_after(cut(chair, 700, 280, 360, 360)).savefig(IMAGES / "chair.png", dpi=100)


def print_outline_errors(data: Path, pipeline: Pipeline, dense: Pipeline) -> None:
    methods = {
        "model": lambda color, sensor: pipeline.process(color, sensor).depth,
        "unfiltered": lambda color, sensor: dense.process(color, sensor).depth,
        "blank colour": lambda c, sensor: pipeline.process(blank_color(size_of(c)), sensor).depth,
        "colour-blind": lambda color, sensor: color_blind(sensor, size_of(color)),
        "nearest": lambda color, sensor: resize_nearest(sensor, size_of(color)),
    }
    errors = score_outlines(data / "chair_outlines", data / "chair_scan", methods)
    for name, error in errors.items():
        print(f"{name}: outline error of {error:.3f} sensor pixels")


def read_pair(folder: Path, prefix: str = "") -> tuple[Color, Depth]:
    color = cv2.imread(str(folder / f"{prefix}color.jpg"))[..., ::-1]
    return color, to_metres(cv2.imread(str(folder / f"{prefix}depth.png"), cv2.IMREAD_UNCHANGED))


def enhance(pipeline: Pipeline, title: str, color: Color, sensor: Depth) -> Crop:
    output = pipeline.process(color, sensor).depth
    blank = pipeline.process(blank_color(size_of(color)), sensor).depth
    return Crop(title, color, resize_nearest(sensor, size_of(output)), output, blank)


def enhance_azure(pipeline: Pipeline, folder: Path) -> Crop:
    def camera(width, height, K, D, distortion_model):
        return Camera(width, height, K[0], K[4], K[2], K[5], D, distortion_model)

    cameras, to_color = json.loads((folder / "cameras.json").read_text()), np.eye(4)
    to_color[:3, :3] = np.reshape(cameras["depth_to_color"]["R"], (3, 3))
    to_color[:3, 3] = cameras["depth_to_color"]["t_m"]
    rig = Calibration(camera(**cameras["color"]), camera(**cameras["depth"]), to_color)
    color, sensor = read_pair(folder)
    result = pipeline.process(color, sensor, rig)
    registered = Pipeline(Settings(filter=False)).register(sensor, rig).depth
    blank = pipeline.process(blank_color(size_of(color)), sensor, rig).depth
    return Crop("Azure Kinect", result.color, registered, result.depth, blank)


def cut(whole: Crop, left: int, top: int, width: int, height: int) -> Crop:
    return Crop(whole.title, *(x[top : top + height, left : left + width] for x in whole[1:]))


def outlined(color: Color, depth: Depth) -> Color:
    """Green on the near side of each step of 8 %, and along each hole."""
    behind = cv2.dilate(np.nan_to_num(depth, nan=1e6), np.ones((3, 3), np.uint8))
    return np.where((behind > 1.08 * depth)[..., None], (0, 255, 60), color).astype(np.uint8)


def draw_sheet(crops: list[Crop]) -> Figure:
    figure = Figure(figsize=(16, 2.5 * len(crops)), layout="constrained")
    grid = figure.subplots(len(crops), len(COLUMNS) + 1)
    for crop, row in zip(crops, grid, strict=True):
        span = depth_span(crop.output)
        for depth, (left, right) in zip(crop[2:4], row[:4].reshape(2, 2), strict=True):
            left.imshow(paint_depth(depth, span), interpolation="nearest")
            right.imshow(outlined(crop.color, depth), interpolation="nearest")
        row[4].imshow(paint_depth(crop.blank, span), interpolation="nearest")
        row[0].set_ylabel(crop.title)
    for axes, title in zip(grid[0], (*COLUMNS, BLANK_COLUMN), strict=True):
        axes.set_title(title)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[])
    figure.supxlabel(CREDIT, fontsize=9)
    return figure


def draw_before_and_after(crop: Crop) -> Figure:
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    span = depth_span(crop.output)
    images = crop.color, paint_depth(crop.sensor, span), paint_depth(crop.output, span)
    titles = "Colour", "The sensor's depth", "The output (black is unknown)"
    for axes, image, title in zip(figure.subplots(1, 3), images, titles, strict=True):
        axes.imshow(image, interpolation="nearest")
        axes.set(title=title, xticks=[], yticks=[])
    figure.supxlabel(CHAIR_CREDIT, fontsize=9)
    return figure


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
