"""Find the outlines of near things in a depth image, to a fraction of a pixel."""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Readings
from spfnet_ros.geometry.cameras import Camera

_LEAST_STEP = 0.04  # log depth, from one side of an outline to the other
_LEAST_STEP_OVER_HOLE = 0.15  # a slope changes more over a hole than between two pixels
_FAR_AWAY = 100.0  # metres that stand for a reading of +inf
_SHADOW_SHARE = 0.025  # of the image's width: how far a background is carried into a hole
_GRADIENT_UNIT = 1000  # Canny takes int16 gradients
_ACROSS = np.arange(-4, 4.1, 0.5, dtype=np.float32)  # pixels, from the near side to the far
_STEP = slice(4, 13)  # the part of `_ACROSS` within two pixels
_SIDES = _ACROSS[_STEP][[0, -1]]
_BLOCK_SHARE = 0.008  # of the image's width: how far along an outline its direction is taken
_LEAST_AGREEMENT = 0.75  # of the gradients there
_AROUND = np.ones((3, 3), np.uint8)
_LEAST_SHARPNESS = 0.7  # share of the change over `_ACROSS` that lies in `_STEP`. A slope has 0.5.


class DepthEdges(NamedTuple):
    """N places on outlines, in the depth image."""

    pixels: Array  # Nx2, column and row
    outward: Array  # Nx2 unit vectors, from the near thing to its background
    near: Array  # N, metres
    far: Array  # N, metres


class EdgePoints(NamedTuple):
    """The same in the depth camera's frame: Nx3 metres, all at the near thing's depth."""

    points: Array
    beside: Array  # one sensor pixel farther along the outline, with the background on the left

    def take(self, chosen: Array | slice) -> "EdgePoints":
        return EdgePoints(self.points[chosen], self.beside[chosen])


def find_edges(depth: Readings, most: int) -> DepthEdges:
    """Return up to `most` places, spread over all steps between two measured surfaces."""
    depth = _without_cracks(depth)
    log_depth, is_usable = _without_holes(depth)
    sobels = (
        cv2.Sobel(log_depth, cv2.CV_32F, *order, scale=_GRADIENT_UNIT / 4)
        for order in ((1, 0), (0, 1))
    )
    along_x, along_y = (slope.astype(np.int16) for slope in sobels)
    least = 0.7 * _LEAST_STEP * _GRADIENT_UNIT  # a blurred step spreads over more than two pixels
    ridges = cv2.Canny(along_x, along_y, least, least, L2gradient=True)
    found = np.flatnonzero((ridges & is_usable) > 0)
    if len(found) > most:  # at random: a stride would pick one side of every pole
        found = np.random.default_rng(0).choice(found, most, replace=False)
    if not len(found):
        return DepthEdges(np.empty((0, 2)), np.empty((0, 2)), np.empty(0), np.empty(0))
    pixels = np.column_stack(np.unravel_index(found, depth.shape)[::-1]).astype(np.float32)

    # Gradients are summed over a block, because one pixel's follows the staircase. Where they
    # disagree, the outline is a ragged rim or a speck, which colour does not show.
    radius = max(1, round(_BLOCK_SHARE * depth.shape[1]))
    reach = np.arange(-radius, radius + 1)
    block = found[:, None] + (reach[:, None] * depth.shape[1] + reach).ravel()
    slopes = [slope.take(block, mode="clip").astype(np.float32) for slope in (along_x, along_y)]
    outward = np.column_stack([slope.sum(1) for slope in slopes])
    lengths = np.maximum(np.hypot(*outward.T), 1)
    is_smooth = lengths > _LEAST_AGREEMENT * np.hypot(*slopes).sum(1)
    outward /= lengths[:, None]

    profiles = sample_lines(log_depth, pixels, outward, _ACROSS)
    step = profiles[:, _STEP]
    near, far = step[:, 0], step[:, -1]
    has_near, has_far = (sample_lines(depth, pixels, outward, _SIDES, blends=False) > 0).T
    least_step = np.where(has_far, _LEAST_STEP, _LEAST_STEP_OVER_HOLE)
    is_step = far - near > np.maximum(least_step, _LEAST_SHARPNESS * np.ptp(profiles, axis=1))
    is_step &= is_smooth & has_near  # or else two fillings meet here, in the middle of a wide hole
    step, near, far = np.exp(step[is_step]), np.exp(near[is_step]), np.exp(far[is_step])
    # A mixed pixel tells how much of it the near thing covers, so the sum of those shares is the
    # distance from the start of the profile to the outline.
    covered = ((far[:, None] - step) / (far - near)[:, None]).clip(0, 1)
    past_pixel = _ACROSS[_STEP][0] + (covered.sum(1) - 0.5) * (_ACROSS[1] - _ACROSS[0])
    outward = outward[is_step]
    return DepthEdges(pixels[is_step] + past_pixel[:, None] * outward, outward, near, far)


def in_space(edges: DepthEdges, camera: Camera) -> EdgePoints:
    along = edges.outward[:, ::-1] * (-1, 1)
    pixels = np.stack([edges.pixels, edges.pixels + along])
    x, y = camera.lens.undistort(
        (pixels[..., 0] - camera.cx) / camera.fx, (pixels[..., 1] - camera.cy) / camera.fy
    )
    return EdgePoints(*(np.stack([x, y, np.ones_like(x)], axis=-1) * edges.near[:, None]))


def sample_lines(
    image: Array, centres: Array, directions: Array, places: Array, blends: bool = True
) -> Array:
    """Read `image` at centre + place * direction. Nx2, Nx2 and T (or NxT) give NxT values."""
    columns, rows = (
        (centres[:, axis, None] + directions[:, axis, None] * places).astype(np.float32)
        for axis in (0, 1)
    )
    method = cv2.INTER_LINEAR if blends else cv2.INTER_NEAREST
    return cv2.remap(image, columns, rows, method, borderMode=cv2.BORDER_REPLICATE)


def _without_cracks(depth: Readings) -> Array:
    """Metres with 0 for unknown. Filled as a shadow is, a crack on a slope would be an outline."""
    metres = np.minimum(np.fmax(depth, np.float32(0)), np.float32(_FAR_AWAY))
    is_hole = (metres == 0).view(np.uint8)
    is_crack = cv2.morphologyEx(is_hole, cv2.MORPH_TOPHAT, _AROUND)
    return cv2.copyTo(cv2.dilate(metres, _AROUND), is_crack, metres)


def _without_holes(depth: Array) -> tuple[Array, Array]:
    """Return log depth, and a uint8 mask of the pixels that are clear of large holes and the rim.

    A narrow hole takes the farthest depth around it. Beside an outline it is a shadow or a
    dropped mixed pixel, and the near thing ends where its readings do.
    """
    metres = depth.copy()
    side = 2 * max(1, round(_SHADOW_SHARE * depth.shape[1])) + 1
    is_hole = (metres == 0).view(np.uint8)
    if is_hole.any():
        cv2.copyTo(cv2.dilate(metres, np.ones((side, side), np.uint8)), is_hole, metres)
    metres = cv2.medianBlur(metres, 3)  # removes speckles, and the notches of lone dropouts
    is_usable = cv2.erode((metres > 0).view(np.uint8), np.ones((7, 7), np.uint8), borderValue=0)
    return np.log(np.maximum(metres, np.float32(0.01))), is_usable
