"""Where the colour camera was in the world at a stamp, by the bag's TF."""

import shlex
from array import array
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from spfnet_ros.arrays import Array
from spfnet_ros.bags.recording import Recording
from spfnet_ros.bags.writer import is_static
from spfnet_ros.errors import CalibrationError
from spfnet_ros.geometry.transforms import frame_name, pose_of
from spfnet_ros.messages.images import stamp_of

_LONGEST_GAP = 10**9  # nanoseconds between two samples of a link that a pose may be drawn across
_LONGEST_HOLD = 20 * 10**6  # and for which a lone sample holds


class Trajectory:
    def __init__(self, recording: Recording, world: str = "") -> None:
        """Empty `world` takes the root of the camera's TF tree."""
        self._tree, self._camera = recording.first_transforms(), recording.color_frame()
        above_camera = self._tree.ancestry(self._camera)
        self.world = frame_name(world) or above_camera[-1]
        above_world = self._tree.ancestry(self.world)
        if above_world[-1] != above_camera[-1]:
            raise CalibrationError(
                f"TF does not lead from {self._camera!r} to {self.world!r}, "
                f"only to {', '.join(map(repr, above_camera[1:])) or 'nothing'}"
            )
        children = set(above_camera) ^ set(above_world)
        stamps: dict[str, array[int]] = defaultdict(lambda: array("q"))
        poses: dict[str, array[float]] = defaultdict(lambda: array("d"))
        for record in recording.bag.read([t for t in recording.tf_topics if not is_static(t)]):
            message = record.parse()
            for link in message.transforms if message else ():
                if (child := frame_name(link.child_frame_id)) in children:
                    stamps[child].append(stamp_of(link))
                    poses[child].extend(pose_of(link.transform))
        links = {child: _Link(np.array(stamps[child]), np.array(poses[child])) for child in stamps}
        # Drivers repeat fixed links on /tf. If those are all, the camera's motion is not known.
        self._moving = {child: link for child, link in links.items() if link.moves}

    def explain_absence(self, stamps: Iterable[int]) -> str | None:
        """Why none of `stamps` has a pose, or None if one has."""
        if not self._moving:
            return "TF gives no camera motion"
        stamps = list(stamps)
        if any(self.camera_to_world(stamp) is not None for stamp in stamps):
            return None
        child = next(c for c, link in self._moving.items() if link.at(stamps[0]) is None)
        return (
            f"TF from {self._tree.ancestry(child)[1]!r} to {child!r} is too sparse at the images' "
            f"stamps. If {child!r} is fixed in the world, give --world-frame {shlex.quote(child)}"
        )

    def camera_to_world(self, stamp: int) -> Array | None:
        for child, link in self._moving.items():
            if (pose := link.at(stamp)) is None:
                return None
            self._tree.set(self._tree.ancestry(child)[1], child, pose)
        return self._tree.lookup(self._camera, self.world)


class _Link:
    def __init__(self, stamps: Array, poses: Array) -> None:
        poses = poses.reshape(-1, 7)
        is_sound = np.isfinite(poses).all(1) & np.isclose((poses[:, 3:] ** 2).sum(1), 1, atol=0.02)
        self._stamps, firsts = np.unique(stamps[is_sound], return_index=True)
        self._poses = poses[is_sound][firsts]
        self.moves = bool((self._poses != self._poses[:1]).any())

    def at(self, stamp: int) -> list[float] | None:
        after = int(np.searchsorted(self._stamps, stamp))
        around = slice(max(after - 1, 0), after + 1)
        times, poses = self._stamps[around] - stamp, self._poses[around]
        if len(times) == 2 and times[1] - times[0] <= _LONGEST_GAP:
            shift = [float(np.interp(0, times, column)) for column in poses[:, :3].T]
            return [*shift, *Slerp(times, Rotation.from_quat(poses[:, 3:]))(0).as_quat()]
        nearest = np.abs(times).argmin()
        return poses[nearest].tolist() if abs(times[nearest]) <= _LONGEST_HOLD else None
