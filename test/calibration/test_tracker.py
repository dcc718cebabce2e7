"""What a `Stream` learns of the calibration, on a simulated rig. No network runs here."""

from dataclasses import replace
from unittest.mock import Mock, patch

import numpy as np
import pytest
from captures import azure_rig, read_pair
from support.rigs import RIG, cards, mistaken, shoot
from support.scenes import Panel, capture, flat_color, pinhole, transform

from spfnet_ros import Calibration, Settings, Stream
from spfnet_ros.calibration import samples
from spfnet_ros.calibration.tracker import State
from spfnet_ros.geometry.correction import Correction

SCENE = cards()
COLOR, DEPTH = shoot(SCENE)
OTHER_COLOR = shoot(cards(1))[0]


class Watcher:
    """A stream whose pipeline only notes each frame's correction."""

    def __init__(self):
        with patch("spfnet_ros.pipeline.stream.Pipeline"):
            self.stream = Stream()
        self.stream.pipeline.settings = Settings(temporal=False)
        self._stamp = 0

    @property
    def alignment(self):
        return self.stream.alignment

    def correction_for(self, color, depth, rig, period=0.1):
        self._stamp += period
        self.stream.process(color, depth, rig, stamp=self._stamp)
        return self.stream.pipeline.process_frame.call_args.args[0].correction


def degrees_over(frames, rig=RIG, tracker=None, period=0.1):
    """Each frame's correction."""
    tracker = tracker or Watcher()
    return np.degrees([tracker.correction_for(*frame, rig, period).rotation for frame in frames])


def noisy(count):
    noise = np.random.default_rng(0).normal(1, 0.005, (count, *DEPTH.shape))
    return [(COLOR, DEPTH * each) for each in noise]


@pytest.mark.parametrize("error", [(0.4, 0, 0), (0, -1.5, 0), (0, 0, 1.5), (1, -0.7, 1)])
def test_an_error_is_corrected_from_the_first_frame_and_does_not_jitter(error):
    found = degrees_over(noisy(25), mistaken(error))
    np.testing.assert_allclose(found[0], np.negative(error), atol=0.15)
    assert (found == found[0]).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_right_calibration_is_left_exactly_alone(seed):
    frame = shoot(cards(seed, count=[14, 4, 2][seed % 3]))
    assert not degrees_over([frame] * 3).any()


def test_a_real_mug_close_by_does_not_turn_the_colour_away_from_the_room(data):
    """The mug's outlines ask for 0.4°, but the far ones fit the factory's calibration better."""
    folder, tracker = data / "azure_kinect", Watcher()
    assert not degrees_over([read_pair(folder)] * 12, azure_rig(folder), tracker).any()
    assert not tracker.alignment.fault()


def test_outlines_that_round_to_whole_sensor_pixels_are_no_offset():
    rig = Calibration(pinhole(320, 240), pinhole(80, 60), np.eye(4))
    # Each side lies just short of a pixel's centre, so the depth is 0.45 pixels off both ways.
    sides = (np.array([-10, 10]) + 0.45) / rig.depth.fx
    frame = capture([Panel(3), Panel(1, x=sides, y=sides, paint=(200, 30, 30))], rig)
    assert not degrees_over([frame] * 4, rig).any()


def test_fat_outlines_that_mostly_face_one_way_are_no_offset():
    rig = Calibration(pinhole(320, 240), pinhole(160, 120), np.eye(4))

    def stairs(fat):
        steps = zip((2.5, 2, 1.5, 1), (0.4, 0.2, 0, -0.2), (20, 240, 60, 200), strict=True)
        ends = [(z, (-9, z * (end + fat)), (paint,) * 3) for z, end, paint in steps]
        return [Panel(3), *(Panel(z, x=end, y=end, paint=paint) for z, end, paint in ends)]

    frame = capture(stairs(0), rig)[0], capture(stairs(0.7 / rig.depth.fx), rig)[1]
    assert not degrees_over([frame] * 4, rig).any()


def slats():
    poles = [Panel(1, x=(x, x + 0.06), paint=(20, 20, 20)) for x in np.arange(-0.6, 0.6, 0.12)]
    return capture([Panel(3), *poles], RIG)


