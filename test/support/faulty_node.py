"""The real node, with a network that fails or dawdles when the first colour pixel asks it to."""

import os
import time
from unittest.mock import patch

import pytest
import torch

from spfnet_ros.network import runners
from spfnet_ros.network.engines.base import TrunkEngine
from spfnet_ros.pipeline import Enhancement, Pipeline
from spfnet_ros.ros.enhancer import Enhancer
from spfnet_ros.ros.main import main
from support.fake_gpu import pretend_to_have_a_gpu

OUT_OF_MEMORY, NOT_FINITE, HANG, SLOW = (1, 2, 3), (1, 2, 4), (1, 2, 5), (1, 2, 6)
ILLEGAL_ACCESS = 1, 2, 7


def sabotage(least_seconds):
    process, enhance = Pipeline.process_frame, Enhancement.__call__

    def faulty_enhance(enhancement, **tensors):
        wish = tuple(tensors["color"][0, 0].tolist())
        if wish == OUT_OF_MEMORY:
            torch.empty(2**60, dtype=torch.uint8)
        if wish in (HANG, SLOW):
            print("The network hangs", flush=True)
            time.sleep(600 if wish == HANG else 1.5)
        if wish != NOT_FINITE:
            return enhance(enhancement, **tensors)
        network = getattr(enhancement.engine, "trunk", None) or enhancement.engine
        head = network.head
        with patch.object(network, "head", lambda *cells: head(*cells) * torch.nan):
            return enhance(enhancement, **tensors)

    def slow_process(pipeline, frame):
        started = time.monotonic()
        result = process(pipeline, frame)
        time.sleep(max(started + least_seconds - time.monotonic(), 0))
        return result

    Enhancement.__call__, Pipeline.process_frame = faulty_enhance, slow_process


def keep_times(file):
    """A line for each frame: its stamp, the seconds spent on it, and whether it had colour."""
    handle = Enhancer.handle

    def timed_handle(enhancer, frame):
        started = time.monotonic()
        handle(enhancer, frame)
        seconds = time.monotonic() - started
        print(frame.pair.depth.stamp, seconds, int(frame.has_color), file=file, flush=True)

    Enhancer.handle = timed_handle


def asking_for(wish, color):
    color = color.copy()
    color[0, 0] = wish
    return color


def faulty_main(clock):
    sabotage(float(os.environ.get("MODEL_SECONDS", 0)))
    with open(os.environ.get("TIMES_FILE", os.devnull), "w") as times:
        keep_times(times)
        main(clock)


def failing_gpu_main(clock):
    """On a GPU that can capture no graph, and that breaks for good when asked to."""
    is_on_gpu, predict = pretend_to_have_a_gpu(pytest.MonkeyPatch()), TrunkEngine.__call__

    def capture_graph(work, device):
        raise runners.CaptureError("the CUDA graph could not be captured")

    def faulty_predict(engine, inputs):
        if is_on_gpu() and tuple(inputs.color[0, 0].tolist()) == ILLEGAL_ACCESS:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return predict(engine, inputs)

    runners.capture_graph, TrunkEngine.__call__ = capture_graph, faulty_predict
    main(clock)
