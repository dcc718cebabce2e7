"""Feed the live node at 30 Hz with faults mixed in, and fail unless it holds up. Not for CI."""

import itertools
import os
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import psutil
import rclpy
import typer
from sensor_msgs.msg import Image
from support.faults import COLOR_FAULTS, FAULTS, FaultyCamera
from support.faulty_node import faulty_main
from support.ros import Bench

from spfnet_ros.messages.images import decode_depth, stamp_of
from spfnet_ros.ros.isolation import confine_to_this_machine
from spfnet_ros.ros.transport import carry_large_messages
from spfnet_ros.settings import NodeSettings

PERIOD = 1 / 30
GOOD_SECONDS = 3  # between two faults
PATIENCE = 30  # seconds after which a node that is still silent is not merely slow
MOST_GROWTH = 30  # MB
TRANSPORT = 0.05  # seconds allowed beyond two inference times
COLOR_TIMEOUT = NodeSettings().color_timeout


class Listener:
    def __init__(self, bench, camera):
        self.ages, self.arrivals, self.wrong = {}, [], 0
        self._camera = camera
        bench.node.create_subscription(Image, "spfnet/depth/image", self._hear, 10)

    def _hear(self, image):
        stamp = stamp_of(image)
        self.ages[stamp] = time.monotonic() - self._camera.sent[stamp]
        self.arrivals.append(time.monotonic())
        depth = decode_depth(image)
        is_right = (np.abs(depth - 1) < 0.03) | (np.abs(depth - 3) < 0.09)
        self.wrong += bool((np.isfinite(depth) & ~is_right).any() or is_right.mean() < 0.8)


def stream(bench, camera, seconds):
    next_frame, end = time.monotonic(), time.monotonic() + seconds
    while (now := time.monotonic()) < end:
        if now >= next_frame:
            next_frame = max(next_frame + PERIOD, now)
            camera.send()
        bench.executor.spin_once(timeout_sec=max(next_frame - time.monotonic(), 0))


