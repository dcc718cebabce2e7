"""Rigid transforms, and the tree that TF messages describe."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from spfnet_ros.arrays import Array
from spfnet_ros.errors import CalibrationError, prefix_errors

_ROUNDING = 0.02  # how far typed digits may leave a rotation from a true one
_WIDEST_ANGLE = 80  # degrees between optical axes; a frame that is not optical gives 90
_LONGEST_BASELINE = 2.0  # metres; vendors' tools print the translation in millimetres


def pose_to_matrix(pose: Sequence[float]) -> Array:
    """x y z qx qy qz qw to a 4x4 matrix."""
    if len(pose) != 7 or not np.isfinite(pose).all():
        raise CalibrationError("a transform is seven finite numbers: x y z qx qy qz qw")
    if abs((length := np.linalg.norm(pose[3:])) - 1) > _ROUNDING:
        raise CalibrationError(f"the quaternion qx qy qz qw must have length 1, not {length:.3g}")
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(pose[3:]).as_matrix(), pose[:3]
    return matrix


def matrix_to_pose(matrix: Array) -> list[float]:
    return [*matrix[:3, 3].tolist(), *Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist()]


def pose_of(transform: Any) -> tuple[float, ...]:
    """x y z qx qy qz qw of a geometry_msgs/Transform."""
    shift, turn = transform.translation, transform.rotation
    return shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w


def between_cameras(transform: ArrayLike) -> Array:
    """Check a 4x4 matrix or x y z qx qy qz qw as a transform within a rig; give the matrix."""
    matrix = _rigid_matrix(transform)
    if (baseline := np.linalg.norm(matrix[:3, 3])) > _LONGEST_BASELINE:
        raise CalibrationError(f"the cameras would be {baseline:.1f} m apart: is that in metres?")
    if (degrees := np.degrees(np.arccos(matrix[2, 2].clip(-1, 1)))) > _WIDEST_ANGLE:
        raise CalibrationError(
            f"the cameras would look {degrees:.0f} degrees apart: is the quaternion in the order "
            "qx qy qz qw, and are both frames optical ones?"
        )
    return matrix


def distance_between(first: Array, second: Array) -> tuple[float, float]:
    """The metres and the degrees from one pose to another."""
    motion = np.linalg.solve(first, second)
    angle = Rotation.from_matrix(motion[:3, :3]).magnitude()
    return float(np.linalg.norm(motion[:3, 3])), float(np.degrees(angle))


def change_between(first: Array, second: Array) -> Array:
    """The rotation vector and the translation that lead from one transform to another: 6 numbers.

    Both are along the axes of the frame that the transforms lead into.
    """
    turn = Rotation.from_matrix(second[:3, :3] @ first[:3, :3].T)
    return np.append(turn.as_rotvec(), second[:3, 3] - first[:3, 3])


def _rigid_matrix(transform: ArrayLike) -> Array:
    matrix = np.array(transform, dtype=float)
    if matrix.ndim == 1:
        return pose_to_matrix(matrix.tolist())
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
        raise CalibrationError("a transform is a finite 4x4 matrix, or x y z qx qy qz qw")
    rotation = matrix[:3, :3]
    is_rotation = np.allclose(rotation @ rotation.T, np.eye(3), atol=_ROUNDING)
    if not (is_rotation and np.linalg.det(rotation) > 0 and np.allclose(matrix[3], (0, 0, 0, 1))):
        raise CalibrationError("the transform is not rigid: expected [[R, t], [0, 0, 0, 1]]")
    return matrix


class TransformTree:
    """The latest pose of each frame in its parent. Two cameras on one mount need no history."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Sequence[float]]] = {}
        self._parents: dict[str, set[str]] = defaultdict(set)  # all that each frame has had

    def set(self, parent: str, child: str, pose: Sequence[float]) -> None:
        self._links[frame_name(child)] = frame_name(parent), pose
        self._parents[frame_name(child)].add(frame_name(parent))

    def add(self, link: Any) -> None:
        """`link` is a geometry_msgs/TransformStamped."""
        self.set(link.header.frame_id, link.child_frame_id, pose_of(link.transform))

    def lookup(self, source: str, target: str) -> Array | None:
        """The matrix that takes points from `source` into `target`, if the two are connected."""
        from_source, from_target = self.ancestry(source), self.ancestry(target)
        # Links above the lowest shared frame move with the robot, and must not touch the result.
        shared = next((frame for frame in from_source if frame in from_target), None)
        if shared is None:
            return None
        source_to_shared, target_to_shared = (
            self._compose(chain[: chain.index(shared)]) for chain in (from_source, from_target)
        )
        return np.asarray(np.linalg.inv(target_to_shared) @ source_to_shared)

    def conflicts(self, source: str, target: str) -> dict[str, list[str]]:
        """The frames between the two that have been given several parents, with those parents."""
        between = sorted({*self.ancestry(source)} ^ {*self.ancestry(target)})
        return {
            frame: sorted(self._parents[frame])
            for frame in between
            if len(self._parents[frame]) > 1
        }

    def is_empty(self) -> bool:
        return not self._links

    def has(self, frame: str) -> bool:
        return frame in self._links or any(frame == parent for parent, _ in self._links.values())

    def ancestry(self, frame: str) -> list[str]:
        """`frame`, its parent, and so on to the root."""
        chain = [frame_name(frame)]
        while (link := self._links.get(chain[-1])) and link[0] not in chain:
            chain.append(link[0])
        return chain

    def descendants(self, frame: str) -> list[str]:
        return sorted(child for child in self._links if frame in self.ancestry(child)[1:])

    def _compose(self, chain: list[str]) -> Array:
        matrix = np.eye(4)
        for frame in chain:
            parent, pose = self._links[frame]
            with prefix_errors(f"TF from {parent!r} to {frame!r}"):
                matrix = pose_to_matrix(pose) @ matrix
        return matrix


def frame_name(frame_id: str) -> str:
    """TF ignores the leading slash that ROS 1 habits leave."""
    return frame_id.lstrip("/")
