"""A model of Nav2's voxel layer on a flat floor, set up by config/nav2_costmap.yaml.

It follows the rules of Jazzy's ObservationBuffer, VoxelLayer and VoxelGrid. The window does not
roll, and cells that were never seen count as free, as in a stock local costmap.
"""

import math

import numpy as np
import yaml

from support import ROOT

RESOLUTION = 0.05  # metres, as in Nav2's stock parameters
ROBOT_RADIUS = 0.22

# What Nav2 takes for a parameter that the file leaves out.
LAYER_DEFAULTS = {
    "plugin": "",
    "observation_sources": "",
    "combination_method": 1,
    "footprint_clearing_enabled": True,
    "min_obstacle_height": 0.0,
    "max_obstacle_height": 2.0,
    "origin_z": 0.0,
    "z_resolution": 0.2,
    "z_voxels": 10,
    "mark_threshold": 0,
    "unknown_threshold": 15,
}
SOURCE_DEFAULTS = {
    "topic": "",
    "data_type": "LaserScan",
    "marking": True,
    "clearing": False,
    "min_obstacle_height": 0.0,
    "max_obstacle_height": 0.0,
    "obstacle_min_range": 0.0,
    "obstacle_max_range": 2.5,
    "raytrace_min_range": 0.0,
    "raytrace_max_range": 3.0,
    "expected_update_rate": 0.0,
}


def shipped_parameters():
    file = yaml.safe_load((ROOT / "config" / "nav2_costmap.yaml").read_text())
    return file["local_costmap"]["local_costmap"]["ros__parameters"]


def camera_mount(height, pitch=0.0, x=0.0, y=0.0):
    """The 4x4 `camera_to_base` of an optical frame that looks along x, `pitch` degrees down."""
    sine, cosine = math.sin(math.radians(pitch)), math.cos(math.radians(pitch))
    return np.array(
        [[0, -sine, cosine, x], [-1, 0, 0, y], [0, -cosine, -sine, height], [0, 0, 0, 1]], float
    )


def _with_defaults(given, defaults):
    for name, value in given.items():
        assert name in defaults, f"{name} is misspelt, or not modelled"
        assert type(value) is type(defaults[name]), f"Nav2 refuses the type of {name}"
    return defaults | given


