"""What a correction does to a frame's output."""

import numpy as np
import pytest
from support.misses import expect_miss
from support.rigs import RIG, cards, draw, mistaken, shoot
from support.scenes import rays

from spfnet_ros import Settings, Stream
from spfnet_ros.geometry.correction import Correction
from spfnet_ros.view import shifting

SCENE = cards()
COLOR, DEPTH = shoot(SCENE)
TRUTH = draw(SCENE, RIG.color, np.eye(4))[1]


@pytest.fixture(scope="module")
def shared_stream():
    return Stream(Settings(engine="torch"))


@pytest.fixture
def stream(shared_stream):
    shared_stream.reset()
    shared_stream.pipeline.adjust(Settings(engine="torch"))
    return shared_stream


def share_off(result, truth):
    return np.mean(np.abs(result.depth / truth - 1) > 0.03)


def turned_view(degrees):
    """The colour and the depth that a camera sees if it is turned as the mistake has it."""
    pose = np.eye(4)
    pose[:3, :3] = mistaken(degrees).depth_to_color[:3, :3] @ RIG.depth_to_color[:3, :3].T
    color, depth = draw(SCENE, RIG.color, np.linalg.inv(pose))[:2]
    return color.astype(int), depth


def test_the_colour_lands_on_the_depth_whose_camera_stays_as_it_is(stream):
    wrong = mistaken((1, -1, 0))
    refined, plain = (
        stream.process(COLOR, DEPTH, wrong),
        stream.pipeline.process(COLOR, DEPTH, wrong),
    )
    color, truth = turned_view((1, -1, 0))
    left = share_off(refined, truth) / share_off(plain, TRUTH)
    assert left < 0.9
    assert share_off(refined, truth) < 0.007
    assert np.isfinite(refined.depth).mean() > 0.8
    assert refined.camera == plain.camera == RIG.color
    assert np.mean(abs(refined.color - color) > 40) < 0.15 * np.mean(abs(COLOR - color) > 40)
    assert refined.color_shift == pytest.approx((-4.5, -4.5), abs=0.5)
    assert stream.alignment.error > 2
    assert np.isnan(refined.depth[refined.confidence == 0]).all()
    expect_miss(left < 0.7, "the correction adds little to what the network mends by itself")


@pytest.mark.parametrize("error", [(1, -1, 0), (0.5, 0, 1.5)])
def test_the_sensors_points_stay_where_the_given_transform_puts_them(stream, error):
    wrong = mistaken(error)
    result = stream.process(COLOR, DEPTH, wrong)
    assert result.color_shift != (0, 0)
    points = (rays(result.camera) * result.depth[..., None])[np.isfinite(result.depth)]
    x, y, z = ((points - wrong.depth_to_color[:3, 3]) @ wrong.depth_to_color[:3, :3]).T
    columns, rows = np.rint(wrong.depth.project(x / z, y / z)).astype(int)
    readings = DEPTH[rows.clip(0, 95), columns.clip(0, 127)]
    assert np.mean(z < 0.8 * readings) < 0.01  # a filled shadow lies behind its reading
    assert np.mean(np.abs(z / readings - 1) < 0.05) > 0.88


def test_the_network_reads_colour_that_is_turned_to_meet_the_depth():
    turn = np.radians([1, -0.5, 1.5])
    shift, warp = Correction(tuple(turn)).placement(RIG.color)
    pose = np.eye(4)
    pose[:3, :3] = mistaken(np.degrees(turn)).depth_to_color[:3, :3] @ RIG.depth_to_color[:3, :3].T
    expected = draw(SCENE, RIG.color, pose)[0].astype(int)
    guide = shifting.warp_color(COLOR, warp)
    merely_shifted = shifting.shifted(COLOR, shift)
    assert np.mean(abs(guide - expected) > 40) < 0.4 * np.mean(abs(merely_shifted - expected) > 40)


def test_colour_that_fits_nowhere_is_published_but_guides_nothing(stream):
    other = shoot(cards(1))[0]
    for _ in range(4):
        result = stream.process(other, DEPTH, RIG)
    np.testing.assert_array_equal(result.depth, stream.pipeline.process(None, DEPTH, RIG).depth)
    np.testing.assert_array_equal(result.color, other)


def test_a_reset_and_the_setting_both_end_the_correction(stream):
    wrong = mistaken((1, 0, 0))
    shift = stream.process(COLOR, DEPTH, wrong).color_shift
    assert stream.process(None, DEPTH, wrong).color_shift == shift != (0, 0)
    stream.reset()
    assert stream.process(None, DEPTH, wrong).color_shift == (0, 0)
    stream.pipeline.adjust(Settings(engine="torch", refine_calibration=False))
    assert (stream.process(COLOR, DEPTH, wrong).camera, stream.alignment) == (RIG.color, None)
