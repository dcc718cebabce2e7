"""The costmap's clouds, by themselves and in a model of Nav2 that reads the shipped file."""

import numpy as np
import pytest
from support.costmap import ROBOT_RADIUS, Costmap, camera_mount, shipped_parameters
from support.low_robot import FLOOR, WALL, Box, trace
from support.scenes import pinhole

from spfnet_ros import Settings
from spfnet_ros.errors import CalibrationError
from spfnet_ros.sensor.costmap import costmap_clouds
from spfnet_ros.sensor.costmap_clouds import free_space_points, obstacle_points

OBSTACLES, FREE_SPACE = "/spfnet/obstacles", "/spfnet/free_space"
CAMERA = pinhole(320, 240)
MIN_RANGE, MAX_RANGE = 0.1, 30.0
MOUNTS = {
    "low": camera_mount(0.29, x=0.04, y=0.01),
    "tilted": camera_mount(0.7, pitch=15, x=0.02, y=0.04),
    "high": camera_mount(1.2, pitch=25, x=0.11, y=-0.02),
}
MOUNT = MOUNTS["tilted"]
any_mount = pytest.mark.parametrize("mount", MOUNTS.values(), ids=MOUNTS)


def person(x, y):
    return Box((x, x + 0.3), (y - 0.25, y + 0.25), (0, 1.75))


def cast(boxes, mount):
    """Depth with 0.5 % noise, and +Inf where a ray hits nothing."""
    depth = trace(boxes, mount, CAMERA)
    return depth * np.random.default_rng(0).normal(1, 0.005, depth.shape)


def clouds(readings, min_range=MIN_RANGE, max_range=MAX_RANGE):
    """Both clouds by topic, from depth in which -Inf is too near and +Inf too far."""
    camera = pinhole(*readings.shape[::-1])
    too_near, too_far = readings < min_range, np.isposinf(readings) | (readings > max_range)
    depth = np.where(too_near | too_far, np.nan, readings).astype(np.float32)
    return {
        OBSTACLES: obstacle_points(depth, too_near, camera, min_range),
        FREE_SPACE: free_space_points(depth, too_near, too_far, camera, max_range),
    }


def show(grid, *boxes):
    grid.update(clouds(cast(boxes, grid.camera_to_base)))


def pixels_of(points):
    """The rows and columns of CAMERA that the points lie on, which must be whole numbers."""
    x, y, z = points.astype(float).T
    pixels = np.array(CAMERA.project(x / z, y / z))[::-1]
    np.testing.assert_allclose(pixels, np.rint(pixels), atol=1e-3)
    return tuple(np.rint(pixels).astype(int))


def filled_with(value):
    return np.full((CAMERA.height, CAMERA.width), value)


@pytest.mark.parametrize("column", [0, 100, 101, 319])
def test_a_pole_one_pixel_wide_keeps_its_place_and_stops_the_rays_beside_it(column):
    readings = filled_with(3.0)
    readings[:, column] = 1
    marks, ends = clouds(readings).values()
    assert np.array_equal(marks[:, 2], readings[pixels_of(marks)])
    assert np.diff([0, *pixels_of(marks[marks[:, 2] == 1])[0], CAMERA.height]).max() <= 2
    assert ends[pixels_of(ends)[1] == column, 2].max() == 1


def test_rays_pass_only_through_known_pixels_and_never_past_them():
    random = np.random.default_rng(0)
    readings = random.choice([np.nan, np.inf, 0.7, 2.0, 5.0], filled_with(0).shape)
    readings[random.random(readings.shape) < 0.02] = -np.inf
    readings[:30], readings[100:150, 200:] = np.nan, np.nan
    ends = clouds(readings)[FREE_SPACE]
    assert len(ends) > 5000
    assert (ends[:, 2] <= readings[pixels_of(ends)].astype(np.float32)).all()


def test_no_ray_passes_between_too_near_pixels():
    readings = filled_with(3.0)
    readings[:, ::2] = -np.inf
    assert clouds(readings)[FREE_SPACE].shape == (0, 3)


