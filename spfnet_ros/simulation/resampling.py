"""Plain resizing of depth: the paper's degradations, and the baselines that undo them."""

import numpy as np
import torch
from PIL import Image

from spfnet_ros.arrays import Depth, Size, size_of
from spfnet_ros.network.tensor_ops import fill_holes


def resize_nearest(depth: Depth, size: Size) -> Depth:
    """Take the pixel under each new pixel's centre."""
    columns, rows = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for new, old in zip(size, size_of(depth), strict=True)
    )
    return depth[rows][:, columns]


def resize_bicubic(depth: Depth, size: Size) -> Depth:
    """PIL's antialiased bicubic, as the paper uses. Holes keep their place and do not spread."""
    holes = np.isnan(depth)
    if holes.any():
        depth = fill_holes(torch.from_numpy(depth)[None, None])[0, 0].numpy()
    resized = np.array(Image.fromarray(depth).resize(size, Image.Resampling.BICUBIC))
    resized[resize_nearest(holes, size) | (resized <= 0)] = np.nan
    return resized
