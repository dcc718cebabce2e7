"""Choose the CameraInfo that describes an image, for the live node and for bags alike."""

from bisect import bisect_right
from collections import deque
from typing import Any

import numpy as np

from spfnet_ros.messages.camera_info import image_size_of
from spfnet_ros.messages.pairing import Arrival

_LAG = 0.5  # seconds by which an info may arrive before or after its image
_RECENT = 60  # stamps
_NEIGHBOURS = 3  # changes before and after one, among which another camera's would be


class InfoHistory:
    """The CameraInfo messages of one topic that differ from the one before."""

    def __init__(self, most_kept: int | None = None) -> None:
        self._changes: deque[Arrival] = deque(maxlen=most_kept)
        self._info_stamps: deque[int] = deque(maxlen=_RECENT)
        self._image_stamps: deque[int] = deque(maxlen=_RECENT)

    def add(self, info: Arrival) -> None:
        self._info_stamps.append(info.stamp)
        if not self._changes or contents_of(info.message) != contents_of(self._changes[-1].message):
            self._changes.append(info)

    def note_image(self, image: Arrival) -> None:
        self._image_stamps.append(image.stamp)

    def is_still_to_come(self, image: Arrival) -> bool:
        """Tell whether the driver sends an info with each image's stamp, and this one's is late."""
        is_usual = not set(self._image_stamps).isdisjoint(self._info_stamps)
        return is_usual and image.stamp - image.correction not in self._info_stamps

    def in_force(self, image: Arrival) -> list[Any]:
        """Return the info in force, and then those of any other cameras that share the topic.

        The first info holds for all earlier images too. Near a change, stamps tell on which side
        of it the image lies. Elsewhere, and for an info with no stamp, the order of arrival does.
        """
        if not self._changes:
            return []
        stamp = image.stamp - image.correction
        index = max(bisect_right(self._changes, image.time + _LAG, key=_time_of) - 1, 0)
        while index and (change := self._changes[index]).time > image.time - _LAG:
            if (change.stamp <= stamp) if change.stamp else (change.time <= image.time):
                break
            index -= 1
        own = self._changes[index]
        around = range(
            max(index - _NEIGHBOURS, 0), min(index + _NEIGHBOURS + 1, len(self._changes))
        )
        others = (
            self._changes[n] for n in sorted(around, key=lambda n: (n > index, abs(n - index)))
        )
        contents = [contents_of(self._changes[n].message) for n in around]
        takes_turns = len(set(contents)) <= len(contents) - 2
        return [
            own.message,
            *(each.message for each in others if _is_another_cameras(each, own, takes_turns)),
        ]


def _is_another_cameras(info: Arrival, own: Arrival, takes_turns: bool) -> bool:
    """And not the same camera's from before or after a change of mode or focus."""
    is_simultaneous, is_near = info.stamp == own.stamp != 0, abs(info.time - own.time) < _LAG
    if info.message.header.frame_id != own.message.header.frame_id:
        return is_simultaneous or is_near
    if image_size_of(info.message) != image_size_of(own.message):
        return is_simultaneous or (takes_turns and is_near)
    return is_simultaneous and takes_turns and contents_of(info.message) != contents_of(own.message)


def contents_of(info: Any) -> tuple[object, ...]:
    """Return all that a CameraInfo says but its stamp, in a form that compares."""
    roi = info.roi
    window = roi.x_offset, roi.y_offset, info.binning_x, info.binning_y, *image_size_of(info)
    arrays = (np.asarray(values).tobytes() for values in (info.k, info.d, info.p))
    return info.header.frame_id, info.distortion_model, *window, *arrays


def _time_of(arrival: Arrival) -> float:
    return arrival.time
