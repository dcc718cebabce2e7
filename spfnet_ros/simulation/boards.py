"""Scenes of a pierced board close before a wall, such as a shelf, a grille or a pallet.

Their steps in depth are slight, and those in brightness are strong. A sensor that rings then errs
by more than the step, at nearly every pixel.
"""

from collections.abc import Callable

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.randomness import log_uniform, smooth_noise
from spfnet_ros.simulation.scenes import random_surface
from spfnet_ros.simulation.shapes import pierced_board

_BRIGHT_SHARE = 0.75  # of boards; the others are darker than their wall


def generate_board(side: int, photo: Callable[[], Color], random: np.random.Generator) -> Scene:
    """`photo` gives a side x side picture, of which the paints keep a trace."""

    def paint(level: float) -> Array:
        tint = level * random.uniform(0.7, 1.1, 3)
        shade = 1 + random.uniform(0, 0.15) * smooth_noise((side, side), 3, random)
        trace = log_uniform(random, 0.02, 0.4)
        return np.asarray(shade[..., None] * tint * (1 + trace * (photo() / 128 - 1)), np.float32)

    levels = random.uniform(150, 240), random.uniform(20, 110)
    board_color, wall_color = map(paint, levels[:: 1 if random.random() < _BRIGHT_SHARE else -1])
    share = pierced_board(side, random) * np.float32(1 / 255)
    offset = np.column_stack([np.eye(2), random.normal(0, 15, 2)])
    softness = int(random.integers(2, 15))
    shadow = cv2.blur(cv2.warpAffine(share, offset, share.shape), (softness, softness))
    wall_color *= 1 - random.uniform(0, 0.6) * shadow[..., None]
    color = cv2.convertScaleAbs(cv2.blendLinear(board_color, wall_color, share, 1 - share))

    wall = np.log(np.float32(random.uniform(1, 4))) + random_surface(side, random)
    lean = random.normal(0, 0.7, 2) @ (np.indices(share.shape) / side - 0.5).swapaxes(0, 1)
    gap = log_uniform(random, 0.02, 0.4) * np.maximum(1 + lean, 0.1)  # in log depth
    return Scene(color, np.exp(wall - gap * (share > 0.5), dtype=np.float32))
