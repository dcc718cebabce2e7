"""One camera over time. The node, the bag tools and the benchmark all get their results here."""

import time
from typing import NamedTuple

from spfnet_ros.arrays import Array, Color, PriorMaps, Size, size_of
from spfnet_ros.errors import InputError
from spfnet_ros.frame import Frame, Result, blank_color, checked_frame
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.messages.decoding import Decoder
from spfnet_ros.messages.rig import MessageFrame
from spfnet_ros.pipeline import Pipeline
from spfnet_ros.settings import Settings


class Enhanced(NamedTuple):
    """What became of a frame of messages."""

    frame: Frame  # as decoded
    result: Result
    color_fault: InputError | None  # why the colour image or its calibration could not be used
    decoding_seconds: float
    pipeline_seconds: float


class _LastColor(NamedTuple):
    size: Size
    stamp: float | None
    image: Color | None  # kept only if it has a stamp


class Stream:
    """Takes one camera's frames in order, as arrays or as messages. Use it from one thread.

    It remembers the calibration and the last colour image, so that the output keeps its view
    when a frame comes without them.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.pipeline = Pipeline(settings)
        self.reset()

    def reset(self) -> None:
        """Forget all earlier frames, as for another camera or another recording."""
        self._calibration: Calibration | None = None
        self._last_color: _LastColor | None = None
        self._decoder = Decoder()

    def process(
        self,
        color: Color | None,
        depth: Array,
        calibration: Calibration | None = None,
        maps: PriorMaps | None = None,
        *,
        stamp: float | None = None,
    ) -> Result:
        """Enhance a frame as `Pipeline.process` does. `stamp` is when it was taken, in seconds.

        Without `calibration`, the last one holds. Without `color`, the last colour image serves if
        its stamp is within `sync_tolerance`.
        """
        calibration, last = calibration or self._calibration, self._last_color
        if color is not None:
            frame = checked_frame(color, depth, calibration, maps)
            kept = None if stamp is None else frame.color.copy()  # callers reuse their buffers
            self._last_color = _LastColor(size_of(frame.color), stamp, kept)
        elif last is None or (calibration and calibration.color.size != last.size):
            frame = checked_frame(None, depth, calibration, maps)
        elif last.image is not None and self._is_in_time(last.stamp, stamp):
            frame = checked_frame(last.image, depth, calibration, maps)
        else:
            frame = checked_frame(blank_color(last.size), depth, calibration, maps)
            frame = frame._replace(has_color=False)
        self._calibration = calibration
        return self.pipeline.process_frame(frame)

    def process_messages(self, messages: MessageFrame, maps: PriorMaps | None = None) -> Enhanced:
        """Decode and enhance a frame that an `Intake` or a `Rig` has put together."""
        started = time.perf_counter()
        frame, color_fault = self._decoder.decode(messages)
        decoded = time.perf_counter()
        self.pipeline.adjust(messages.settings)
        result = self.pipeline.process_frame(frame._replace(maps=maps))
        self._calibration = frame.calibration
        return Enhanced(
            frame, result, color_fault, decoded - started, time.perf_counter() - decoded
        )

    def _is_in_time(self, color_stamp: float | None, depth_stamp: float | None) -> bool:
        if color_stamp is None or depth_stamp is None:
            return False
        return abs(depth_stamp - color_stamp) <= self.pipeline.settings.sync_tolerance
