"""The real node, with a network that fails or dawdles when the first colour pixel asks it to."""

import os
import time

import torch

from spfnet_ros.messages.images import stamp_of
from spfnet_ros.pipeline import Pipeline
from spfnet_ros.ros.enhancer import Enhancer
from spfnet_ros.ros.main import main

OUT_OF_MEMORY, NOT_FINITE, HANG = (1, 2, 3), (1, 2, 4), (1, 2, 5)


def sabotage(least_seconds):
    process = Pipeline.process

    def faulty_process(pipeline, color, depth, calibration=None):
        started, wish = time.monotonic(), tuple(color[0, 0])
        head = type(pipeline.engine).head

        def faulty_head(*inputs):
            if wish == OUT_OF_MEMORY:
                torch.empty(2**60, dtype=torch.uint8)
            if wish == HANG:
                print("The network hangs", flush=True)
                time.sleep(600)
            return head(pipeline.engine, *inputs) * (torch.nan if wish == NOT_FINITE else 1)

        pipeline.engine.head = faulty_head
        result = process(pipeline, color, depth, calibration)
        time.sleep(max(started + least_seconds - time.monotonic(), 0))
        return result

    Pipeline.process = faulty_process


def keep_times(file):
    """A line for each frame: its stamp, and the seconds that the inference thread spent on it."""
    handle = Enhancer.handle

    def timed_handle(enhancer, frame):
        started = time.monotonic()
        handle(enhancer, frame)
        print(stamp_of(frame.depth), time.monotonic() - started, file=file, flush=True)

    Enhancer.handle = timed_handle


def asking_for(wish, color):
    color = color.copy()
    color[0, 0] = wish
    return color


if __name__ == "__main__":
    sabotage(float(os.environ.get("MODEL_SECONDS", 0)))
    with open(os.environ.get("TIMES_FILE", os.devnull), "w") as times:
        keep_times(times)
        main()
