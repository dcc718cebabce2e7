"""The rendered rooms, against geometry that is known by other means."""

from dataclasses import replace

import numpy as np
import pytest
from support.scenes import pinhole, rays

from spfnet_ros.simulation.rooms import furniture
from spfnet_ros.simulation.rooms.paths import driving, hand_held, lap_seconds, looking_at
from spfnet_ros.simulation.rooms.rendering import render
from spfnet_ros.simulation.rooms.room import held_out_room, training_room
from spfnet_ros.simulation.rooms.solids import BALL, BOX, CYLINDER, block, rod

CAMERA = pinhole(161, 121)
POSE = looking_at((-2, 0, 1), (0, 0, 1))
ROOM = held_out_room(0)


def alone_with(*solids):
    """A room with nothing but its floor, ceiling and walls."""
    kept = ROOM.objects < 6
    names = "shapes", "placements", "objects", "paints"
    bare = replace(ROOM, **{name: getattr(ROOM, name)[kept] for name in names})
    return bare.with_piece(solids, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("shape", "order", "axes"), [(BOX, np.inf, 3), (CYLINDER, 2, 2), (BALL, 2, 3)]
)
def test_each_point_lies_on_its_solid_and_has_its_normal(shape, order, axes):
    seen = render(alone_with(block((0, 0, 1), (0.6,) * 3, shape=shape)), CAMERA, POSE)
    is_solid = seen.objects == 6
    points = (rays(CAMERA) * seen.depth[..., None])[is_solid] @ POSE[:3, :3].T + (-2, 0, 0)
    assert len(points) > 1000
    np.testing.assert_allclose(np.linalg.norm(points[:, :axes], order, axis=1), 0.3, atol=1e-4)
    outward = points * (np.arange(3) < axes) / 0.3 if order == 2 else np.array([[-1, 0, 0]])
    assert np.abs(seen.normals[is_solid] @ POSE[:3, :3].T - outward).max() < 1e-3


def test_the_rooms_of_the_benchmark_stay_as_they_are():
    """They share their paints with training, where any new random number would refurnish them."""
    for number, solids, places in ((0, 96, 18.580), (1, 115, 22.226)):
        room = held_out_room(number)
        assert len(room.shapes) == solids
        assert room.placements[:, :3, 3].sum() == pytest.approx(places, abs=1e-3)


def test_a_wire_is_as_wide_as_it_should_be():
    seen = render(alone_with(rod((0, 0, 0), (0, 0, 2), 0.006)), pinhole(3200, 8), POSE)
    assert (seen.objects[4] == 6).sum() == pytest.approx(0.003 * pinhole(3200, 8).fx, abs=1)


def test_a_rug_shows_in_colour_and_not_in_depth():
    pose = looking_at((-1, 0, 1.5), (0, 0, 0))
    rug = render(alone_with(*furniture.rug(np.random.default_rng(0))), CAMERA, pose)
    floor = render(alone_with(block((0, 0, -1), (0.1,) * 3)), CAMERA, pose)
    assert np.abs(rug.depth - floor.depth).max() < 0.003
    assert np.abs(rug.color.astype(int) - floor.color)[rug.objects == 6].mean() > 10


@pytest.mark.parametrize("path", [driving, hand_held])
def test_a_camera_on_its_path_sees_furniture_and_meets_none(path):
    laps = np.linspace(0, lap_seconds(ROOM, by_hand=path is hand_held), 12)
    views = [render(ROOM, pinhole(40, 30), path(ROOM, seconds)) for seconds in laps]
    assert all(np.isfinite(view.depth).all() and view.depth.min() > 0.1 for view in views)
    assert np.mean([np.mean(view.objects > 5) for view in views]) > 0.1


def test_rooms_follow_their_seed_and_tests_have_furniture_of_their_own():
    first, again = (training_room(np.random.default_rng(1)) for _ in range(2))
    np.testing.assert_array_equal(first.placements, again.placements)
    np.testing.assert_array_equal(first.textures, again.textures)
    shared = set(furniture.FOR_TRAINING) & set(furniture.FOR_TESTING)
    assert shared == {furniture.cable, furniture.kerb, furniture.rug}
