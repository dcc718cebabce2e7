"""Errors of a depth image against the truth."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spfnet_ros.arrays import Array, Depth

_FLYING_REACH = 2  # pixels
_FLYING_ERROR = 0.03
_DELTA = 1.25


class Scores(NamedTuple):
    coverage: float  # share of the pixels with known truth that have a value
    rmse: float = math.nan  # centimetres
    mae: float = math.nan  # centimetres
    mse: float = math.nan  # square centimetres
    rel: float = math.nan  # mean error, as a share of the truth
    delta1: float = math.nan  # share within a factor of 1.25 of the truth
    delta2: float = math.nan  # of 1.25 squared
    delta3: float = math.nan  # of 1.25 cubed
    flying: float = math.nan  # share over 3 % from every true depth within 2 pixels


def score(depth: Depth, truth: Depth, region: Array | None = None) -> Scores:
    """Errors count where both are known and inside `region`; they are NaN if that is nowhere."""
    has_truth = np.isfinite(truth)
    covered = has_truth & np.isfinite(depth)
    coverage = float(covered.sum() / max(has_truth.sum(), 1))
    scored = covered if region is None else covered & region
    if not scored.any():
        return Scores(coverage)
    found, true = depth[scored].astype(float), truth[scored].astype(float)
    error, factor = np.abs(found - true), np.maximum(found / true, true / found)
    mse = float(np.mean((100 * error) ** 2))
    delta1, delta2, delta3 = (float(np.mean(factor < _DELTA**power)) for power in (1, 2, 3))
    return Scores(
        coverage=coverage,
        rmse=math.sqrt(mse),
        mae=float(np.mean(100 * error)),
        mse=mse,
        rel=float(np.mean(error / true)),
        delta1=delta1,
        delta2=delta2,
        delta3=delta3,
        flying=_flying_share(depth, truth, scored),
    )


def _flying_share(depth: Depth, truth: Depth, scored: Array) -> float:
    suspects = np.nonzero(scored & (np.abs(depth / truth - 1) > _FLYING_ERROR))
    around = np.pad(truth, _FLYING_REACH, constant_values=np.nan)
    nearby = sliding_window_view(around, (2 * _FLYING_REACH + 1,) * 2)[suspects]
    on_a_surface = (np.abs(depth[suspects][:, None, None] / nearby - 1) <= _FLYING_ERROR).any(
        (1, 2)
    )
    return float((~on_a_surface).sum() / scored.sum())
