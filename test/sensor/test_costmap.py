"""The costmap's answer on generated scenes of a low robot, through a model of Nav2."""

from dataclasses import replace

import numpy as np
import pytest
from support.costmap import Costmap, camera_mount
from support.low_robot import FLOOR, WALL, shoot, trace
from support.scenes import FEMTO, Panel, pinhole, rays, render

from spfnet_ros import Settings
from spfnet_ros.arrays import from_sensor
from spfnet_ros.sensor.costmap import costmap_clouds
from spfnet_ros.sensor.witness import Witness

OBSTACLES, FREE_SPACE = "/spfnet/obstacles", "/spfnet/free_space"
SCENES = 80  # of each kind


def clouds(readings, camera, witness=None, **settings):
    found = costmap_clouds(np.float32(readings), camera, Settings(**settings), witness)
    return {OBSTACLES: found.obstacles, FREE_SPACE: found.free_space}


def points_of(depth, camera):
    return (rays(camera) * depth[..., None])[np.isfinite(depth)]


def marks(shot, points):
    """For each cell that the points mark, its distance from the thing in metres."""
    grid = Costmap(shot.mount)
    grid.update({OBSTACLES: points})
    (x, y), thing = grid.blocked_cells().T, shot.thing
    return np.max([thing.x[0] - x, x - thing.x[1], thing.y[0] - y, y - thing.y[1]], axis=0)


@pytest.mark.parametrize("kind", ["kerb", "pole", "wire", "box"])
def test_a_thing_that_the_sensor_saw_is_marked_and_open_floor_is_not(kind):
    seen = strays = raw_strays = 0
    for seed in range(SCENES):
        shot = shoot(kind, seed)
        ours = marks(shot, clouds(shot.readings, shot.camera)[OBSTACLES])
        raw = marks(shot, points_of(shot.readings, shot.camera))
        if (raw < 0.1).any():
            assert (ours < 0.1).any(), seed
            seen += 1
        strays, raw_strays = strays + (ours > 0.2).sum(), raw_strays + (raw > 0.2).sum()
    print(f"{kind}: seen {seen} times; {strays} cells on open floor, from {raw_strays}")
    assert seen > 0.9 * SCENES
    # A thing that fills no pixel is marked at its blend, for no reading in front of that marks it.
    # And in the outermost pixels, nothing tells a mixed pixel from a farther thing.
    assert strays <= {"kerb": 0, "box": 0.015}.get(kind, 0.03) * raw_strays


@pytest.mark.parametrize("kind", ["kerb", "pole", "wire", "box"])
def test_no_ray_passes_through_a_thing_and_it_outlives_the_clearing(kind):
    for seed in range(SCENES):
        shot = shoot(kind, seed)
        both = clouds(shot.readings, shot.camera)
        x, y, z = both[FREE_SPACE].T
        columns, rows = np.rint(shot.camera.project(x / z, y / z)).astype(int)
        beyond = z > 1.04 * shot.readings[rows, columns]
        assert not beyond[shot.is_on_thing[rows, columns]].any(), seed
        if seed % 10 == 0:
            grid, only_marked = Costmap(shot.mount), Costmap(shot.mount)
            grid.update(both)
            only_marked.update({OBSTACLES: both[OBSTACLES]})
            np.testing.assert_array_equal(grid.blocked_cells(), only_marked.blocked_cells())


@pytest.mark.parametrize(("height", "pitch"), [(0.2, 0), (0.5, 10), (1.2, 25)])
@pytest.mark.parametrize("size", [(80, 60), (640, 576)])
def test_noise_and_speckles_do_not_mark_an_empty_floor(height, pitch, size):
    camera, mount, random = pinhole(*size), camera_mount(height, pitch), np.random.default_rng(0)
    readings = trace([FLOOR, WALL], mount, camera) * random.normal(1, 0.008, size[::-1])
    readings[5:-5:9, 5:-5:7] *= 0.5
    readings[random.random(readings.shape) < 0.03] = np.nan
    grid = Costmap(mount)
    grid.update({OBSTACLES: clouds(readings, camera)[OBSTACLES]})
    assert not len(grid.blocked_cells())


def speckled(readings, share, random):
    """Sunlight gives any depth at all, and sometimes the mark for too near."""
    wild = np.where(
        random.random(readings.shape) < 0.02, -np.inf, random.uniform(0.02, 7.5, readings.shape)
    )
    return np.where(random.random(readings.shape) < share, wild, readings)


@pytest.mark.parametrize("reading", [-np.inf, 0.05, 1])
@pytest.mark.parametrize("around", [3, np.nan])
def test_a_lone_reading_waits_for_a_second_frame_and_a_pair_does_not(reading, around):
    readings, witness, camera = np.full((120, 160), float(around)), Witness(), pinhole(160, 120)
    readings[60, 80] = reading
    first, second = (clouds(readings, camera, witness)[OBSTACLES][:, 2] for _ in range(2))
    assert not (first < 2).any()
    assert second.min() == pytest.approx(max(reading, 0.1))
    readings[61, 81] = reading
    assert clouds(readings, camera)[OBSTACLES][:, 2].min() == pytest.approx(max(reading, 0.1))


