"""Score `temporal` beside single frames: score_steadiness.py DATA [PICTURE].

Every sensor here is simulated, at x4 with 1 % noise. PICTURE gets consecutive frames, enlarged.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from spfnet_ros import Calibration, Camera, Settings, Stream
from spfnet_ros.arrays import GREY, Array, Depth
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.datasets.layouts import find_entries
from spfnet_ros.evaluation.pictures import depth_span, paint_depth
from spfnet_ros.evaluation.steadiness import SETTLING, steadiness
from spfnet_ros.simulation.resampling import resize_nearest
from spfnet_ros.simulation.rooms import furniture
from spfnet_ros.simulation.rooms.paths import driving, hand_held, turned
from spfnet_ros.simulation.rooms.rendering import render
from spfnet_ros.simulation.rooms.room import held_out_room
from spfnet_ros.simulation.rooms.solids import standing_at
from spfnet_ros.simulation.tof import TofSensor
from spfnet_ros.view.registration import Registration

CAMERA = Camera(640, 480, 535, 535, 319.5, 239.5)
RIG = Calibration(CAMERA, CAMERA.resized((160, 120)), np.eye(4))
TIMES = np.arange(20) / 30
ROOMS = range(3)
WRONG, EDGE, EDGE_REACH = 0.05, 0.02, 8  # share of depth; bend in log depth; pixels
STREAM = Stream()


def middlebury(data: Path) -> Iterator[Scene]:
    for entry in find_entries(data / "middlebury2014", "test"):
        color, depth = entry.read().scene
        color = cv2.resize(color, CAMERA.size, interpolation=cv2.INTER_AREA)
        yield Scene(color, np.ascontiguousarray(resize_nearest(depth, CAMERA.size)))


def reprojected(scene: Scene, seconds: float) -> Scene:
    """A real frame from a camera that slides at 0.3 m a second, and turns at 15 degrees."""
    move = turned(np.eye(4), (0, np.radians(15) * seconds, 0))
    move[:3, 3] = np.multiply((0.2, 0.05, -0.2), seconds)
    lines = Registration(CAMERA, CAMERA, move).trace(scene.depth)
    color = np.dstack([lines.sample(scene.color[..., channel], GREY) for channel in range(3)])
    return Scene(color, lines.depth(scene.depth))


def in_room(number: int, path: Callable[..., Array]) -> list[Scene]:
    room = held_out_room(number)
    return [render(room, CAMERA, path(room, seconds)).scene for seconds in TIMES]


def turning(room: object, seconds: float) -> Array:
    return turned(hand_held(room, 0), (0, np.radians(60) * (seconds - 0.3), 0))


def passing_person(number: int) -> Iterator[Scene]:
    room = held_out_room(number)
    pose, person = hand_held(room, 0), list(furniture.person(np.random.default_rng(0)))
    for seconds in TIMES:
        place = standing_at(pose[0, 3] - 1.4, 1.2 * seconds - 0.3, np.pi / 2)
        solids = (solid.moved(place) for solid in person)
        yield render(room.with_piece(solids, np.random.default_rng(0)), CAMERA, pose).scene


def enhanced(scenes: list[Scene], dropouts: float, color_every: int = 1) -> list[list[Depth]]:
    """By single frames, and with `temporal`."""
    sensor, random = TofSensor(noise=0.01, dropouts=dropouts), np.random.default_rng(0)
    readings = [sensor.measure(scene, RIG.depth.size, random) for scene in scenes]
    colors = [None if n % color_every else scene.color for n, scene in enumerate(scenes)]
    runs = []
    for temporal in (False, True):
        STREAM.reset()
        STREAM.pipeline.adjust(Settings(temporal=temporal))
        frames = zip(colors, readings, TIMES, strict=True)
        runs.append([STREAM.process(c, d, RIG, stamp=t).depth for c, d, t in frames])
    return runs


def errors(depths: list[Depth], scenes: list[Scene], also_known: list[Depth]) -> Array:
    """Wrong pixels in 10,000, MAE in mm inside surfaces that both runs have, and coverage."""
    rows = []
    for depth, (_, truth), other in list(zip(depths, scenes, also_known, strict=True))[SETTLING:]:
        is_edge = ~(np.abs(cv2.Laplacian(np.log(truth), -1)) < EDGE)
        is_inside = cv2.dilate(is_edge.view(np.uint8), np.ones((2 * EDGE_REACH + 1,) * 2)) == 0
        error, is_true = np.abs(depth - truth), np.isfinite(truth)
        inside = np.nanmean(error[is_inside & np.isfinite(other)])
        rows.append(
            (1e4 * np.mean(error > WRONG * truth), 1e3 * inside, np.isfinite(depth)[is_true].mean())
        )
    return np.mean(rows, 0)


def report(title: str, names: str, pairs: list) -> None:
    single, steadied = np.mean(pairs, 0)
    figures = zip(names.split(), single, steadied, strict=True)
    print(f"{title:42}", *(f"{name} {a:.3g} -> {b:.3g} " for name, a, b in figures), flush=True)


def strip(scenes: list[Scene], depths: list[Depth]) -> Array:
    span, crop = depth_span(scenes[10].depth), np.s_[150:330, 220:420]
    row = np.hstack([paint_depth(depth[crop], span) for depth in depths[10:14]])
    return cv2.resize(row, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)


if __name__ == "__main__":
    real = list(middlebury(Path(sys.argv[1])))
    for title, dropouts, every in (("", 0, 1), (", half colour", 0, 2), (", dropouts", 0.03, 1)):
        runs = (enhanced([scene] * len(TIMES), dropouts, every) for scene in real)
        pairs = [[steadiness(depths[SETTLING:]) for depths in run] for run in runs]
        report(f"still, real frames{title}", "blinks jitter", pairs)
    strips = []
    for title, sequences in {
        "hand-held, rooms": (in_room(number, hand_held) for number in ROOMS),
        "driving, rooms": (in_room(number, driving) for number in ROOMS),
        "turning, rooms": (in_room(number, turning) for number in ROOMS),
        "passing person, rooms": (list(passing_person(number)) for number in ROOMS),
        "reprojected real frames": ([reprojected(each, t) for t in TIMES] for each in real),
    }.items():
        pairs = []
        for scenes in sequences:
            single, steadied = enhanced(scenes, 0.03)
            pairs.append([errors(single, scenes, steadied), errors(steadied, scenes, single)])
        report(title, "wrong MAE coverage", pairs)
        if title.startswith(("turning", "passing")):
            strips += [strip(scenes, steadied), strip(scenes, enhanced(scenes, 0.03, 2)[1])]
    for file in sys.argv[2:]:
        cv2.imwrite(file, np.vstack(strips)[..., ::-1])
