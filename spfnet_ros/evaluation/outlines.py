"""Outline error: how far a depth image's outlines lie from labelled silhouettes."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth, to_metres
from spfnet_ros.formats.compressed import decode_color_file, decode_file

LABELLED_SIZE = 1280, 960  # of the colour images that the silhouettes were drawn on

_BAND, _MARGIN = 15, 10  # pixels scored on each side of an outline, and left out round a crop

Method = Callable[[Color, Depth], Depth]
"""From colour and the sensor's depth to depth at the colour's size."""


def outline_error(depth: Depth, silhouette: Array, split: float, scale: float) -> float:
    """The area on the wrong side of the outline over the outline's length, in sensor pixels.

    `silhouette` marks the near thing, and `split` is a depth between it and its background. An
    unknown pixel is half wrong.
    """
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    outline = cv2.morphologyEx(silhouette.astype(np.uint8), cv2.MORPH_GRADIENT, cross)
    band = cv2.distanceTransform(1 - outline, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= _BAND
    wrong = np.where(np.isnan(depth), 0.5, (depth < split) != silhouette)
    inner = np.s_[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    length = outline[inner].sum() / 2  # the gradient marks both sides
    return float((wrong * band)[inner].sum() / length / scale)


def read_frame(scan: Path, name: str) -> tuple[Color, Depth]:
    color = decode_color_file((scan / "rgb" / f"{name}.jpg").read_bytes())
    sensor = to_metres(decode_file((scan / "depth" / f"{name}.png").read_bytes()))
    return cv2.resize(color, LABELLED_SIZE, interpolation=cv2.INTER_AREA), sensor


def score_outlines(labels: Path, scan: Path, methods: Mapping[str, Method]) -> dict[str, float]:
    """Each method's mean over the crops that `labels`/outlines.json lists, of frames in `scan`."""
    crops_of = defaultdict(list)
    for crop in json.loads((labels / "outlines.json").read_text()):
        crops_of[crop["frame"]].append(crop)
    errors = defaultdict(list)
    for frame, crops in crops_of.items():
        color, sensor = read_frame(scan, frame)
        scale = color.shape[1] / sensor.shape[1]
        for name, method in methods.items():
            depth = method(color, sensor)
            for crop in crops:
                silhouette = decode_file((labels / crop["mask"]).read_bytes()) > 0
                part = depth[crop["top"] :, crop["left"] :][: len(silhouette), : len(silhouette.T)]
                errors[name].append(outline_error(part, silhouette, crop["split_m"], scale))
    return {name: float(np.mean(values)) for name, values in errors.items()}
