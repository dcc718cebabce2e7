"""Earlier frames steady the depth, and delay nothing."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from support.costmap import camera_mount
from support.low_robot import FLOOR, WALL, Box, trace
from support.misses import expect_miss
from support.scenes import pinhole, transform

from spfnet_ros import Calibration, Settings, Stream
from spfnet_ros.arrays import GREY
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.evaluation.steadiness import steadiness
from spfnet_ros.simulation.rooms.paths import driving, hand_held, turned
from spfnet_ros.simulation.rooms.rendering import render
from spfnet_ros.simulation.rooms.room import training_room
from spfnet_ros.simulation.rooms.solids import block, rod
from spfnet_ros.simulation.tof import TofSensor

RIG = Calibration(pinhole(256, 192), pinhole(64, 48), np.eye(4))
ROOM = training_room(np.random.default_rng(1))
POSE = hand_held(ROOM, 0)
STILL = render(ROOM, RIG.color, POSE)


@pytest.fixture(scope="module")
def shared_stream():
    return Stream()


@pytest.fixture
def stream(shared_stream):
    shared_stream.reset()
    shared_stream.pipeline.adjust(Settings(refine_calibration=False))
    return shared_stream


def measured(views, dropouts=0):
    sensor, random = TofSensor(noise=0.01, dropouts=dropouts), np.random.default_rng(0)
    return [(view.color, sensor.measure(view.scene, RIG.depth.size, random)) for view in views]


def both_ways(stream, frames):
    """The results of single frames, and of the stream."""
    stream.reset()
    steadied = [stream.process(*frame, RIG, stamp=n / 30) for n, frame in enumerate(frames)]
    return [stream.pipeline.process(*frame, RIG) for frame in frames], steadied


def at_half_rate(frames):
    return [(None if n % 2 else color, depth) for n, (color, depth) in enumerate(frames)]


def with_thing(make, *corners):
    """The still view with a thing whose points are given in the camera's frame."""
    solid = make(*corners).moved(POSE)
    return render(ROOM.with_piece([solid], np.random.default_rng(3)), RIG.color, POSE)


def test_a_still_scene_stops_flickering_whatever_the_colours_rate(stream):
    frames = measured([STILL] * 14)
    single, steadied = (steadiness([r.depth for r in run[6:]]) for run in both_ways(stream, frames))
    results = both_ways(stream, at_half_rate(frames))[1]
    assert steadied.blinks < single.blinks / 5
    assert steadied.jitter < single.jitter / 3
    assert steadiness([result.depth for result in results[6:]]).blinks < single.blinks / 4
    assert [result.has_color for result in results[:4]] == [True, False, True, False]
    assert all(r.confidence[np.isfinite(r.depth)].min() >= np.float32(0.55) for r in results)


@pytest.mark.parametrize(
    "path",
    [hand_held, driving, lambda _, seconds: turned(POSE, (0, seconds - 0.2, 0))],
    ids=["by hand", "driving", "turning"],
)
def test_a_moving_camera_gets_less_noise_and_no_smear(stream, path):
    views = [render(ROOM, RIG.color, path(ROOM, n / 30)) for n in range(12)]
    truth = np.array([view.depth for view in views[5:]])
    single, steadied = (
        np.abs(np.array([result.depth for result in run[5:]]) / truth - 1)
        for run in both_ways(stream, measured(views))
    )
    assert np.nanmedian(steadied) < 0.8 * np.nanmedian(single)
    in_both, gained = np.isfinite(single + steadied), np.isnan(single) & np.isfinite(steadied)
    assert (steadied[in_both] > 0.05).sum() < 1.1 * (single[in_both] > 0.05).sum()
    assert np.isfinite(steadied).mean() >= np.isfinite(single).mean()
    # These have only just passed `min_confidence`, where training allows one in twelve to fly.
    wrong = (steadied[gained] > 0.05).mean()
    assert wrong < 0.12
    expect_miss(wrong < 0.08, "too many of the pixels that the history adds are wrong")


@pytest.mark.parametrize("rate", [list, at_half_rate])
@pytest.mark.parametrize(
    "thing",
    [(block, (0, 0, 0.7), (0.2, 0.2, 0.1)), (rod, (0.1, -1, 0.7), (0.1, 1, 0.7), 0.018)],
    ids=["box", "pole"],
)
def test_a_thing_shows_in_its_first_frame_and_is_gone_in_the_next(stream, thing, rate):
    seen = with_thing(*thing)
    frames = rate(measured([STILL] * 7 + [seen] * 4 + [STILL]))
    single, steadied = ([r.depth < 0.9 for r in run] for run in both_ways(stream, frames))
    is_thing = seen.depth < 0.9
    assert not (STILL.depth < 1).any()
    assert steadied[7][is_thing].sum() >= 0.97 * single[7][is_thing].sum() > 0.3 * is_thing.sum()
    assert not steadied[11].any()


