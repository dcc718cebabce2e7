"""One frame on the inference thread: decode, enhance, publish, and record what became of it."""

import gc
import time

import numpy as np
import torch
from std_msgs.msg import Header

from spfnet_ros.arrays import Color, size_of
from spfnet_ros.errors import CalibrationError, InputError
from spfnet_ros.messages.images import decode_color, decode_depth, stamp_of
from spfnet_ros.messages.pairing import ColorWatch
from spfnet_ros.messages.readings import as_depth
from spfnet_ros.pipeline import Pipeline
from spfnet_ros.ros.inputs import Frame
from spfnet_ros.ros.ledger import Drop, Ledger, Publication, describe_error
from spfnet_ros.ros.publishers import Outputs
from spfnet_ros.settings import NodeSettings


class Enhancer:
    def __init__(self, settings: NodeSettings, outputs: Outputs, ledger: Ledger) -> None:
        self._outputs, self._ledger = outputs, ledger
        self._watch = ColorWatch()
        self.pipeline = Pipeline(settings)
        self.pipeline.warm_up()
        ledger.facts = {
            "device": self.pipeline.device.description,
            "engine": self.pipeline.engine.description,
        }

    def handle(self, frame: Frame) -> None:
        try:
            publication = self._publish(frame)
        except CalibrationError as error:
            self._ledger.refused(Drop.UNCALIBRATED, str(error))
        except InputError as error:
            self._ledger.refused(Drop.INVALID, str(error))
        except Exception as error:  # out of memory, say: the next frame may still work
            self._ledger.refused(Drop.FAILED, describe_error(error))
        else:
            self._ledger.published(publication)

    @staticmethod
    def free_memory() -> None:
        """Call it once an enhancer has been let go."""
        gc.collect()
        torch.cuda.empty_cache()

    def _decode_color(self, frame: Frame) -> Color | None:
        """None once colour has been corrupt for so long that it counts as stopped."""
        stamp = stamp_of(frame.depth)
        has_stopped = self._watch.has_stopped(stamp, frame.settings.color_timeout)
        try:
            color = decode_color(frame.color)
        except InputError as error:
            if not has_stopped:
                raise
            self._ledger.fault(f"The output is the sensor's own depth: {error}")
            return None
        self._watch.saw_color(stamp)
        return color

    def _publish(self, frame: Frame) -> Publication:
        started, settings = time.monotonic(), frame.settings
        self.pipeline.adjust(settings)
        readings = decode_depth(frame.depth, settings.depth_unit)
        depth = as_depth(readings, frame.calibration.depth, settings)
        color = None if frame.color is None else self._decode_color(frame)
        decoded = time.monotonic()
        if color is None:
            result = self.pipeline.register(depth, frame.calibration)
        else:
            result = self.pipeline.process(color, depth, frame.calibration)
        in_pipeline = time.monotonic() - decoded
        header = Header(stamp=frame.depth.header.stamp, frame_id=frame.frame_id)
        self._outputs.publish(header, result, settings.depth_encoding, color is not None)
        finished = time.monotonic()
        coverage = np.count_nonzero(np.isfinite(result.depth)) / result.depth.size
        return Publication(
            size=size_of(result.depth),
            frame_id=frame.frame_id,
            had_color=color is not None,
            coverage=coverage,
            emptiness="" if coverage else self.pipeline.explain_emptiness(depth),
            overruled=result.overruled,
            latency=finished - frame.arrival,
            processing=finished - started,
            in_pipeline=in_pipeline,
        )
