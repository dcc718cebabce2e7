"""Time the commands on generated bags: time_commands.py FOLDER. It needs 15 GB there."""

import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import psutil

from spfnet_ros.arrays import Array, Size
from spfnet_ros.bags.messages import COMPRESSED, Record, build, header, make, static_link
from spfnet_ros.bags.reader import open_bag
from spfnet_ros.bags.recording import Recording
from spfnet_ros.bags.refusals import Refusals
from spfnet_ros.bags.sources import Choices
from spfnet_ros.bags.writer import write_bag
from spfnet_ros.evaluation.benchmark.cases import Case, make_case
from spfnet_ros.messages.stream import MessageStream
from spfnet_ros.progress import untracked
from spfnet_ros.settings import NodeSettings

SHORT, LONG, MINUTE = 30, 300, 1800  # frames at 30 Hz
SWAY, PERIOD = 0.004, 12  # radians in a frame; frames until the camera is back
START = 10**12  # nanoseconds


class Input(NamedTuple):
    color: Size
    depth: Size
    is_registered: bool
    is_compressed: bool = False

    def case(self) -> Case:
        case = make_case(self.color, self.is_registered)
        rig = replace(case.calibration, depth=case.calibration.depth.resized(self.depth))
        depth = cv2.resize(case.depth, self.depth, interpolation=cv2.INTER_NEAREST_EXACT)
        return case._replace(depth=depth, calibration=rig)


INPUTS = {
    "zones": Input((640, 480), (8, 8), True),
    "registered": Input((640, 480), (160, 120), True),
    "azure": Input((1280, 720), (640, 576), False),
    "4k": Input((3840, 2160), (1024, 1024), False),
    "4k_compressed": Input((3840, 2160), (1024, 1024), False, is_compressed=True),
}


def swaying(case: Case, is_compressed: bool) -> list[tuple[Array, Array]]:
    random, rig, frames = np.random.default_rng(0), case.calibration, []
    for number in range(PERIOD):
        turn = SWAY * abs(number - PERIOD // 2)
        noisy = (case.depth * random.normal(1, 0.003, case.depth.shape)).astype(np.uint16)
        color = np.roll(case.color, round(turn * rig.color.fx), axis=1)
        depth = np.roll(noisy, round(turn * rig.depth.fx), axis=1)
        if is_compressed:
            color = cv2.imencode(".jpg", color[..., :3])[1].ravel()
            depth = np.pad(cv2.imencode(".png", depth)[1].ravel(), (12, 0))  # with its header
        frames.append((color, depth))
    return frames


def record(given: Input, count: int, path: Path) -> None:
    case = given.case()
    rig, frames = case.calibration, swaying(case, given.is_compressed)
    cameras = (
        ("color", rig.color, case.encoding, "compressed", "bgr8; jpeg compressed bgr8"),
        ("depth", rig.depth, "16UC1", "compressedDepth", "16UC1; compressedDepth png"),
    )
    with write_bag(path) as bag:
        bag.write(static_link(START, "color", "depth", np.asarray(rig.depth_to_color)))
        for number in range(count):
            stamp = START + number * 10**9 // 30
            for pixels, facts in zip(frames[number % PERIOD], cameras, strict=True):
                name, camera, encoding, transport, form = facts
                head, topic = header(stamp, name), f"/{name}/image_raw"
                bag.write(Record.of(f"/{name}/camera_info", stamp, build.info(head, camera)))
                if given.is_compressed:
                    image = make(COMPRESSED, header=head, format=form, data=pixels)
                    bag.write(Record.of(f"{topic}/{transport}", stamp, image))
                else:
                    bag.write(Record.of(topic, stamp, build.image(head, pixels, encoding)))


def pipeline_seconds(path: Path) -> float:
    """The median from a frame's messages to its result."""
    with open_bag(path) as bag:
        recording = Recording(bag, Choices(), NodeSettings())
        stream = MessageStream(recording.settings)
        frames = recording.frames(recording.paired[:100], Refusals(), untracked, "")
        done = (stream.process_messages(frame.messages) for frame in frames)
        return float(np.median([each.decoding_seconds + each.pipeline_seconds for each in done]))


def run(folder: Path, *arguments: object) -> tuple[float, float]:
    """Return the seconds and the peak MB of a command."""
    command, started, peak = [sys.executable, "-m", "spfnet_ros"], time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([*command, *map(str, arguments)], cwd=folder, **quiet)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"spfnet {arguments} failed")
    return time.perf_counter() - started, peak / 2**20


def time_bag(folder: Path, *options: str) -> str:
    """The difference of two lengths leaves the start out."""
    (short, low), (long, high) = (
        run(folder, "bag", name, "-o", "out", "--force", *options) for name in ("short", "long")
    )
    return f"{1000 * (long - short) / (LONG - SHORT):.0f} ms a frame, {low:.0f} to {high:.0f} MB"


def time_input(name: str, given: Input, folder: Path) -> None:
    record(given, SHORT, folder / "short")
    record(given, LONG, folder / "long")
    print(f"{name}: pipeline {1000 * pipeline_seconds(folder / 'long'):.0f} ms")
    print(f"  bag: {time_bag(folder)}")
    print(f"  bag without points: {time_bag(folder, '--without', 'points')}")
    if name in ("registered", "azure"):
        record(given, MINUTE, folder / "minute")
        for command in ("eval", "calibrate"):
            print(f"  {command} on a minute: {run(folder, command, 'minute')[0]:.0f} s")
    if name == "registered":
        case = given.case()
        cv2.imwrite(str(folder / "color.png"), case.color)
        cv2.imwrite(str(folder / "depth.png"), case.depth)
        print(f"  image: {run(folder, 'image', 'color.png', 'depth.png', '-o', 'o.png')[0]:.1f} s")
        print(f"  --help: {run(folder, '--help')[0]:.1f} s")


if __name__ == "__main__":
    for name, given in INPUTS.items():
        (folder := Path(sys.argv[1], name).absolute()).mkdir(parents=True)
        time_input(name, given, folder)
        shutil.rmtree(folder)
