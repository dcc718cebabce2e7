"""Choose the CameraInfo that describes an image, for the live node and for bags alike."""

from bisect import bisect_right
from collections import deque
from typing import Any

from spfnet_ros.messages.camera_info import image_size_of
from spfnet_ros.messages.pairing import Arrival

_LAG = 0.5  # seconds by which an info may arrive before or after its image
_RECENT = 60  # stamps
# More than one: a depth image is looked up for the costmap too, and for the colour that it lacks.
_RECENT_IMAGES = 4


class InfoHistory:
    """The CameraInfo messages of one topic that differ from the one before."""

    def __init__(self, most_kept: int | None = None) -> None:
        self._changes: deque[Arrival] = deque(maxlen=most_kept)
        self._info_stamps: deque[int] = deque(maxlen=_RECENT)
        self._image_stamps: deque[int] = deque(maxlen=_RECENT_IMAGES)

    def add(self, info: Arrival) -> None:
        self._info_stamps.append(info.stamp)
        if not self._changes or contents_of(info.message) != contents_of(self._changes[-1].message):
            self._changes.append(info)

    def latest(self) -> Any:
        return self._changes[-1].message if self._changes else None

    def is_still_to_come(self, image: Arrival) -> bool:
        """Tell whether the driver sends an info with each image's stamp, and this one's is late."""
        is_usual = any(stamp in self._info_stamps for stamp in self._image_stamps)
        return is_usual and image.stamp not in self._info_stamps

    def for_image(self, image: Arrival) -> Any:
        """Return the info in force, or None. The first one holds for all earlier images too.

        Near a change, stamps tell on which side of it the image lies. Elsewhere, and for an info
        with no stamp, the order of arrival does.
        """
        self._image_stamps.append(image.stamp)
        if not self._changes:
            return None
        index = max(bisect_right(self._changes, image.time + _LAG, key=_time_of) - 1, 0)
        while index and (change := self._changes[index]).time > image.time - _LAG:
            if (change.stamp <= image.stamp) if change.stamp else (change.time <= image.time):
                break
            index -= 1
        return self._changes[index].message


def contents_of(info: Any) -> tuple[object, ...]:
    """Return all that a CameraInfo says but its stamp, in a form that compares."""
    roi = info.roi
    window = roi.x_offset, roi.y_offset, info.binning_x, info.binning_y, *image_size_of(info)
    arrays = (values.tobytes() for values in (info.k, info.d, info.p))
    return info.header.frame_id, info.distortion_model, *window, *arrays


def _time_of(arrival: Arrival) -> float:
    return arrival.time