@pytest.mark.parametrize("share", [0.002, 0.01])
@pytest.mark.parametrize(("size", "frames"), [((80, 60), 300), ((224, 172), 200), ((640, 576), 25)])
def test_sunlight_speckle_marks_no_open_floor(share, size, frames):
    camera, mount, random = pinhole(*size), camera_mount(0.35, 5), np.random.default_rng(0)
    room, witness, blocked = trace([FLOOR, WALL], mount, camera), Witness(), 0
    room[: size[1] // 5] = np.nan  # the sky
    for _ in range(frames):
        readings = speckled(room * random.normal(1, 0.008, room.shape), share, random)
        grid = Costmap(mount)
        grid.update({OBSTACLES: clouds(readings, camera, witness)[OBSTACLES]})
        blocked += bool(len(grid.blocked_cells()))
    assert blocked <= 0.01 * frames


@pytest.mark.parametrize("share", [0.002, 0.01])
@pytest.mark.parametrize("kind", ["kerb", "pole", "wire"])
def test_speckle_loses_no_thing_by_the_second_frame(share, kind):
    random = np.random.default_rng(0)
    for seed in range(SCENES // 2):
        shot, witness = shoot(kind, seed), Witness()
        for _ in range(2):
            found = clouds(speckled(shot.readings, share, random), shot.camera, witness)[OBSTACLES]
        is_seen = (marks(shot, points_of(shot.readings, shot.camera)) < 0.1).any()
        assert (marks(shot, found) < 0.1).any() or not is_seen, seed


@pytest.mark.parametrize(("share", "frames"), [(0, 1), (0.01, 2)])
def test_a_wire_that_is_hit_at_every_third_pixel_is_marked(share, frames):
    readings, witness, random = np.full((120, 160), 3.0), Witness(), np.random.default_rng(0)
    readings[60, ::3] = 1
    for _ in range(frames):
        z = clouds(speckled(readings, share, random), pinhole(160, 120), witness)[OBSTACLES][:, 2]
    assert (z == 1).sum() >= 45


@pytest.mark.parametrize("share", [0.002, 0.01])
def test_wild_readings_clear_no_ray_through_a_black_box(share):
    readings, camera, witness = np.full((240, 320), 3.0), pinhole(320, 240), Witness()
    readings[60:180, 100:220], random = np.nan, np.random.default_rng(0)
    for _ in range(30):
        x, y, z = clouds(speckled(readings, share, random), camera, witness)[FREE_SPACE].T
        columns, rows = np.rint(camera.project(x / z, y / z)).astype(int)
        assert len(z) > 10_000
        # In the box's outermost pixels, a wild reading at the wall's depth is just more wall.
        assert not ((rows > 60) & (rows < 179) & (columns > 100) & (columns < 219)).any()


def test_every_zone_of_a_coarse_sensor_is_marked():
    readings = np.full((8, 8), 3.0)
    readings[2, 2], readings[5, 2:6] = 1, np.linspace(1, 2.2, 4)
    found = clouds(readings, pinhole(8, 8))[OBSTACLES]
    np.testing.assert_allclose(found[:, 2], readings.ravel())


@pytest.mark.parametrize("model", ["rational_polynomial", "equidistant"])
def test_the_clouds_undo_the_lens_and_cover_the_whole_view(model):
    camera, wall = FEMTO.depth.resized((128, 115)), Panel(2, slope=(0.3, 0.1))
    if model == "equidistant":
        camera = replace(camera, distortion=(0.1, 0, 0, 0), distortion_model=model)
    readings = render([wall], camera)[1]
    found, expected = clouds(readings, camera)[OBSTACLES], points_of(readings, camera)
    np.testing.assert_allclose(found, expected, atol=0.003)


def test_a_thin_pole_just_beyond_the_shadow_of_a_box_is_marked():
    readings = np.full((240, 320), 4.0)
    readings[:, :148], readings[:, 148:150], readings[:, 150] = 1.0, np.nan, 2.0
    z = clouds(readings, pinhole(320, 240))[OBSTACLES][:, 2]
    assert np.isclose(z, 2.0).sum() == 120


def test_readings_too_sparse_to_mark_still_end_their_rays():
    readings, camera = np.full((240, 320), 4.0), pinhole(320, 240)
    readings[121, 1::4] = 1.0  # a wire, or speckles
    x, y, z = clouds(readings, camera)[FREE_SPACE].T
    rows = np.rint(camera.project(x / z, y / z)[1])
    assert z[abs(rows - 121) <= 1].max() == pytest.approx(1.0)


def test_a_card_that_reads_as_a_status_code_is_not_cleared_through():
    millimetres, camera = np.full((240, 320), 3000, np.uint16), pinhole(320, 240)
    millimetres[60:180, 100:220] = 64001
    x, y, z = clouds(from_sensor(millimetres), camera)[FREE_SPACE].T
    columns, rows = np.rint(camera.project(x / z, y / z)).astype(int)
    assert (millimetres[rows, columns] == 3000).all()
