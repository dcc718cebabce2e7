"""crop_decimate keeps each block's first pixel but reports binning, 3/8 of a pixel off at x4."""

from dataclasses import replace

import numpy as np
from support.rigs import RIG, cards, draw, shoot
from support.scenes import pinhole

from spfnet_ros import Settings, Stream
from spfnet_ros.view.shifting import shifted


def test_alignment_absorbs_decimation_that_is_reported_as_binning():
    sensor, scene = pinhole(80, 60), cards()
    true = replace(RIG, depth=sensor)
    told = replace(RIG, depth=replace(sensor, cx=sensor.cx - 3 / 8, cy=sensor.cy - 3 / 8))
    images, truth = shoot(scene, true), draw(scene, RIG.color, np.eye(4))[1]
    # The default weights mend part of the shift themselves, which would hide what alignment does.
    stream = Stream(Settings(engine="torch", weights="bicubic"))
    results = (each.process(*images, told) for each in (stream, stream.pipeline))
    refined, plain = (
        np.mean(np.abs(result.depth / shifted(truth, result.color_shift) - 1) > 0.03)
        for result in results
    )
    assert refined < min(0.0025, 0.8 * plain)
