"""What a `Stream` keeps of an unbroken run of frames, to steady the next one."""

import numpy as np

from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.pipeline.frame import Frame, Result
from spfnet_ros.sensor.history import History
from spfnet_ros.sensor.motion import Step
from spfnet_ros.view.earlier_color import EarlierColor

_COLOR_LIFETIME = 0.25  # seconds. The camera's motion is summed over them, and so is its error.


class Memory:
    def __init__(self, sensor: Camera, first: Frame) -> None:
        self._history = History(sensor, first.depth)
        self._color: EarlierColor | None = None
        self._color_age = 0.0  # seconds

    def steadied(self, frame: Frame, step: Step) -> Frame:
        steadied = self._history.steady(frame.depth, step.motion)
        self._color_age += step.seconds
        if frame.has_color or self._color_age > _COLOR_LIFETIME:
            self._color = None
        if color := self._color:
            to_earlier = color.to_earlier
            if not step.motion.is_still:
                so_far = np.eye(4) if to_earlier is None else to_earlier
                to_earlier = so_far @ step.motion.to_earlier
            has_changed = color.has_changed | steadied.changes()
            self._color = color._replace(to_earlier=to_earlier, has_changed=has_changed)
        return frame._replace(depth=steadied.depth, earlier_color=self._color)

    def keep(self, frame: Frame, result: Result) -> None:
        """Call this with each frame's result. The caller may go on to change its arrays."""
        if frame.has_color and frame.correction.uses_color:
            unchanged = np.zeros(frame.depth.shape, np.uint8)
            self._color = EarlierColor(result.color.copy(), None, unchanged)
            self._color_age = 0.0
