"""Pipelines whose network says what a test wants it to."""

import numpy as np
import torch

from spfnet_ros import Pipeline, Settings
from spfnet_ros.network.inputs import prepare
from spfnet_ros.network.model import Estimate


def lying_pipeline(log_depth, confidence=1, presence=None, **settings):
    """`log_depth` makes the answer from a `NetworkInput`. By default, the network is sure of it."""

    def answer(question, *_):
        planes = prepare(*map(torch.from_numpy, question[:2]), question.scale)
        height, width = question.sensor.shape
        depth = (0 * planes.smooth + log_depth(planes)).exp()[0, 0, :height, :width].numpy().copy()
        others = (None if x is None else np.full_like(depth, x) for x in (confidence, presence))
        return Estimate(depth, *others)

    pipeline = Pipeline(Settings(engine="torch", **settings))
    pipeline.network.backend.started = answer
    return pipeline


def saying(metres, confidence=1, presence=9, **settings):
    """One depth everywhere."""
    return lying_pipeline(lambda _: np.log(metres), confidence, presence, **settings)