class Costmap:
    """A square of `width` metres around a robot at the origin: x ahead, y left and z up.

    `layer` replaces the shipped layer's parameters.
    """

    def __init__(self, camera_to_base, layer=None, width=8.0):
        layer = dict(layer or shipped_parameters()["spfnet_layer"])
        names = layer["observation_sources"].split()
        self.sources = [_with_defaults(layer.pop(name), SOURCE_DEFAULTS) for name in names]
        self.layer = _with_defaults(layer, LAYER_DEFAULTS)
        assert self.layer["plugin"] == "nav2_costmap_2d::VoxelLayer"
        assert all(source["data_type"] == "PointCloud2" for source in self.sources)
        assert self.layer["z_voxels"] <= 16
        self.topics = [source["topic"] for source in self.sources]
        self.camera_to_base = np.asarray(camera_to_base, float)

        cells = round(width / RESOLUTION)
        self._corner = np.array([-width / 2, -width / 2, self.layer["origin_z"]])
        self._voxel_size = np.array([RESOLUTION, RESOLUTION, self.layer["z_resolution"]])
        self._marked = np.zeros((cells, cells, self.layer["z_voxels"]), bool)
        self._lidar = np.zeros((cells, cells), bool)
        self._observations = {}

    def update(self, clouds):
        """Take {topic: Nx3 points in the optical frame}, then clear, then mark.

        As in Nav2, a topic that is left out has its last cloud applied again.
        """
        rotation, camera = self.camera_to_base[:3, :3], self.camera_to_base[:3, 3]
        for topic, points in clouds.items():
            self._observations[topic] = np.asarray(points, float) @ rotation.T + camera, camera
        for role, apply in (("clearing", self._clear), ("marking", self._mark)):
            for source in self.sources:
                if source[role] and source["topic"] in self._observations:
                    points, origin = self._observations[source["topic"]]
                    apply(_within_heights(points, source), origin, source)

    def add_lidar_obstacle(self, x, y):
        """Block a cell in a layer that comes before this one."""
        self._lidar[self._cell(x, y)] = True

    def blocked_cells(self):
        """Nx2: the x and y of the centre of each lethal cell."""
        blocked = self._marked.sum(axis=2) > self.layer["mark_threshold"]
        centres = (np.indices(blocked.shape).transpose(1, 2, 0) + 0.5) * RESOLUTION
        centres += self._corner[:2]
        if self.layer["footprint_clearing_enabled"]:
            blocked &= np.linalg.norm(centres, axis=2) > ROBOT_RADIUS
        if self.layer["combination_method"] != 0:  # 0 overwrites the earlier layers
            blocked |= self._lidar
        return centres[blocked]

    def is_blocked(self, x, y, tolerance=RESOLUTION):
        """Whether a lethal cell's centre is within `tolerance` metres along both axes."""
        return bool((np.abs(self.blocked_cells() - (x, y)) <= tolerance).all(axis=1).any())

    def _cell(self, x, y):
        return tuple(self._in_voxels(np.array([x, y, 0]))[:2].astype(int))

    def _in_voxels(self, points):
        return (points - self._corner) / self._voxel_size

    def _is_inside(self, voxels):
        return ((voxels >= 0) & (voxels < self._marked.shape)).all(axis=-1)

    def _mark(self, points, origin, source):
        points = _within_heights(points, self.layer)
        distance = np.linalg.norm(points - origin, axis=1)
        nearest, farthest = source["obstacle_min_range"], source["obstacle_max_range"]
        voxels = self._in_voxels(points[(distance >= nearest) & (distance < farthest)])
        voxels[:, 2] = voxels[:, 2].clip(min=0)  # a point under the grid marks its lowest voxel
        self._marked[tuple(voxels[self._is_inside(voxels)].astype(int).T)] = True

    def _clear(self, points, origin, source):
        start = self._in_voxels(origin)
        if not self._is_inside(start):
            return
        ends = self._in_voxels(self._ray_ends(points, origin))
        rays = ends[self._is_inside(ends)] - start

        # Both ranges count voxels, as if those were cubes.
        shortest, longest = (
            math.ceil(source[f"raytrace_{limit}_range"] / RESOLUTION) for limit in ("min", "max")
        )
        rays = rays[np.linalg.norm(rays, axis=1) >= shortest]
        lengths = np.linalg.norm(rays, axis=1, keepdims=True).clip(min=1e-9)
        first = (start + rays / lengths * shortest).astype(int)
        spans = (start + rays).astype(int) - first
        steps = np.abs(spans).max(axis=1, keepdims=True)
        steps_taken = (np.minimum(1, longest / lengths) * steps).astype(int)

        # Bresenham's line between whole voxels, for all rays at once. Many rays share a line.
        lines = np.hstack([first, spans, steps.clip(min=1), steps_taken]).astype(np.int16)
        lines = np.unique(lines.view("V16")).view(np.int16).reshape(-1, 8).astype(int)
        first, spans, steps, steps_taken = np.hsplit(lines, [3, 6, 7])
        for step in range(steps_taken.max(initial=-1) + 1):
            moved = (np.minimum(step, steps_taken) * np.abs(spans) + steps // 2) // steps
            self._marked[tuple((first + np.sign(spans) * moved).T)] = False

    def _ray_ends(self, points, origin):
        """Stop each ray two cells short of its point, or where it leaves the grid."""
        rays = points - origin
        lengths = np.linalg.norm(rays, axis=1, keepdims=True)
        rays *= (1 - 2 * RESOLUTION / lengths).clip(min=0)
        # Nav2 takes the middle of the last voxel for the grid's far side.
        far_side = self._corner + (np.array(self._marked.shape) - 0.5) * self._voxel_size
        is_past = origin + rays > far_side
        is_outside = is_past | (origin + rays < self._corner)
        border = np.where(is_past, far_side - (0, 0, 0.01), self._corner)
        shares = np.divide(border - origin, rays, out=np.ones_like(rays), where=is_outside)
        share = shares.min(axis=1) - 1e-5 * is_outside.any(axis=1)
        return origin + rays * share.clip(min=0)[:, None]


def _within_heights(points, limits):
    z = points[:, 2]
    return points[(z >= limits["min_obstacle_height"]) & (z <= limits["max_obstacle_height"])]