@pytest.mark.parametrize(("min_range", "expected"), [(0.3, 0.3), (0, 0.01)])
def test_a_too_near_pixel_is_a_point_at_min_range(min_range, expected):
    readings = filled_with(3.0)
    readings[51, 77] = -np.inf
    marks = clouds(readings, min_range=min_range)[OBSTACLES]
    near = marks[marks[:, 2] < 3]
    assert near[:, 2] == pytest.approx([expected])
    assert np.ravel(pixels_of(near)).tolist() == [51, 77]


@pytest.mark.parametrize(("max_range", "expected"), [(4, 4), (1e300, 1000), (np.inf, 1000)])
def test_too_far_rays_end_at_max_range_and_clear(max_range, expected):
    grid = Costmap(MOUNT)
    show(grid, FLOOR, person(1.5, 0))
    nothing_in_range = clouds(filled_with(np.inf), max_range=max_range)
    assert nothing_in_range[OBSTACLES].shape == (0, 3)
    assert nothing_in_range[FREE_SPACE][:, 2].max() == expected
    grid.update(nothing_in_range)
    assert len(grid.blocked_cells()) == 0


@pytest.mark.parametrize("shape", [(8, 8), (240, 320), (720, 1280)])
@pytest.mark.parametrize("place", [0, 5, -1])
def test_a_lone_too_far_pixel_in_a_hole_gives_no_ray(shape, place):
    readings = np.full(shape, np.nan)
    readings[place, place] = np.inf
    assert clouds(readings)[FREE_SPACE].shape == (0, 3)


SHAPES = [(1, 1), (8, 8), (100, 100), (100, 200), (101, 199), (283, 283), (721, 1279), (1536, 2048)]
STRIPS = [(1, 8192), (8192, 1), (3, 8191), (8191, 5), (1, 50_000)]


@pytest.mark.parametrize("shape", SHAPES + STRIPS, ids=str)
def test_any_image_gives_at_most_20000_finite_points(shape):
    readings = np.full(shape, 2.0)
    readings[-1, -1] = 1  # in a block that the image does not fill
    both = clouds(readings)
    for points in both.values():
        assert (points.dtype, points.shape[1]) == (np.float32, 3)
        assert min(readings.size, 4000) <= len(points) <= 20_000
        assert np.isfinite(points).all()
    assert both[OBSTACLES][:, 2].min() == 1


def test_depth_near_the_limit_of_float32_gives_finite_points():
    for points in clouds(np.full((400, 10), 3e38), max_range=np.inf).values():
        assert np.isfinite(points).all()


def test_a_camera_of_another_size_is_refused():
    with pytest.raises(CalibrationError):
        costmap_clouds(np.ones((4, 4), np.float32), CAMERA, Settings())


@any_mount
def test_the_floor_is_not_marked(mount):
    grid = Costmap(mount)
    show(grid, FLOOR)
    assert len(grid.blocked_cells()) == 0


@pytest.mark.parametrize(
    "thing",
    [Box((2, 2.001), (0.3, 0.309), (0, 1)), Box((2, 2.001), (-1, 1), (0.46, 0.469))],
    ids=["pole", "wire"],
)
def test_a_thing_one_pixel_wide_is_marked(thing):
    grid = Costmap(MOUNT)
    show(grid, FLOOR, WALL, thing)
    assert grid.is_blocked(2, 0.3)
    assert np.abs(grid.blocked_cells()[:, 0] - 2).max() < 0.1


@any_mount
@pytest.mark.parametrize("room", [[FLOOR, WALL], [FLOOR]], ids=["wall", "too far"])
def test_a_person_who_walks_through_the_view_is_cleared(mount, room):
    for_high_camera = {"origin_z": -0.075} if mount[2, 3] > 1 else {}  # as the file says
    grid = Costmap(mount, shipped_parameters()["spfnet_layer"] | for_high_camera)
    for y in (-0.9, 0, 0.9):  # cut by the view's border at first and at last
        show(grid, *room, person(1.5, y))
        assert grid.is_blocked(1.5, 0.8 * y)
    show(grid, *room)
    assert len(grid.blocked_cells()) == 0


