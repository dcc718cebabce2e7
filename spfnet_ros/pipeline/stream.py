"""One camera over time. The node, the bag tools and the benchmark all get their results here."""

from typing import NamedTuple

from spfnet_ros.arrays import Array, Color, PriorMaps, Size, size_of
from spfnet_ros.calibration.projection import have_one_mapping
from spfnet_ros.calibration.samples import Shot
from spfnet_ros.calibration.tracker import Alignment, Tracker
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.pipeline.frame import Frame, Result, blank_color, checked_frame
from spfnet_ros.pipeline.memory import Memory
from spfnet_ros.pipeline.pipeline import Pipeline
from spfnet_ros.sensor.motion import Odometer, Step
from spfnet_ros.settings import Settings


class _LastColor(NamedTuple):
    size: Size
    stamp: float | None
    image: Color | None  # kept only if it has a stamp


class Stream:
    """Takes one camera's frames in order. Use it from one thread.

    It remembers the calibration and the last colour image, so that the output keeps its view
    when a frame comes without them. It also learns how far the depth lies from the colour image,
    and steadies each frame with those before it.
    """

    def __init__(self, settings: Settings | None = None, *, waits_for_kernels: bool = True) -> None:
        self.pipeline = Pipeline(settings, waits_for_kernels=waits_for_kernels)
        self.reset()

    def reset(self) -> None:
        """Forget all earlier frames, as for another camera or another recording."""
        self._calibration: Calibration | None = None
        self._last_color: _LastColor | None = None
        self._followed: Calibration | None = None  # the one that the next three have learned under
        self._odometer: Odometer | None = None
        self._tracker: Tracker | None = None
        self._memory: Memory | None = None
        self._remembered_under = self.pipeline.settings

    @property
    def alignment(self) -> Alignment | None:
        """What the frames so far say of the calibration, or None if it is not being checked."""
        return self._tracker.alignment if self._tracker else None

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
        its stamp is within `sync_tolerance`. An older one only guides the depth, with `temporal`.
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
        return self.process_frame(frame, stamp)[1]

    def process_frame(self, frame: Frame, stamp: float | None) -> tuple[Frame, Result]:
        """Every frame comes in here. It is returned too, with the correction that it got."""
        self._calibration = frame.calibration if frame.is_calibrated else None
        settings = self.pipeline.settings
        rig = settings.applied_to(frame.calibration)
        if not (self._odometer and self._followed and have_one_mapping(self._followed, rig)):
            self._followed, self._odometer, self._tracker = rig, Odometer(rig.depth), None
        self.pipeline.on_stage_done("decode")  # all that came before this call
        step = self._odometer.step(frame.depth, stamp)
        frame = self._aligned(frame, rig, step, stamp)
        if not settings.temporal:
            self._memory = None
            return frame, self.pipeline.process_frame(frame)

        if self._memory and step and step.motion.is_found and settings == self._remembered_under:
            steadied = self._memory.steadied(frame, step)
        else:
            self._memory, self._remembered_under = Memory(self._followed.depth, frame), settings
            steadied = frame
        result = self.pipeline.process_frame(steadied)
        self._memory.keep(frame, result)
        return frame, result

    def _aligned(
        self, frame: Frame, rig: Calibration, step: Step | None, stamp: float | None
    ) -> Frame:
        if not self.pipeline.settings.refine_calibration:
            self._tracker = None
            return frame
        self._tracker = self._tracker or Tracker()
        shot = Shot(frame.color, frame.depth, rig)
        correction = self._tracker.correction_for(shot, frame.has_color, step, stamp)
        return frame._replace(correction=correction)

    def _is_in_time(self, color_stamp: float | None, depth_stamp: float | None) -> bool:
        if color_stamp is None or depth_stamp is None:
            return False
        return abs(depth_stamp - color_stamp) <= self.pipeline.settings.sync_tolerance
