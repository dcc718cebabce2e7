"""Images regrouped into cells of 4x4 pixels, as N x H/4 x channels x W/4.

The rows come before the channels, because an engine shares a tensor's outer axis among its
threads. Each thread then keeps the same rows from one operation to the next, in its own cache.
"""

from torch import Tensor
from torch.nn import functional

CELL = 4  # our models' finest features stand for CELL x CELL pixels
LARGE_CELL = 2 * CELL  # for a sensor that is nearly as fine as the output
CHANNELS = -2  # their axis


def by_cell(image: Tensor) -> Tensor:
    """Each of an NxCxHxW image's channels becomes 16, one for each pixel of a cell."""
    count, channels, height, width = image.shape
    pixels = image.permute(0, 2, 3, 1)  # as a camera's image lies in memory
    blocks = pixels.reshape(count, height // CELL, CELL, width // CELL, CELL, channels)
    return blocks.permute(0, 1, 5, 2, 4, 3).flatten(2, 4)


def by_large_cell(image: Tensor) -> Tensor:
    """N x H/8 x 4 x 16C x W/8: `by_cell` of the four images that take one pixel of each 2x2."""
    count, channels, height, width = image.shape
    rows = image.permute(0, 2, 3, 1).reshape(-1, 2, width // LARGE_CELL, LARGE_CELL * channels)
    blocks = rows.transpose(2, 3).reshape(-1, CELL, 2, CELL, 2, channels, width // LARGE_CELL)
    quarters = blocks.permute(0, 2, 4, 5, 1, 3, 6)
    return quarters.reshape(count, height // LARGE_CELL, 4, -1, width // LARGE_CELL)


def is_large(cells: Tensor) -> bool:
    """Whether they are as `by_large_cell` gives them."""
    return cells.dim() == 5


def by_pixel(cells: Tensor) -> Tensor:
    """From 16 channels, or the four times 16 of large cells, back to an Nx1xHxW image."""
    if is_large(cells):
        count, _, _, _, width = cells.shape
        blocks = cells.reshape(-1, 2, 2, CELL, CELL, width).permute(0, 3, 1, 4, 2, 5)
        rows = blocks.reshape(-1, LARGE_CELL, width).transpose(1, 2)
        return rows.reshape(count, 1, -1, LARGE_CELL * width)
    count, _, _, width = cells.shape
    rows = functional.pixel_shuffle(cells.reshape(-1, CELL**2, 1, width), CELL)
    return rows.reshape(count, 1, -1, CELL * width)


def as_planes(cells: Tensor) -> Tensor:
    """To N x channels x H/4 x W/4, which convolutions and pooling take."""
    return cells.transpose(1, 2)


def as_rows(planes: Tensor) -> Tensor:
    return planes.transpose(1, 2)
