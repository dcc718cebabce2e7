"""Made-up data sets on disk."""

import cv2
import numpy as np

from support.scenes import Panel, pinhole, render


def box_scene(index=0, size=(128, 96)):
    box = Panel(1 + index / 3, x=(-0.31, 0.23), y=(-0.2, 0.27), paint=(220, 180, 20))
    return render([Panel(3, slope=(0.2, 0)), box], pinhole(*size))


def write_color(path, color):
    path.parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwrite(str(path), color[..., ::-1])


def write_depth(path, metres):
    path.parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwrite(str(path), np.rint(metres * 1000).astype(np.uint16))


def write_folder(folder, frames=3, sensor=None):
    """`sensor` turns true depth into a reading."""
    for index in range(frames):
        color, depth = box_scene(index)
        if sensor:
            write_depth(folder / "sensor" / f"{index}.png", sensor(depth))
        depth[:9, :20] = 0
        write_color(folder / "rgb" / f"{index}.jpg", color)
        write_depth(folder / "depth" / f"{index}.png", depth)
    return folder


def coarse(depth):
    return cv2.resize(depth, (32, 24), interpolation=cv2.INTER_AREA)
