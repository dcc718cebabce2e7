"""The network runs only where the sensor can see, and that changes nothing."""

import cv2
import numpy as np
import pytest
from support.scenes import FEMTO, blotchy_color, pinhole, transform

from spfnet_ros import Calibration, Pipeline, Settings
from spfnet_ros.view import view
from spfnet_ros.view.footprint import Footprint, find_footprint
from spfnet_ros.view.registration import Registration

# The sensor sees the middle half of the colour image.
RIG = Calibration(pinhole(331, 250, 200), pinhole(80, 60, 100), transform((0.02, 0, 0)))


def sensor_frame():
    depth = 2 + 0.005 * np.random.default_rng(0).standard_normal((60, 80))
    depth[20:40, :10], depth[:6, 30:50], depth[-6:, 30:50], depth[20:24, 60] = 0.4, -np.inf, 99, 0
    return depth


@pytest.mark.parametrize("complete", [False, True])
def test_leaving_out_the_margins_changes_no_output(monkeypatch, complete):
    settings = Settings(complete=complete, precision="full")
    frame = blotchy_color(331, 250), sensor_frame(), RIG
    found = (narrow := Pipeline(settings)).process(*frame)
    assert (np.prod(narrow._view.footprint.size) < 0.5 * found.depth.size) != complete
    monkeypatch.setattr(view, "find_footprint", lambda *_: Footprint.everything((331, 250)))
    expected = Pipeline(settings).process(*frame)
    assert min(expected.too_near.sum(), expected.too_far.sum()) > 300
    np.testing.assert_array_equal(found.too_near, expected.too_near)
    rim = cv2.morphologyEx(np.uint8(expected.too_far), cv2.MORPH_GRADIENT, np.ones((5, 5))) > 0
    assert (found.too_far == expected.too_far)[~rim].all()  # the network draws their outline
    unknown = np.isnan(found.depth[:, :40]).mean()
    assert unknown < 0.01 if complete else unknown == 1
    assert np.isclose(found.depth, expected.depth, rtol=0.003, equal_nan=True).mean() > 0.995
    assert np.isclose(found.confidence, expected.confidence, atol=0.05).mean() > 0.94
    assert (found.filled == expected.filled).mean() > 0.995


@pytest.mark.parametrize("metres", [0.1, 0.5, 1000])
@pytest.mark.parametrize("sensor", [RIG.depth, FEMTO.depth.resized((80, 72))])
def test_a_footprint_holds_every_reading_at_any_distance(sensor, metres):
    output, pose = pinhole(400, 300, 100), transform((0.03, -0.01, 0.004), (-6, 2, 1))
    depth = np.full(sensor.size[::-1], metres, np.float32)
    is_seen = Registration(sensor, output, pose).trace(depth).source < depth.size
    footprint = find_footprint(sensor, output, pose, 0.1)
    assert np.prod(footprint.size) < 0.6 * is_seen.size
    assert footprint.cropped(is_seen).sum() == is_seen.sum() > 1000


def test_unfiltered_depth_still_covers_the_whole_image(dense_pipeline):
    result = dense_pipeline.process(blotchy_color(331, 250), sensor_frame(), RIG)
    assert np.isfinite(result.depth).all()
