"""The network runs only where the sensor sees, and that changes nothing."""

from unittest.mock import Mock

import numpy as np
import pytest
from support.scenes import blotchy_color, pinhole, transform

from spfnet_ros import Calibration, Pipeline, Settings
from spfnet_ros.network.engines.choice import Plan
from spfnet_ros.stages import view
from spfnet_ros.stages.footprint import Footprint, find_footprint

# The sensor sees the middle half of the colour image.
RIG = Calibration(pinhole(331, 250, 200), pinhole(80, 60, 100), transform((0.02, 0, 0)))


def sensor_frame():
    depth = 2 + 0.005 * np.random.default_rng(0).standard_normal((60, 80))
    depth[20:40, :10], depth[:6, 30:50], depth[-6:, 30:50], depth[20:24, 60] = 0.4, -np.inf, 99, 0
    return depth


@pytest.mark.parametrize("compiled_kernels", [True, False])
@pytest.mark.parametrize("complete", [False, True])
def test_leaving_out_the_margins_changes_no_output(monkeypatch, compiled_kernels, complete):
    engine = "numba" if compiled_kernels else "torch"
    settings = Settings(engine=engine, compiled_kernels=compiled_kernels, complete=complete)
    frame = blotchy_color(331, 250), sensor_frame(), RIG
    monkeypatch.setattr(view, "find_footprint", finder := Mock(wraps=find_footprint))
    found = Pipeline(settings).process(*frame)
    assert np.prod(find_footprint(*finder.call_args.args).size) < 0.5 * found.depth.size
    monkeypatch.setattr(Plan, "takes_any_size", False)
    expected = Pipeline(settings).process(*frame)
    assert finder.call_count == 1
    assert min(expected.too_near.sum(), expected.too_far.sum()) > 300
    np.testing.assert_array_equal(found.too_near, expected.too_near)
    assert (found.too_far != expected.too_far).sum() < 10  # the network moves outlines over them
    assert np.isnan(found.depth[:, :40]).mean() == (0 if complete else 1)
    without_guesses = (np.where(r.confidence > 0, r.depth, np.nan) for r in (found, expected))
    assert np.isclose(*without_guesses, rtol=0.003, equal_nan=True).mean() > 0.995
    assert np.isclose(found.confidence, expected.confidence, atol=0.05).mean() > 0.99
    assert (found.filled == expected.filled).mean() > 0.995


def test_a_footprint_holds_every_reading_with_room_for_its_outline_to_grow():
    source = np.full((100, 200), 7, np.int32)
    assert find_footprint(source, 7, (2, 2)) == Footprint.everything((200, 100))
    source[99, 39] = source[50, 88] = 0
    assert find_footprint(source, 7, (2, 2)).slices == (slice(32, 100), slice(16, 112))


def test_unfiltered_depth_still_covers_the_whole_image(dense_pipeline):
    result = dense_pipeline.process(blotchy_color(331, 250), sensor_frame(), RIG)
    assert np.isfinite(result.depth).all()
