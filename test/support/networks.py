"""Pipelines whose network says what a test wants it to."""

import numpy as np
import torch

from spfnet_ros import Pipeline, Settings
from spfnet_ros.network.model import Estimate, Images


def lying_pipeline(metres, confidence=1, **settings):
    """`metres` makes the answer from the registered readings. By default, the network is sure."""

    def answer(question):
        depth = np.zeros_like(question.sensor) + np.float32(metres(question.sensor))
        return Estimate(depth, np.zeros_like(depth) + np.float32(confidence))

    pipeline = Pipeline(Settings(engine="torch", **settings))
    pipeline.network.backend.started = answer
    return pipeline


def saying(metres, confidence=1, **settings):
    """One depth everywhere, or one image of depths."""
    return lying_pipeline(lambda _: metres, confidence, **settings)


def as_images(color, sensor, scale=4.0):
    """A batch of one, from HxWx3 and HxW."""
    color, sensor = (
        torch.as_tensor(color).permute(2, 0, 1)[None],
        torch.as_tensor(sensor)[None, None],
    )
    return Images(color, sensor, torch.full((1, 2, 1, 1), scale), torch.zeros(1, 1, 1, 1))
