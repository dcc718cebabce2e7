"""Nearest-stamp pairing. Messages here are their own stamps, in milliseconds."""

from collections import Counter
from itertools import pairwise

import pytest

from spfnet_ros.messages.pairing import Arrival, Pairer

TICK = 10  # milliseconds between two calls of the node's timer


def releases(events, tolerance=0.02, timeout=0.5):
    """`events` are (arrival, side, stamp) in ms. Gives (when, pair) for every depth image."""
    pairer, found = Pairer(tolerance, timeout), []
    ticks = [(at, "tick", 0) for at in range(0, round(max(events)[0]) + 1000, TICK)]
    for arrival, side, stamp in sorted(events + ticks):
        if side != "tick":
            add = pairer.add_color if side == "color" else pairer.add_depth
            add(Arrival(stamp, round(stamp * 1e6), arrival / 1000))
        found += [(arrival, pair) for pair in pairer.take_pairs(arrival / 1000)]
    sent = [stamp for _, side, stamp in sorted(events) if side == "depth"]
    assert [pair.depth.message for _, pair in found] == sent
    return found


def play(events, tolerance=0.02):
    pairs = (pair for _, pair in releases(events, tolerance))
    return [(color.message, depth.message) for color, depth in pairs if color]


def delays(found):
    return [when - 1000 * pair.depth.time for when, pair in found]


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


def test_one_short_step_between_colour_stamps_delays_no_later_pair():
    colors = stream("color", 33, 60, offset=3, delay=-1)
    early = (33 * 20 + 1, "color", 33 * 20 + 5)
    assert max(delays(releases([*colors, early, *stream("depth", 33, 60)]))[2:]) < 1


def test_a_flood_of_depth_is_counted():
    assert play(stream("depth", 1, 200)) == []


DEPTH = stream("depth", 33, 180)
COLOR_FAULTS = {
    "never": [],
    "stops": stream("color", 33, 60, delay=5),
    "starts late": stream("color", 33, 180, delay=5)[70:],
    "5 Hz": stream("color", 198, 30, delay=5),
    "late by 300 ms, then gone": stream("color", 33, 90, delay=300),
    "too late to use": stream("color", 33, 180, delay=600),
    "frozen stamp": [(33 * n, "color", 0) for n in range(180)],
    "clock steps ahead": [(33 * n, "color", 33 * n + 5000 * (n > 50)) for n in range(180)],
    "clock steps back": [(33 * n, "color", 33 * n - 5000 * (n > 50)) for n in range(180)],
}


@pytest.mark.parametrize("timeout", [0.2, 0.5, 1.0])
@pytest.mark.parametrize("fault", COLOR_FAULTS)
def test_no_colour_fault_makes_a_gap_longer_than_the_timeout(fault, timeout):
    times = [when for when, _ in releases(DEPTH + COLOR_FAULTS[fault], timeout=timeout)]
    assert max(later - earlier for earlier, later in pairwise([0, *times])) <= 1000 * timeout


@pytest.mark.parametrize("fault", ["never", "stops", "5 Hz", "frozen stamp", "clock steps ahead"])
def test_depth_is_not_kept_waiting_for_colour_that_will_not_come(fault):
    assert max(delays(releases(DEPTH + COLOR_FAULTS[fault]))[-100:]) <= 50


@pytest.mark.parametrize("delay", [-20, 5, 120])
def test_slow_colour_is_all_used_and_depth_keeps_its_pace(delay):
    found = releases(DEPTH + stream("color", 198, 30, delay=delay))
    assert sum(bool(pair.color) for _, pair in found) == 30
    assert max(Counter(when for when, _ in found[30:]).values()) <= 2


@pytest.mark.parametrize(("period", "delay"), [(100, 400), (200, 400), (333, 0)])
def test_a_slow_camera_whose_colour_falters_and_stops_has_no_long_gap(period, delay):
    colors = [*stream("color", period, 9), (9 * period + delay, "color", 9 * period)]
    times = [when for when, _ in releases(stream("depth", period, 40) + colors)]
    assert max(later - earlier for earlier, later in pairwise(times)) <= 420


def test_cameras_that_run_freely_pair_whenever_they_can():
    colors, depths = stream("color", 1000 / 15.1, 302), stream("depth", 1000 / 15, 300)
    near = [d for _, _, d in depths if min(abs(c - d) for _, _, c in colors) <= 19.999]
    assert 150 < len(near) < 200
    assert set(near) <= {depth for _, depth in play(colors + depths)}


@pytest.mark.parametrize("delay", [100, 300, 470])
def test_pairing_resumes_with_colour_that_always_comes_late(delay):
    colors = stream("color", 33, 180, delay=delay)[60:]
    assert play(DEPTH + colors)[-100:] == [(33 * n, 33 * n) for n in range(80, 180)]


def test_one_colour_image_that_is_held_up_still_pairs():
    colors = [(max(at, 1200) if at >= 990 else at, *rest) for at, *rest in stream("color", 33, 180)]
    assert len(play(DEPTH + colors)) == 180


def test_unstamped_depth_does_not_pair_for_ever_with_the_last_colour_image():
    colors = [(33 * n, "color", 0) for n in range(10)]
    found = releases(colors + [(33 * n + 1, "depth", 0) for n in range(90)])
    assert all(pair.color for _, pair in found[:10])
    assert not any(pair.color for _, pair in found[30:])


def test_a_lone_pair_is_not_held_for_ever():
    assert play([(0, "color", 0), (1, "depth", 1)]) == [(0, 1)]


def test_a_pair_that_cannot_be_bettered_does_not_wait():
    ((when, pair),) = releases([(0, "color", 0), (1, "color", 33), (2, "depth", 35)])
    assert (when, pair.color.message) == (2, 33)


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


def test_a_slowed_bag_whose_depth_comes_first_pairs_after_its_first_frame():
    events = stream("depth", 33, 9) + stream("color", 33, 9, delay=10)
    assert len(play([(100 * arrival, name, stamp) for arrival, name, stamp in events])) >= 8


def test_a_frame_that_waits_for_a_better_partner_is_not_lost_to_a_later_one():
    events = [(0, "depth", -10), (1, "color", 0), (10, "depth", 0)]
    assert play(events) == [(0, -10), (0, 0)]
