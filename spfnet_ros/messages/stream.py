"""The one way from a frame's messages to its result, for the node, the bag tools and the bench."""

import time
from typing import NamedTuple

from spfnet_ros.arrays import PriorMaps
from spfnet_ros.errors import InputError
from spfnet_ros.messages.decoding import Decoder
from spfnet_ros.messages.frames import MessageFrame
from spfnet_ros.pipeline.frame import Frame, Result
from spfnet_ros.pipeline.stream import Stream


class Enhanced(NamedTuple):
    """What became of a frame of messages."""

    frame: Frame  # as decoded, with the correction that it got
    result: Result
    color_fault: InputError | None  # why the colour image or its calibration could not be used
    decoding_seconds: float
    pipeline_seconds: float


class MessageStream(Stream):
    def reset(self) -> None:
        super().reset()
        self.decoder = Decoder()

    def process_messages(self, messages: MessageFrame, maps: PriorMaps | None = None) -> Enhanced:
        """Decode and enhance a frame that an `Intake` or a `Rig` has put together."""
        started = time.perf_counter()
        frame, color_fault = self.decoder.decode(messages)
        decoded = time.perf_counter()
        self.pipeline.adjust(messages.settings)
        frame, result = self.process_frame(
            frame._replace(maps=maps), messages.pair.depth.stamp / 1e9
        )
        return Enhanced(
            frame, result, color_fault, decoded - started, time.perf_counter() - decoded
        )
