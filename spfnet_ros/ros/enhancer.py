"""One frame on the inference thread: enhance it, publish it, and record what became of it."""

import gc
import time
from contextlib import suppress

import numpy as np
import torch
from std_msgs.msg import Header

from spfnet_ros.allocator import release_freed_memory
from spfnet_ros.arrays import Size, size_of
from spfnet_ros.errors import CalibrationError, InputError
from spfnet_ros.messages.frames import MessageFrame
from spfnet_ros.messages.outputs import in_whole_blocks
from spfnet_ros.messages.readings import explain_empty_result
from spfnet_ros.messages.stream import MessageStream
from spfnet_ros.ros.ledger import Drop, Ledger, Publication, describe_error
from spfnet_ros.ros.messages import build
from spfnet_ros.ros.publishers import Publishers
from spfnet_ros.settings import NodeSettings


class Enhancer:
    def __init__(self, settings: NodeSettings, publishers: Publishers, ledger: Ledger) -> None:
        self._publishers, self._ledger = publishers, ledger
        self.stream = MessageStream(settings)
        self.stream.pipeline.warm_up()
        ledger.network = self.stream.pipeline.network
        self._last_size: Size | None = None

    def handle(self, messages: MessageFrame) -> None:
        try:
            publication = self._enhance_and_publish(messages)
        except CalibrationError as error:
            self._ledger.refused(Drop.UNCALIBRATED, str(error))
        except InputError as error:
            self._ledger.refused(Drop.INVALID, str(error))
        except Exception as error:  # out of memory, say: the next frame may still work
            self._ledger.refused(Drop.FAILED, describe_error(error))
            release_freed_memory()
        else:
            self._ledger.published(publication)
            if publication.size != self._last_size:
                self._last_size = publication.size
                release_freed_memory()

    @staticmethod
    def free_memory() -> None:
        """Return an enhancer's memory, once the last reference to it is gone."""
        gc.collect()
        with suppress(RuntimeError):  # CUDA may be broken
            torch.cuda.empty_cache()

    def _enhance_and_publish(self, messages: MessageFrame) -> Publication:
        started, depth = time.monotonic(), messages.pair.depth
        enhanced = self.stream.process_messages(messages)
        result = in_whole_blocks(enhanced.result, messages)
        header = Header(stamp=depth.header.stamp, frame_id=messages.frame_id)
        self._publishers.publish(build.outputs(header, result, messages.settings))
        self._publishers.publish_input(depth.header, enhanced.frame.depth)

        finished = time.monotonic()
        coverage = np.count_nonzero(np.isfinite(result.depth)) / result.depth.size
        emptiness = (
            "" if coverage else explain_empty_result(enhanced.frame.depth, messages.settings)
        )
        return Publication(
            size=size_of(result.depth),
            frame_id=messages.frame_id,
            is_in_own_view=messages.is_in_own_view,
            was_paired=messages.pair.color is not None,
            had_color=result.has_color,
            color_fault=enhanced.color_fault,
            coverage=coverage,
            emptiness=emptiness,
            overruled=result.overruled,
            latency=finished - depth.time,
            processing=finished - started,
            in_pipeline=enhanced.pipeline_seconds,
            alignment=self.stream.alignment,
        )
