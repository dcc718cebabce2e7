"""What a run shows of itself: learning curves, and validation samples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from spfnet_ros.network.weights import Trainable
from spfnet_ros.training.checkpoint import Milestone
from spfnet_ros.training.samples import Sample

_SHOWN = 8  # samples
_ROWS = ("colour", "sensor", "network", "truth", "error, 0-5 %", "confidence")


def draw_curves(history: Sequence[Milestone], path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    losses, errors = figure.subplots(1, 2)
    curves = (
        (losses, "training", [record.training_loss for record in history]),
        (losses, "validation", [record.validation.loss for record in history]),
        (errors, "ToF MAE", [record.validation.sensor_mae for record in history]),
        (errors, "bicubic RMSE", [record.validation.bicubic_rmse for record in history]),
    )
    for axes, label, values in curves:
        if any(value is not None for value in values):
            axes.plot(
                [record.step for record in history], np.array(values, float), ".-", label=label
            )
    for axes, title in ((losses, "Loss"), (errors, "Validation error over interpolation's")):
        axes.set(title=title, xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path)


@torch.no_grad()
def draw_samples(network: Trainable, batch: Sample, path: Path) -> None:
    batch = batch.mapped(lambda plane: plane[:_SHOWN])
    planes: Any = network.prepare(*batch.question)
    prediction = network.decode(network.encode(planes).head, planes).prediction()
    planes = batch.sensor.log(), prediction.depth.log(), batch.truth, prediction.confidence
    sensors, outputs, truths, confidences = (plane[:, 0].cpu().numpy() for plane in planes)
    colors = batch.color.permute(0, 2, 3, 1).cpu().numpy()

    figure = Figure(figsize=(1.5 * len(colors) + 0.3, 1.5 * len(_ROWS)))
    grid = figure.subplots(len(_ROWS), len(colors), squeeze=False)
    figure.subplots_adjust(0.3 / figure.get_figwidth(), 0.005, 0.995, 0.995, 0.04, 0.04)
    for number, column in enumerate(grid.T):
        output, truth = outputs[number], truths[number]
        low, high = np.quantile(output, (0.005, 0.995))
        column[0].imshow(colors[number])
        for axes, depth in zip(column[1:4], (sensors[number], output, truth), strict=True):
            axes.imshow(depth, "turbo", vmin=low, vmax=high, interpolation="nearest")
        column[4].imshow(np.abs(output - truth), "inferno", vmin=0, vmax=0.05)
        column[5].imshow(confidences[number], "gray", vmin=0, vmax=1)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[])
    for axes, label in zip(grid[:, 0], _ROWS, strict=True):
        axes.set_ylabel(label)
    figure.savefig(path)
