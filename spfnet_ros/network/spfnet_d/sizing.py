"""Bring a frame to the size at which the graph works, and its answer back."""

import math
from collections.abc import Callable

import torch
from torch.nn import functional

from spfnet_ros.network.model import FINE_SCALE, LARGEST_SCALE, Images, ModelInput, Prediction
from spfnet_ros.network.tensor_ops import padded_to_whole_blocks

_SMALL_FRAME = 640 * 480  # pixels. It is fast enough in small cells, which close more holes.


def at_working_size(graph: Callable[[Images, bool], Prediction], inputs: ModelInput) -> Prediction:
    """A very coarse sensor is answered in blocks of pixels, so that the layers see across zones."""
    color, sensor = inputs.color.permute(2, 0, 1)[None], inputs.sensor[None, None]
    block = math.ceil(max(inputs.scale) / LARGEST_SCALE)
    if block > 1:
        color = functional.avg_pool2d(padded_to_whole_blocks(color.float(), block), block).byte()
        sensor = padded_to_whole_blocks(sensor, block)[
            ..., block // 2 :: block, block // 2 :: block
        ]
    # Filled in place: a tensor made from a list would be a copy from the host in a CUDA graph.
    *scale, has_zones = (
        sensor.new_full((1, 1, 1, 1), value)
        for value in (*(max(ratio / block, 1) for ratio in inputs.scale), float(inputs.has_zones))
    )
    in_large_cells = max(inputs.scale) < FINE_SCALE and inputs.sensor.numel() > _SMALL_FRAME
    color, sensor = padded_to_whole_blocks(color), padded_to_whole_blocks(sensor)
    answer = graph(Images(color, sensor, torch.cat(scale, 1), has_zones), in_large_cells)
    if block == 1:
        return answer
    return Prediction(*(functional.interpolate(x, scale_factor=float(block)) for x in answer))
