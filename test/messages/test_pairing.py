"""Nearest-stamp pairing. Messages here are their own stamps, in milliseconds."""

import pytest

from spfnet_ros.messages.pairing import ColorWatch, NearestPairer


def play(events, tolerance=0.02):
    """`events` are (arrival in ms, stream, stamp in ms)."""
    pairer, pairs = NearestPairer(tolerance), []
    for arrival, stream, stamp in sorted(events):
        add = pairer.add_color if stream == "color" else pairer.add_depth
        add(stamp, round(stamp * 1e6), arrival / 1000)
        pairs += pairer.take_pairs(arrival / 1000)
    pairs += pairer.take_pairs(arrival / 1000 + 0.2)
    depths = sum(stream == "depth" for _, stream, _ in events)
    assert len(pairs) + pairer.take_unpaired() + pairer.waiting == depths
    return pairs


def stream(name, period, count, offset=0, delay=0):
    return [(n * period + delay, name, n * period + offset) for n in range(count)]


@pytest.mark.parametrize("offset", [0, 5, -5, 16, -16])
@pytest.mark.parametrize("color_delay", [-80, -3, 3, 80])
@pytest.mark.parametrize("tolerance", [0.02, 0.05])
def test_the_nearest_frame_is_taken_whichever_comes_first(offset, color_delay, tolerance):
    colors = stream("color", 33, 62, delay=color_delay)
    depths = stream("depth", 66, 30, offset)
    assert play(colors + depths, tolerance) == [(66 * n, 66 * n + offset) for n in range(30)]


@pytest.mark.parametrize("offset", [700, -700, 693])
def test_clocks_that_drifted_apart_never_pair(offset):
    assert play(stream("color", 33, 90) + stream("depth", 33, 90, offset)) == []


def test_a_gap_past_the_tolerance_does_not_pair():
    assert play(stream("color", 200, 9) + stream("depth", 200, 9, offset=21)) == []


def test_a_flood_of_depth_is_counted():
    assert play(stream("depth", 1, 200)) == []


@pytest.mark.parametrize(
    ("stamps", "timeout", "first_alone"),
    [
        (range(0, 1000, 30), 0.5, 17),
        (range(0, 9000, 1000), 0.5, 4),  # a slow camera, whose colour may be just behind
        ([9000, 0, 30, 60], 0.5, None),  # a loop
        (range(0, 1000, 30), 0, None),
    ],
)
def test_colour_has_stopped_once_depth_has_gone_on_without_it(stamps, timeout, first_alone):
    watch = ColorWatch()
    watch.saw_color(0)
    stopped = [watch.has_stopped(stamp * 10**6, timeout) for stamp in stamps]
    assert next((number for number, flag in enumerate(stopped) if flag), None) == first_alone
    watch.saw_color(1)
    assert not watch.has_stopped(0, timeout)


@pytest.mark.parametrize(
    ("color_step", "depth_step", "stops"), [(0, 33, True), (None, 0, True), (0, 0, False)]
)
def test_a_frozen_stamp_keeps_colour_alive_only_if_depth_shares_it(color_step, depth_step, stops):
    watch, stopped = ColorWatch(), []
    watch.saw_color(0)
    for number in range(30):
        stopped.append(watch.has_stopped(number * depth_step * 10**6, 0.5))
        if color_step is not None:
            watch.saw_color(number * color_step * 10**6)
    assert any(stopped) == stopped[-1] == stops


def test_a_lone_pair_is_not_held_for_ever():
    assert play([(0, "color", 0), (1, "depth", 1)]) == [(0, 1)]


def test_a_pair_that_cannot_be_bettered_does_not_wait():
    pairer = NearestPairer(0.02)
    for stamp in (0, 33):
        pairer.add_color(stamp, stamp * 10**6, 0)
    pairer.add_depth(35, 35 * 10**6, 0)
    assert pairer.take_pairs(0) == [(33, 35)]


def test_every_lap_of_a_looped_bag_pairs_alike():
    lap = stream("color", 33, 90, delay=2) + stream("depth", 99, 30, offset=4)
    laps = [(arrival + 3000 * n, name, stamp) for n in range(3) for arrival, name, stamp in lap]
    assert play(laps) == 3 * [(99 * n, 99 * n + 4) for n in range(30)]


def test_one_late_message_disturbs_nothing():
    events = stream("color", 33, 60) + stream("depth", 33, 60, delay=1)
    assert play([*events, (1500, "color", -4000), (1510, "depth", -9000)]) == play(events)


def test_a_bag_played_very_slowly_still_pairs():
    events = stream("color", 33, 9) + stream("depth", 33, 9, delay=10)
    assert len(play([(200 * arrival, name, stamp) for arrival, name, stamp in events])) == 9


def test_a_frame_that_waits_for_a_better_partner_is_not_lost_to_a_later_one():
    events = [(0, "depth", -10), (1, "color", 0), (10, "depth", 0)]
    assert play(events) == [(0, -10), (0, 0)]
