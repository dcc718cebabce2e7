"""The camera's motion, from depth alone."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.scenes import pinhole

from spfnet_ros.geometry.cameras import pixel_rays
from spfnet_ros.geometry.transforms import distance_between
from spfnet_ros.sensor.history import History
from spfnet_ros.sensor.motion import Odometer
from spfnet_ros.simulation.rooms.paths import hand_held, turned
from spfnet_ros.simulation.rooms.rays import cast
from spfnet_ros.simulation.rooms.room import training_room

ROOM = training_room(np.random.default_rng(1))
POSE, CAMERA = hand_held(ROOM, 0), pinhole(160, 120)
WIDE = replace(pinhole(900, 700), fx=500, fy=500)


def seen(pose, camera=CAMERA, seed=0):
    x, y = pixel_rays(camera)
    places = (np.float32(each) for each in WIDE.project(x, y))
    depth = cv2.remap(cast(ROOM, WIDE, pose).depth, *places, cv2.INTER_NEAREST)
    return np.float32(depth * np.random.default_rng(seed).normal(1, 0.01, depth.shape))


@pytest.mark.parametrize("lens", [(), (-0.25, 0.05, 0, 0)])
@pytest.mark.parametrize("degrees", [(0, 2, 0), (-3, 4, 1)])
def test_a_step_is_found_through_any_lens(degrees, lens):
    camera, later = replace(CAMERA, distortion=lens), turned(POSE, np.radians(degrees))
    later[:3, 3] += (0.02, 0.01, 0)
    odometer = Odometer(camera)
    assert odometer.step(seen(POSE, camera), 1) is None
    step = odometer.step(seen(later, camera, 1), 1.05)
    metres, angle = distance_between(step.motion.to_earlier, np.linalg.inv(POSE) @ later)
    assert metres < 0.01
    assert angle < 0.25
    assert step.seconds == pytest.approx(0.05)


def test_noise_is_no_motion_and_another_scene_is_none_that_can_be_found():
    odometer = Odometer(CAMERA)
    steps = [odometer.step(seen(POSE, seed=seed), None) for seed in range(5)][1:]
    assert all(step.motion.is_still and step.motion.is_found for step in steps)
    assert not odometer.step(seen(hand_held(ROOM, 9)), None).motion.is_found


@pytest.mark.parametrize("size", [(1, 1), (8, 8), (300, 2), (13, 17)])
@pytest.mark.parametrize("value", [2, np.nan, np.inf, -np.inf])
def test_any_size_and_any_value_passes_unchanged(size, value):
    camera, depth = pinhole(*size), np.full(size[::-1], value, np.float32)
    odometer, history = Odometer(camera), History(camera, depth)
    odometer.step(depth, None)
    steadied = history.steady(depth, odometer.step(depth, None).motion)
    np.testing.assert_array_equal(steadied.depth, depth)
    assert not steadied.changes().any()
