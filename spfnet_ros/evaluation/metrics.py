"""Errors of a depth image against the truth."""

import math
from typing import NamedTuple

import numpy as np
import torch

from spfnet_ros.arrays import Array, Depth
from spfnet_ros.windows import Neighbours

_FLYING_REACH = 2  # pixels
_FLYING_ERROR = 0.03


class Scores(NamedTuple):
    rmse: float  # centimetres
    mae: float  # centimetres
    coverage: float  # share of the pixels with known truth that have a value
    flying: float  # share of the scored pixels over 3 % from every true depth within 2 pixels


def score(depth: Depth, truth: Depth, region: Array | None = None) -> Scores:
    """Errors count where both are known and inside `region`; they are NaN if that is nowhere."""
    has_truth = np.isfinite(truth)
    covered = has_truth & np.isfinite(depth)
    coverage = covered.sum() / max(has_truth.sum(), 1)
    scored = covered if region is None else covered & region
    if not scored.any():
        return Scores(math.nan, math.nan, float(coverage), math.nan)
    error = 100 * (depth[scored].astype(float) - truth[scored])
    return Scores(
        rmse=float(np.sqrt(np.mean(error**2))),
        mae=float(np.mean(np.abs(error))),
        coverage=float(coverage),
        flying=float(np.mean(~_near_a_surface(depth, truth)[scored])),
    )


def _near_a_surface(depth: Depth, truth: Depth) -> Array:
    around = Neighbours(torch.tensor(truth), _FLYING_REACH, math.nan)
    offsets = range(-_FLYING_REACH, _FLYING_REACH + 1)
    near = np.zeros(depth.shape, bool)
    for dx in offsets:
        for dy in offsets:
            near |= np.abs(depth / around.at(dx, dy).numpy() - 1) <= _FLYING_ERROR
    return near
