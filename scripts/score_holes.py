"""Score a real ToF against its other frames: score_holes.py DATA [WEIGHTS]."""

import sys
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
from captures import sequence
from numpy.lib.stride_tricks import sliding_window_view

from spfnet_ros import Calibration, Pipeline, Settings
from spfnet_ros.arrays import Depth, size_of
from spfnet_ros.evaluation.color_blind import plain_filter
from spfnet_ros.evaluation.maps.other_frames import OtherFrames, is_right, right_and_wrong
from spfnet_ros.runtime.windows import fits_a_window

CONFIDENCES = 0, 0.2, 0.4, 0.6, 0.8, 1.001


def median_in_holes(depth: Depth) -> Depth:
    """Each hole takes the median of the readings among its eight neighbours."""
    filled, is_hole = depth.copy(), np.isnan(depth)
    around = sliding_window_view(np.pad(depth, 1, constant_values=np.nan), (3, 3))[is_hole]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of holes with no reading beside them
        filled[is_hole] = np.nanmedian(around, axis=(1, 2))
    return filled


def main(data: Path, weights: str = "") -> None:
    shots, pipeline = list(sequence(data / "hololens")), Pipeline(Settings(weights=weights))
    others, camera = OtherFrames(len(shots), most_judged=len(shots)), shots[0].sight.camera
    for shot in shots:
        others.add(shot.sight, {})
    by_number = others.judged
    reference, rig = np.stack(others.references()), Calibration(camera, camera, np.eye(4))
    raw = np.stack([shots[number].sight.depth for number in by_number])
    results = [pipeline.process(shots[n].color, shots[n].sight.depth, rig) for n in by_number]
    published, dense, confidence = (
        np.stack([getattr(result, name) for result in results])
        for name in ("depth", "dense", "confidence")
    )
    methods = {
        "raw": raw,
        "plain filter": np.stack([plain_filter(depth, size_of(depth)) for depth in raw]),
        "3x3 median in holes": np.stack([median_in_holes(depth) for depth in raw]),
        "ours": published,
        "ours, dense": dense,
    }
    for name, depth in methods.items():
        print("{:20} right {:.1%}, wrong {:.2%}".format(name, *right_and_wrong(depth, reference)))
    too_wide = Settings().max_hole + 1
    in_wide_hole = np.stack([fits_a_window(np.isnan(depth), too_wide, too_wide) for depth in raw])
    allowed = ~in_wide_hole[np.isfinite(reference)]
    print(f"outside wide holes: {allowed.mean():.1%} of the pixels")
    for name, pixels in (("readings", np.isfinite(raw)), ("holes", np.isnan(raw))):
        for low, high in pairwise(CONFIDENCES):
            counts = pixels & np.isfinite(reference) & (confidence >= low) & (confidence < high)
            share = is_right(dense, reference)[counts].mean()
            print(f"{name}, confidence {low} to {high:.1f}: {share:.0%} of {counts.sum()} right")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
