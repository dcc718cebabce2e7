"""Images regrouped into cells of 4x4 pixels, as N x H/4 x channels x W/4.

The rows come before the channels, because an engine shares a tensor's outer axis among its
threads. Each thread then keeps the same rows from one operation to the next, in its own cache.
"""

from torch import Tensor
from torch.nn import functional

CELL = 4  # our models' finest features stand for CELL x CELL pixels
CHANNELS = -2  # their axis


def by_cell(image: Tensor) -> Tensor:
    """Each of an NxCxHxW image's channels becomes 16, one for each pixel of a cell."""
    count, channels, height, width = image.shape
    pixels = image.permute(0, 2, 3, 1)  # as a camera's image lies in memory
    blocks = pixels.reshape(count, height // CELL, CELL, width // CELL, CELL, channels)
    return blocks.permute(0, 1, 5, 2, 4, 3).flatten(2, 4)


def by_pixel(cells: Tensor) -> Tensor:
    """From 16 channels back to an Nx1xHxW image."""
    count, _, _, width = cells.shape
    rows = functional.pixel_shuffle(cells.reshape(-1, CELL**2, 1, width), CELL)
    return rows.reshape(count, 1, -1, CELL * width)


def as_planes(cells: Tensor) -> Tensor:
    """To N x channels x H/4 x W/4, which convolutions and pooling take."""
    return cells.transpose(1, 2)


def as_rows(planes: Tensor) -> Tensor:
    return planes.transpose(1, 2)