@pytest.mark.parametrize(
    "frame",
    [(COLOR, np.full_like(DEPTH, 2)), (COLOR // 64, DEPTH), slats(), (COLOR, DEPTH * np.nan)],
    ids=["wall", "dark", "stripes", "no depth"],
)
def test_it_says_when_it_cannot_tell_and_changes_nothing(frame):
    tracker = Watcher()
    assert not degrees_over([frame] * 4, mistaken((0, 1, 0)), tracker).any()
    assert tracker.alignment.state is State.UNKNOWN


def test_colour_that_fits_nowhere_is_no_guide_until_it_fits_again():
    tracker = Watcher()
    assert not degrees_over([(OTHER_COLOR, DEPTH)] * 3, RIG, tracker).any()
    assert tracker.alignment.state is State.NO_FIT
    assert not tracker.correction_for(OTHER_COLOR, DEPTH, RIG).uses_color
    degrees_over([(COLOR, DEPTH)] * 10, RIG, tracker)
    assert tracker.correction_for(COLOR, DEPTH, RIG).uses_color


def test_it_settles_within_3_s_of_a_scene_with_edges_and_holds_through_a_blank():
    wall = flat_color(320, 240), np.full_like(DEPTH, 2)
    frames = [wall] * 50 + [(COLOR, DEPTH)] * 30 + [wall] * 60 + [(None, DEPTH)]
    found = degrees_over(frames, mistaken((0, 1, 0)))
    assert not found[:50].any()
    np.testing.assert_allclose(found[79], (0, -1, 0), atol=0.1)
    assert (found[79:] == found[79]).all()


def test_a_new_calibration_starts_afresh_but_a_breathing_lens_does_not():
    tracker, wrong = Watcher(), mistaken((0, 1, 0))
    learned = degrees_over([(COLOR, DEPTH)], wrong, tracker)
    color, depth = (replace(lens, fx=1.01 * lens.fx) for lens in (wrong.color, wrong.depth))
    breathing = replace(wrong, color=color, depth=depth)
    assert (degrees_over([(None, DEPTH)], breathing, tracker) == learned).all()
    assert not degrees_over([(None, DEPTH)], RIG, tracker).any()


def test_the_offset_of_a_shaking_camera_with_late_colour_is_followed():
    yaws = [0, 0.9, -0.8, 0.5, 1.2, -1.1, 0]
    frames = [shoot(SCENE, color_pose=transform(degrees=(0, yaw, 0))) for yaw in yaws]
    np.testing.assert_allclose(degrees_over(frames)[:, 1], np.negative(yaws), atol=0.12)


UPRIGHT = [
    (z * np.array([(x, -2, 1), (x + 0.09, -2, 1), (x + 0.09, 2, 1), (x, 2, 1)]), (paint,) * 3)
    for z, x, paint in [(3, -0.5, 20), (2, -0.27, 230), (1.5, 0.02, 50), (1, 0.33, 200)]
]


def turning(speeds, lag=0.017):
    """Frames at 30 Hz of a camera that yaws at these degrees a second, and whose colour is late."""
    yaws = np.cumsum(speeds) / 30
    return [
        shoot(
            SCENE,
            pose=transform(degrees=(0, yaw, 0)),
            color_pose=transform(degrees=(0, yaw - lag * speed, 0)),
            seed=number,
        )
        for number, (yaw, speed) in enumerate(zip(yaws - yaws.mean(), speeds, strict=True))
    ]


@pytest.mark.parametrize(
    "speeds",
    [[60] * 24, [0] * 12 + [60] * 24, [0] * 4 + [-90] * 16, [*range(0, 90, 3)]],
    ids=["from the start", "after a rest", "fast", "ever faster"],
)
def test_a_turn_with_late_colour_is_followed_and_leaves_nothing_behind(speeds):
    tracker = Watcher()
    during = degrees_over(turning(speeds), RIG, tracker, 1 / 30)
    assert during[-1, 1] == pytest.approx(0.017 * speeds[-1], abs=0.2)
    assert not tracker.alignment.fault()
    assert not degrees_over([shoot(UPRIGHT)] * 5, RIG, tracker, 1 / 30).any()


def test_a_turn_that_is_too_fast_to_follow_gives_no_warning():
    tracker = Watcher()
    degrees_over(turning([60] * 24)[::8], RIG, tracker, 0.2)
    assert not tracker.alignment.fault()


def test_a_true_error_outlasts_a_turn_with_late_colour():
    tracker, wrong = Watcher(), mistaken((0, 0.8, 0))
    degrees_over(turning([0] * 4 + [-45] * 30 + [45] * 30), wrong, tracker, 1 / 30)
    after = degrees_over([shoot(UPRIGHT)] * 25, wrong, tracker, 1 / 30)
    np.testing.assert_allclose(after[:, 1], -0.8, atol=0.15)


def test_upright_edges_undo_a_lag_that_key_frames_took_for_an_error():
    tracker = Watcher()
    assert degrees_over(turning([60] * 3), RIG, tracker, 1)[-1].any()
    assert not degrees_over([shoot(UPRIGHT)] * 45, RIG, tracker, 1 / 30)[-1].any()
    assert not tracker.alignment.fault()


def test_a_settled_camera_is_looked_at_in_few_frames(monkeypatch):
    monkeypatch.setattr(samples, "find_edges", looks := Mock(wraps=samples.find_edges))
    degrees_over([(COLOR, DEPTH)] * 90, mistaken((1, 0, 0)), period=1 / 30)
    assert looks.call_count <= 12


def test_no_correction_is_no_shift_and_no_warp():
    shift, warp = Correction().placement(RIG.color)
    assert (shift, warp.tolist()) == ((0, 0), np.eye(3).tolist())
