"""Draw docs/images/failures.png: where the shipped weights fall short, on the demo's scene."""

from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from spfnet_ros import Pipeline
from spfnet_ros.arrays import size_of
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.evaluation.demo.scene import CREDIT, load_demo_scene
from spfnet_ros.evaluation.protocols import crop_to_scale
from spfnet_ros.simulation.resampling import resize_nearest
from spfnet_ros.simulation.tof import TofSensor

WHEEL, HANDLEBAR = np.s_[240:440, 500:700], np.s_[60:260, 400:600]
COLUMNS = ("colour", "sensor", "output; grey is unknown", "error, 0 to 5 %")


class Case(NamedTuple):
    title: str
    scale: float
    shown: tuple[slice, slice]
    sensor: TofSensor = TofSensor()
    is_lit: bool = True
    shift: int = 0  # sensor pixels


def main() -> None:
    demo = load_demo_scene(8)
    cases = (
        Case("Thin parts at x8", 8, WHEEL),
        Case("No light at x8", 8, HANDLEBAR, is_lit=False),
        Case("Calibration 8 pixels off", 4, HANDLEBAR, shift=2),
        Case("Multipath and glare", 4, WHEEL, TofSensor(multipath=0.02, saturation=0.06)),
    )
    figure = Figure(figsize=(9, 9.3), layout="constrained")
    grid = figure.subplots(len(cases), len(COLUMNS))
    depths, errors = (
        matplotlib.colormaps[n].with_extremes(bad="silver") for n in ("turbo", "inferno")
    )
    pipeline = Pipeline()
    for case, row in zip(cases, grid, strict=True):
        scene, size = crop_to_scale(Scene(demo.color, demo.truth), case.scale)
        sensor = case.sensor.measure(scene, size, np.random.default_rng(0))
        color, sensor = scene.color * case.is_lit, np.roll(sensor, case.shift, 1)
        output = pipeline.process(color, sensor).depth
        low, high = np.nanquantile(scene.depth[case.shown], (0.01, 0.99))
        row[0].imshow(color[case.shown])
        row[0].set_ylabel(case.title)
        for axes, depth in zip(
            row[1:3], (resize_nearest(sensor, size_of(output)), output), strict=True
        ):
            axes.imshow(depth[case.shown], depths, vmin=low, vmax=high, interpolation="nearest")
        error = np.abs(output / scene.depth - 1)[case.shown]
        row[3].imshow(error, errors, vmin=0, vmax=0.05, interpolation="nearest")
    for axes, title in zip(grid[0], COLUMNS, strict=True):
        axes.set_title(title, fontsize=10)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[])
    figure.supxlabel(CREDIT, fontsize=8)
    figure.savefig(Path(__file__).parent.parent / "docs" / "images" / "failures.png", dpi=95)


if __name__ == "__main__":
    main()
