"""The demo's before-and-after picture."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from spfnet_ros.arrays import Depth, size_of
from spfnet_ros.evaluation.demo.scene import CREDIT, DemoScene
from spfnet_ros.evaluation.metrics import Scores
from spfnet_ros.evaluation.pictures import DEPTH_COLORS, ERROR_COLORS, depth_span
from spfnet_ros.simulation.resampling import resize_nearest

_ERROR_LIMIT = 10  # centimetres at the top of the colour scale


def draw_demo(
    path: Path, scene: DemoScene, output: Depth, scores: dict[str, Scores], rate: float
) -> None:
    figure = Figure(figsize=(16, 7.6), layout="constrained")
    axes = figure.subplots(2, 3)
    for panel in axes.flat:
        panel.set_axis_off()
    axes[0, 0].imshow(scene.color)
    axes[0, 0].set_title("Colour")

    near, far = depth_span(scene.truth)
    before = resize_nearest(scene.sensor, size_of(output))
    columns = (
        ("Input", before, size_of(scene.sensor), scores["nearest"]),
        ("Output", output, size_of(output), scores["model"]),
    )
    for column, (name, depth, (width, height), result) in enumerate(columns, start=1):
        top, bottom = axes[:, column]
        depth_map = top.imshow(depth, DEPTH_COLORS, vmin=near, vmax=far, interpolation="nearest")
        top.set_title(f"{name} depth, {width}x{height}")
        error = 100 * np.abs(depth - scene.truth)
        error_map = bottom.imshow(error, ERROR_COLORS, vmin=0, vmax=_ERROR_LIMIT)
        bottom.set_title(f"{name} error: MAE {result.mae:.2f} cm")
    figure.colorbar(depth_map, ax=axes[0, 2], label="metres (black: unknown)", shrink=0.9)
    figure.colorbar(error_map, ax=axes[1, 2], label="cm (grey: unknown or no truth)", shrink=0.9)

    lines = [
        f"{'':20}{'MAE':>6}{'RMSE':>6}{'flying':>8}{'filled':>8}",
        f"{'':20}{'cm':>6}{'cm':>6}",
    ]
    lines += [
        f"{name:20}{row.mae:6.2f}{row.rmse:6.2f}{row.flying:8.2%}{row.coverage:8.1%}"
        for name, row in scores.items()
    ]
    lines += ["", "Errors are on the pixels that all of them fill.", f"Live node: {rate:.1f} Hz"]
    axes[1, 0].text(0, 0.9, "\n".join(lines), family="monospace", size=11.5, va="top")
    axes[1, 0].text(0, 0.05, f"Simulated ToF on {CREDIT}", size=8.5)
    figure.savefig(path, dpi=100)
