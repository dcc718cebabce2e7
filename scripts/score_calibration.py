"""Score `spfnet calibrate` on rigs with no TF: score_calibration.py rooms [FIRST END] | DATA.

Each rig's cameras are up to 15 degrees and 15 cm apart. In turn, its colour lens is given, given
with the focal length 10 % off, and not given. Rooms are simulated. With DATA, the real depth of
`chair_scan` and `hololens` is moved to another place, so their own calibration is taken as true.
"""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from captures import camera_from, sequence

from spfnet_ros import Calibration, Camera
from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.calibration.holding import DELAY
from spfnet_ros.calibration.samples import Guess, Shot
from spfnet_ros.calibration.solution import Missing
from spfnet_ros.calibration.solver import solve
from spfnet_ros.evaluation.bags.plain_registration import register_plainly
from spfnet_ros.evaluation.maps.room_cameras import CAMERAS
from spfnet_ros.formats.image_files import read_color, read_depth
from spfnet_ros.geometry.transforms import change_between, distance_between
from spfnet_ros.simulation.rooms.paths import hand_held, turned
from spfnet_ros.simulation.rooms.rendering import render
from spfnet_ros.simulation.rooms.room import held_out_room

FRAMES, SECONDS, REAL_RIGS = 16, 20, 6
Frames = list[tuple[Color, Depth]]


def random_mount(random: np.random.Generator) -> Array:
    axes = random.normal(size=(2, 3)) * ((1, 1, 0.6), (1, 0.6, 0.3))
    turn, shift = (
        axes / np.linalg.norm(axes, axis=1, keepdims=True) * random.uniform(0.3, 1, (2, 1))
    )
    mount = turned(np.eye(4), np.radians(15) * turn)
    mount[:3, 3] = 0.15 * shift
    return mount


def in_room(number: int) -> tuple[Calibration, Frames]:
    random, room, tof = np.random.default_rng(number), held_out_room(number), CAMERAS["tof"]
    focal_length = 320 / math.tan(math.radians(random.uniform(55, 85)) / 2)
    color = Camera(640, 480, focal_length, focal_length, 319.5, 239.5)
    tof = tof._replace(rig=Calibration(color, tof.rig.depth, random_mount(random)))
    poses = (hand_held(room, seconds) for seconds in np.linspace(0, SECONDS, FRAMES))
    return tof.rig, [(render(room, color, p).color, tof.depth_from(room, p, random)) for p in poses]


def real_frames(data: Path) -> Iterator[tuple[str, Camera, Frames]]:
    folder = data / "chair_scan"
    listed = [frame for frame in json.loads((folder / "frames.json").read_bytes()) if frame["rgb"]]
    frames = [
        (
            cv2.resize(read_color(folder / each["rgb"]), (960, 720)),
            read_depth(folder / each["depth"]),
        )
        for each in listed
    ]
    yield "chair_scan", camera_from(1920, 1440, listed[0]["K_color"]).resized((960, 720)), frames
    shots = list(sequence(data / "hololens"))[::9]
    yield "hololens", shots[0].sight.camera, [(shot.color, shot.sight.depth) for shot in shots]


def remounted(color: Camera, frames: Frames, number: int) -> tuple[Calibration, Frames]:
    sensor, mount = (
        color.resized(frames[0][1].shape[::-1]),
        random_mount(np.random.default_rng(number)),
    )
    move = Calibration(sensor, sensor, np.linalg.inv(mount))
    moved = [(picture, register_plainly(depth, move, sensor)) for picture, depth in frames]
    return Calibration(color, sensor, mount), moved


def score(name: str, number: int, rig: Calibration, frames: Frames) -> Array:
    """Whether it is recommended; degrees, mm and % off; and seven errors in deviations."""
    guessed = rig.color.width / 2 / math.tan(math.radians(35)) / rig.color.fx
    kind, factor = (("given", 1), ("10 % off", (0.9, 1.1)[number % 2]), ("none", guessed))[
        number % 3
    ]
    told = Calibration(
        Guess(np.eye(4), zoom=math.log(factor)).lens(rig.color), rig.depth, np.eye(4)
    )
    samples = [Shot(color, depth, told).sampled(800, []) for color, depth in frames]
    found, truth = solve(samples, Missing(True, kind == "none")), np.asarray(rig.depth_to_color)
    metres, degrees = distance_between(found.depth_to_color, truth)
    zoom = math.log(found.focal_factor * factor)
    errors = np.append(change_between(found.depth_to_color, truth), zoom)
    in_deviations = np.abs(errors) / np.delete(found.deviations, DELAY)
    verdict = "recommended" if found.is_recommended else found.finding.value
    print(
        f"{name} {number}, lens {kind}: {verdict}; {degrees:.2f} deg, {1000 * metres:.1f} mm, "
        f"{100 * zoom:+.2f} %; in deviations {in_deviations.round(1)}",
        flush=True,
    )
    return np.array([found.is_recommended, degrees, 1000 * metres, 100 * abs(zoom), *in_deviations])


def summarise(name: str, rows: list[Array]) -> None:
    table = np.array(rows)
    taken, in_deviations = table[table[:, 0] > 0], table[:, 4:][np.isfinite(table[:, 4:])]
    print(f"{name}: {len(taken)} of {len(table)} recommended")
    for title, figure in (("median", np.median), ("worst", np.max)) if len(taken) else ():
        print("  {}: {:.2f} deg, {:.1f} mm, {:.2f} %".format(title, *figure(taken[:, 1:4], axis=0)))
    if len(in_deviations):
        print(f"  within two deviations: {np.mean(in_deviations < 2):.0%} of the components")


if __name__ == "__main__":
    if sys.argv[1] == "rooms":
        numbers = range(*map(int, sys.argv[2:] or (0, 50)))
        summarise("rooms", [score("room", number, *in_room(number)) for number in numbers])
    else:
        for name, color, frames in real_frames(Path(sys.argv[1])):
            rows = [score(name, n, *remounted(color, frames, n)) for n in range(REAL_RIGS)]
            summarise(name, rows)
