"""Map rendered rooms by each method, and score the maps against the exact truth."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.evaluation.bags.agreement import Sight
from spfnet_ros.evaluation.bags.findings import STRAY_DISTANCE
from spfnet_ros.evaluation.bags.plain_registration import (
    register_plainly,
    registered_baselines,
    registered_filter,
)
from spfnet_ros.evaluation.color_blind import plain_filter
from spfnet_ros.evaluation.maps.builder import draw_mesh
from spfnet_ros.evaluation.maps.fusion import Volume
from spfnet_ros.evaluation.maps.octomap import CELL, Octree, cells_of, centres_of
from spfnet_ros.evaluation.maps.room_cameras import RoomCamera
from spfnet_ros.evaluation.maps.room_truth import (
    evenly_spread,
    thin_solids,
    true_mesh,
)
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.geometry.clouds import world_points
from spfnet_ros.pipeline.stream import Stream
from spfnet_ros.simulation.rooms.paths import driving, hand_held, lap_seconds, looking_at
from spfnet_ros.simulation.rooms.rays import cast
from spfnet_ros.simulation.rooms.rendering import render
from spfnet_ros.simulation.rooms.room import Room

VOXEL, REACH = 0.01, 3.0  # metres
_PHANTOM_DISTANCE = 1.5 * CELL  # from a cell's centre to the nearest true surface


class RoomScores(NamedTuple):
    stray: float  # square metres of the TSDF's surface that lie off every true one
    phantoms: float  # cells that OctoMap takes as occupied, and that do so too
    completeness: float  # share of the surface in both cameras' view that the TSDF has
    thin_kept: float  # share of the thin things in that view whose cells are occupied


class Shot(NamedTuple):
    pose: Array
    seconds: float
    color: Color
    sensor: Depth
    truth: Depth  # of the colour camera, where the sensor sees it too
    surface: Array  # Nx3 points of that
    thin_things: Array  # those of them that lie on thin things


class MappedRoom(NamedTuple):
    scores: dict[str, RoomScores]
    pictures: dict[str, Color]


def take_shots(room: Room, camera: RoomCamera, frames: int, *, by_hand: bool) -> Iterator[Shot]:
    """Key frames from one lap round the furniture."""
    random, rig = np.random.default_rng(0), camera.rig
    for seconds in np.linspace(0, lap_seconds(room, by_hand=by_hand), frames, endpoint=False):
        pose = (hand_held if by_hand else driving)(room, seconds)
        truth, solids, _ = cast(room, rig.color, pose)
        from_sensor = cast(room, rig.depth, pose @ rig.depth_to_color).depth
        is_seen = np.isfinite(register_plainly(from_sensor, rig, rig.color)) & (truth < REACH)
        surface, thin_things = (
            evenly_spread(world_points(truth, rig.color, pose, is_wanted))
            for is_wanted in (is_seen, is_seen & thin_solids(room)[solids])
        )
        images = render(room, rig.color, pose).color, camera.depth_from(room, pose, random)
        yield Shot(
            pose,
            float(seconds),
            *images,
            np.where(is_seen, truth, np.float32(np.nan)),
            surface,
            thin_things,
        )


def by_each_method(shot: Shot, rig: Calibration, stream: Stream) -> dict[str, Depth]:
    plain = registered_baselines(shot.color, shot.sensor, rig, rig.color)
    return {
        "raw": plain["nearest"],
        "plain filter": registered_filter(plain_filter, shot.sensor, rig, rig.color),
        "joint bilateral": plain["joint bilateral"],
        "model": stream.process(shot.color, shot.sensor, rig, stamp=shot.seconds).depth,
        "true depth": shot.truth,  # a TSDF thickens thin things, so even this has stray surface
    }


def map_room(room: Room, rig: Calibration, shots: Iterable[Shot], stream: Stream) -> MappedRoom:
    volumes: dict[str, Volume] = defaultdict(lambda: Volume(VOXEL, REACH))
    trees: dict[str, Octree] = defaultdict(Octree)
    seen = []
    stream.reset()
    for shot in shots:
        seen.append((shot.surface, shot.thin_things))
        for name, depth in by_each_method(shot, rig, stream).items():
            volumes[name].add(Sight(depth, rig.color, shot.pose))
            points = world_points(depth, rig.color, shot.pose, depth < REACH)
            trees[name].add(shot.pose[:3, 3], points)

    surface, thin_things = (evenly_spread(np.concatenate(each)) for each in zip(*seen, strict=True))
    truth, mapped = true_mesh(room), MappedRoom({}, {})
    viewpoint = looking_at(room.size * (0.33, 0.33, 0.6), (0, 0, 0.3))
    for name, tree in trees.items():
        mesh, cells = volumes.pop(name).mesh(), tree.occupied_cells()
        is_stray = truth.distances_from(mesh.centres) > STRAY_DISTANCE
        is_phantom = truth.distances_from(centres_of(cells).astype(np.float32)) > _PHANTOM_DISTANCE
        mapped.scores[name] = RoomScores(
            stray=float(mesh.areas[is_stray].sum()),
            phantoms=float(is_phantom.sum()),
            completeness=float(np.mean(mesh.distances_from(surface) <= STRAY_DISTANCE)),
            thin_kept=float(np.isin(cells_of(thin_things), cells).mean()),
        )
        mapped.pictures[name] = draw_mesh(mesh, viewpoint, is_stray)
    return mapped