def feed(bench, camera, listener, seconds):
    """The node's megabytes after each fault, the faults after which it stayed silent or was slow to
    answer, and the longest gap in the output during each colour fault."""
    memory, fatal, slow, gaps, end = [], [], [], {}, time.monotonic() + seconds
    for fault, duration in itertools.cycle(FAULTS):
        heard = len(listener.arrivals)
        with fault(camera):
            stream(bench, camera, duration)
        if (fault, duration) in COLOR_FAULTS:
            gap = np.diff([*listener.arrivals[heard - 1 :], time.monotonic()]).max()
            gaps[fault.__name__] = max(gap, gaps.get(fault.__name__, 0))
        since = camera.stamp
        for attempt in range(PATIENCE // GOOD_SECONDS):
            stream(bench, camera, GOOD_SECONDS)
            if bench.process.poll() is not None:
                sys.exit(f"The node died after {fault.__name__}:\n{bench.log}")
            if any(since < stamp <= camera.stamp for stamp in listener.ages):
                slow += [fault.__name__] * bool(attempt)
                break
        else:
            fatal.append(fault.__name__)
        memory.append(psutil.Process(bench.process.pid).memory_info().rss / 2**20)
        if time.monotonic() > end and len(memory) >= 2 * len(FAULTS):
            break
    return memory, fatal, slow, gaps


def beyond_two_inferences(ages, times_file):
    """Seconds, for each output: its age less its own inference and the one before.

    Those with colour come first. The others may also have waited for their colour.
    """
    rows = [line.split() for line in times_file.read_text().splitlines()]
    with_color, without_color = [], []
    for before, (stamp, seconds, has_color) in itertools.pairwise(rows):
        if int(stamp) in ages:
            excess = ages[int(stamp)] - float(before[1]) - float(seconds)
            (with_color if int(has_color) else without_color).append(excess)
    return np.array(with_color), np.array(without_color)


def soak(bench, folder, seconds, engine):
    """Two lists of (what was measured, whether that is good enough). The first depends on load."""
    camera = FaultyCamera(bench)
    listener = Listener(bench, camera)
    os.environ["TIMES_FILE"] = str(times_file := folder / "times")
    bench.start(node=faulty_main, clock_speed=1, engine=engine, depth_to_color=camera.pose)
    camera.connect()
    bench.wait_for(lambda: listener.ages, camera.send)
    started = time.monotonic()
    memory, fatal, slow, gaps = feed(bench, camera, listener, seconds)
    elapsed = time.monotonic() - started
    camera.is_paused = True
    stream(bench, camera, 3)
    received, published, dropped = map(bench.counter, ("depth_received", "published", "dropped"))
    drops = {k.removeprefix("dropped_"): int(n) for k, n in bench.values.items() if "dropped_" in k}
    bench.process.send_signal(signal.SIGINT)
    started, status = time.monotonic(), bench.process.wait()
    exiting = time.monotonic() - started

    ages = 1000 * np.array(list(listener.ages.values()))
    beyond, waits = (1000 * each for each in beyond_two_inferences(listener.ages, times_file))
    longest = max(gaps, key=gaps.get)
    first, last = (max(lap) for lap in (memory[: len(FAULTS)], memory[-len(FAULTS) :]))
    timings = [
        (
            f"age: median {np.median(ages):.0f} ms, at most {ages.max():.0f}. Beyond two inference "
            f"times: median {np.median(beyond):.0f} ms, 99.9 % {np.quantile(beyond, 0.999):.0f}, "
            f"at most {beyond.max():.0f}",
            beyond.max() <= 1000 * TRANSPORT,
        ),
        (
            f"without colour: median {np.median(waits):.0f} ms beyond, at most {waits.max():.0f}",
            waits.max() <= 1000 * COLOR_TIMEOUT,
        ),
        (
            f"longest gap in a colour fault: {1000 * gaps[longest]:.0f} ms, in {longest}",
            gaps[longest] <= COLOR_TIMEOUT,
        ),
        (f"silent for over {GOOD_SECONDS} s after: {slow or 'none'}", not slow),
        (f"exit {exiting:.1f} s after Ctrl-C", exiting < 2),
    ]
    return timings, [
        (f"{len(memory)} faults in {elapsed:.0f} s; silent after: {fatal or 'none'}", not fatal),
        (
            f"peak memory: {first:.0f} MB in the first round, {last:.0f} in the last",
            last - first < MOST_GROWTH,
        ),
        (
            f"{len(ages)} outputs heard, {listener.wrong} wrong",
            published == len(ages) and not listener.wrong,
        ),
        (
            f"{len(camera.sent)} depth images sent, {received} received, {published} published, "
            f"{dropped} dropped: {drops}",
            received == published + dropped,
        ),
        (f"exit status {status}", status == 0),
        ("no traceback in the log", "Traceback" not in bench.log and "callback" not in bench.log),
    ]


def main(
    seconds: Annotated[float, typer.Option(help="At least two rounds of faults are run.")] = 600,
    model_ms: Annotated[float, typer.Option(help="Slow each frame down to this.")] = 0,
    engine: Annotated[str, typer.Option(help="The node's parameter.")] = "auto",
    busy: Annotated[bool, typer.Option(help="Other work is running: judge no timing.")] = False,
):
    confine_to_this_machine()
    carry_large_messages()
    os.environ["MODEL_SECONDS"] = str(model_ms / 1000)
    rclpy.init(args=[])
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        try:
            timings, findings = soak(bench, Path(folder), seconds, engine)
        finally:
            bench.close()
    if busy:
        print("\n".join(f"       {text}" for text, _ in timings))
    else:
        findings += timings
    for text, is_good in findings:
        print("ok    " if is_good else "FAILED", text)
    sys.exit(not all(is_good for _, is_good in findings))


if __name__ == "__main__":
    typer.run(main)
