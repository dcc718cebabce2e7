"""The real node, with a network that fails or dawdles when the first colour pixel asks it to."""

import os
import time
from unittest.mock import Mock, patch

import pytest
import torch

from spfnet_ros.network.inference import Network
from spfnet_ros.network.model import Prediction
from spfnet_ros.network.predictor import Predictor
from spfnet_ros.pipeline.pipeline import Pipeline
from spfnet_ros.ros.enhancer import Enhancer
from spfnet_ros.ros.main import main
from spfnet_ros.runtime import gpu_runner
from support.fake_gpu import pretend_to_have_a_gpu

OUT_OF_MEMORY, NOT_FINITE, HANG, SLOW = (1, 2, 3), (1, 2, 4), (1, 2, 5), (1, 2, 6)
ILLEGAL_ACCESS = 1, 2, 7


def sabotage(least_seconds):
    process, answer = Pipeline.process_frame, Network.__call__

    def faulty_answer(network, question, *others):
        wish = tuple(question.color[0, 0].tolist())
        if wish == OUT_OF_MEMORY:
            torch.empty(2**60, dtype=torch.uint8)
        if wish in (HANG, SLOW):
            print("The network hangs", flush=True)
            time.sleep(600 if wish == HANG else 1.5)
        if wish != NOT_FINITE:
            return answer(network, question, *others)
        unknown = torch.full((1, 1, *question.sensor.shape), torch.nan)
        with patch.object(
            network.backend.started, "predict", lambda _: Prediction(unknown, unknown)
        ):
            return answer(network, question, *others)

    def slow_process(pipeline, frame):
        started = time.monotonic()
        result = process(pipeline, frame)
        time.sleep(max(started + least_seconds - time.monotonic(), 0))
        return result

    Network.__call__, Pipeline.process_frame = faulty_answer, slow_process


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
    """On a GPU that breaks for good when asked to."""
    pretend_to_have_a_gpu(pytest.MonkeyPatch())
    predict = Predictor.__call__

    def faulty_predict(predictor, question, *others):
        if predictor._plan.uses_gpu and tuple(question.color[0, 0].tolist()) == ILLEGAL_ACCESS:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return predict(predictor, question, *others)

    Predictor.__call__ = faulty_predict
    main(clock)


def graphless_gpu_main(clock):
    """On a GPU that fails its check at the start."""
    pretend_to_have_a_gpu(pytest.MonkeyPatch())
    gpu_runner.capture_graph = Mock(side_effect=RuntimeError("the graph could not be captured"))
    main(clock)


def never_starting_main(clock):
    """With a network that takes for ever to load."""
    Pipeline.warm_up = lambda _: time.sleep(600)
    main(clock)