@any_mount
def test_a_too_near_box_blocks_until_it_is_gone(mount):
    grid = Costmap(mount)
    show(grid, FLOOR, Box(x=(mount[0, 3] + 0.04, 0.5)))
    assert grid.is_blocked(mount[0, 3] + MIN_RANGE, 0)
    assert np.linalg.norm(grid.blocked_cells(), axis=1).min() < ROBOT_RADIUS
    show(grid, FLOOR, WALL)
    assert len(grid.blocked_cells()) == 0


def test_a_hole_clears_nothing():
    grid = Costmap(MOUNT)
    show(grid, FLOOR, WALL, person(1.5, 0))
    marked = grid.blocked_cells()
    readings = cast([FLOOR, WALL, person(1.5, 0)], MOUNT)
    readings[readings != cast([FLOOR, WALL], MOUNT)] = np.nan  # the person gives no return
    readings[60:180:20, 160] = np.inf
    grid.update(clouds(readings))
    # Rays that pass beside the hole also cross the cells that its edges lie in.
    assert all(grid.is_blocked(x, y, tolerance=0) for x, y in marked if abs(y) < 0.2)
    assert grid.is_blocked(1.5, 0)


def test_a_box_stays_marked_when_the_robot_is_too_close_to_see_it():
    grid, box = Costmap(MOUNT), Box((1.5, 1.7), (-0.2, 0.2), (0, 0.25))
    for x in np.arange(0, 1.45, 0.2):
        grid.camera_to_base = camera_mount(0.7, pitch=15, x=x)
        show(grid, FLOOR, box)
    assert np.array_equal(*(cast(s, grid.camera_to_base) for s in ([FLOOR], [FLOOR, box])))
    assert grid.is_blocked(1.5, 0)


@pytest.mark.parametrize(("height", "pitch"), [(0.2, 0), (0.29, 0), (0.45, 10), (0.7, 15)])
def test_a_kerb_stays_marked_after_it_has_passed_below_the_view(height, pitch):
    kerb = Box((1.51, 1.61), (-0.3, 0.3), (0, 0.08))
    grid = Costmap(camera_mount(height, pitch), width=4)
    slope = np.tan(np.arctan(CAMERA.cy / CAMERA.fy) + np.radians(pitch))  # of the lowest ray
    for x in np.arange(1.41 - height / slope, 1.51 - (height - 0.22) / slope, 0.06):
        grid.camera_to_base = camera_mount(height, pitch, x=x)
        show(grid, FLOOR, Box(x=(x + 2, 9)), kerb)
    assert np.array_equal(*(cast(s, grid.camera_to_base) for s in ([FLOOR], [FLOOR, kerb])))
    assert all(grid.is_blocked(1.55, y, tolerance=0.08) for y in (-0.2, -0.1, 0, 0.1, 0.2))


def test_the_lidar_keeps_its_layer_and_its_obstacles():
    assert list(shipped_parameters()) == ["spfnet_layer"]  # nor does it replace `plugins`
    grid = Costmap(MOUNT)
    grid.add_lidar_obstacle(1.5, 0)
    show(grid, FLOOR, WALL)
    assert grid.is_blocked(1.5, 0)


def test_one_source_for_marking_and_clearing_cannot_clear_against_the_floor():
    source = {"topic": OBSTACLES, "data_type": "PointCloud2", "clearing": True}
    source |= {"min_obstacle_height": 0.05, "max_obstacle_height": 2.0}
    source |= {"obstacle_max_range": 3.0, "raytrace_max_range": 3.5}
    layer = {"plugin": "nav2_costmap_2d::VoxelLayer", "z_resolution": 0.125, "z_voxels": 16}
    grid = Costmap(MOUNT, layer | {"observation_sources": "camera", "camera": source})
    show(grid, FLOOR, WALL, person(1.5, 0))
    show(grid, FLOOR, WALL)
    assert grid.is_blocked(1.5, 0)