def test_a_step_within_the_noise_of_one_reading_shows_at_once_if_it_is_wide(stream):
    noise = np.random.default_rng(0).normal(1, 0.01, (9, 48, 64))
    walls = np.full(noise.shape, 2.0)
    walls[-1, 16:32, 20:40] = 1.95
    last = both_ways(stream, [(None, wall) for wall in walls * noise])[1][-1]
    assert np.nanmedian(last.depth[72:120, 88:152]) == pytest.approx(1.95, abs=0.005)


def errors_on(stream, things, mounts):
    """Metres too far on a red thing, in single frames and in the stream, and its true depth."""
    views = []
    for thing, mount in zip(things, mounts, strict=True):
        room, own = (trace(boxes, mount, RIG.color) for boxes in ([FLOOR, WALL], [thing]))
        color = np.where((own < room)[..., None], np.uint8([200, 60, 40]), np.uint8(130))
        scene = Scene(color, np.minimum(room, own))
        views.append(
            SimpleNamespace(color=color, scene=scene, on_thing=np.where(own < room, own, np.nan))
        )
    truth = np.array([view.on_thing for view in views[6:]])
    runs = both_ways(stream, measured(views))
    single, steadied = (np.array([result.depth for result in run[6:]]) - truth for run in runs)
    in_both = np.isfinite(single + steadied)
    assert in_both.sum() > 0.4 * np.isfinite(truth).sum()
    return single[in_both], steadied[in_both], truth[in_both]


@pytest.mark.parametrize("side", [0.2, 0.6])
def test_a_box_that_approaches_slowly_does_not_lag(stream, side):
    boxes = [Box((2 - n / 100, 2.2), (-side / 2, side / 2), (0.3, 0.3 + side)) for n in range(16)]
    single, steadied, _ = errors_on(stream, boxes, [camera_mount(0.4)] * 16)
    assert abs(np.median(steadied) - np.median(single)) < 0.003


def test_a_cable_on_a_bare_floor_is_not_smeared_by_driving_toward_it(stream):
    mounts = [camera_mount(0.4, 15, x=n / 100) for n in range(16)]
    *errors, truth = errors_on(stream, [Box((0.9, 0.93), (-1, 1), (0, 0.03))] * 16, mounts)
    single, steadied = (np.mean(np.abs(error) > 0.02 * truth) for error in errors)
    assert steadied < single + 0.02


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_nothing_is_published_where_the_sensor_has_no_reading_now(stream, value):
    frames = measured([STILL] * 6)
    frames[-1][1][10:30, 20:40] = value
    assert np.isnan(both_ways(stream, frames)[1][-1].depth[52:108, 92:148]).all()


@pytest.mark.parametrize(
    "path",
    [hand_held, lambda _, seconds: turned(POSE, (0, seconds, 0))],
    ids=["by hand", "turning"],
)
def test_earlier_colour_is_carried_along_with_the_camera(stream, monkeypatch, path):
    monkeypatch.setattr(stream.pipeline, "network", network := Mock(wraps=stream.pipeline.network))
    views = [render(ROOM, RIG.color, path(ROOM, n / 15)) for n in range(3)]
    for number, (color, depth) in enumerate(measured(views)):
        stream.process(None if number else color, depth, RIG, stamp=number / 15)
    guide = network.call_args.args[0].color
    is_used = (guide != GREY).any(2)
    carried, unmoved = (
        np.mean(np.abs(color.astype(int) - views[2].color)[is_used] > 20)
        for color in (guide, views[0].color)
    )
    assert is_used.mean() > 0.7
    assert carried < 0.75 * unmoved  # resampling alone moves some pixels of so small an image


@pytest.mark.parametrize(
    "cause", ["gap", "loop", "one stamp", "calibration", "reset", "setting", "temporal"]
)
def test_all_is_forgotten(stream, cause):
    *earlier, (_, depth) = measured([STILL] * 4)
    both_ways(stream, earlier)
    stamp = {"gap": 0.57, "loop": 0, "one stamp": 2 / 30}.get(cause, 0.1)
    rig = replace(RIG, depth_to_color=transform((0.03, 0, 0))) if cause == "calibration" else RIG
    changes = {"setting": {"max_width": 200}, "temporal": {"temporal": False}}.get(cause, {})
    stream.pipeline.adjust(Settings(refine_calibration=False, **changes))
    if cause == "reset":
        stream.reset()
    found = stream.process(STILL.color, depth, rig, stamp=stamp).depth
    np.testing.assert_array_equal(found, stream.pipeline.process(STILL.color, depth, rig).depth)


def test_the_callers_arrays_may_be_reused(stream):
    frames = at_half_rate(measured([STILL] * 4))
    expected = both_ways(stream, frames)[1][-1].depth
    stream.reset()
    for number, (color, depth) in enumerate(frames):
        buffer = depth.copy()
        result = stream.process(
            None if color is None else color.copy(), buffer, RIG, stamp=number / 30
        )
        found = result.depth.copy()
        buffer[:], result.color[:], result.depth[:] = 1, 0, 1
    np.testing.assert_array_equal(found, expected)
