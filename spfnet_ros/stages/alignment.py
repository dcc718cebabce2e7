"""Apply a `Placement`: warp the colour before the network, and shift the output after it."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.arrays import GREY, Array, Color, size_of
from spfnet_ros.stages.kernels.masks import is_on_host


def guiding_color(color: Tensor, warp: Tensor, is_used: Tensor) -> Tensor:
    """Return the HxWx3 uint8 colour as the network reads it: warped, or grey if it is not used."""
    if is_on_host(color):
        if not is_used:
            return torch.full_like(color, GREY)
        return torch.from_numpy(warp_color(color.numpy(), warp.numpy()))
    # The warp is a tensor, so that a CUDA graph reads a new one with each frame.
    height, width = color.shape[:2]
    columns = torch.arange(width, device=color.device)
    rows = torch.arange(height, device=color.device)[:, None]
    x, y, w = (line[0] * columns + line[1] * rows + line[2] for line in warp)
    grid = torch.stack([(2 * x / w + 1) / width - 1, (2 * y / w + 1) / height - 1], dim=-1)
    planes = functional.grid_sample(
        color.permute(2, 0, 1)[None].float(), grid[None], padding_mode="border", align_corners=False
    )
    return planes[0].permute(1, 2, 0).round().where(is_used, GREY).to(torch.uint8).contiguous()


def warp_color(color: Color, warp: Array) -> Color:
    right, down = np.rint(warp[:2, 2]).astype(int).tolist()
    if np.array_equal(warp, [[1, 0, right], [0, 1, down], [0, 0, 1]]):
        return shifted(color, (-right, -down))  # a copy is many times faster than a warp
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(color, warp, size_of(color), None, flags, cv2.BORDER_REPLICATE)


def shifted(image: Array, shift: tuple[int, int], fill: float | None = None) -> Array:
    """Move the contents right and down. The strip left bare takes `fill`, or repeats the border."""
    if shift == (0, 0):
        return image
    if image.dtype == bool:
        return shifted(image.view(np.uint8), shift, fill).view(bool)
    width, height = size = size_of(image)
    right, down = np.clip(shift, np.subtract(1, size), np.subtract(size, 1)).tolist()
    top, bottom, left, far_side = (max(0, side) for side in (down, -down, right, -right))
    kept = image[bottom : height - top, far_side : width - left]
    border = cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT
    return cv2.copyMakeBorder(kept, top, bottom, left, far_side, border, value=(fill or 0,))
