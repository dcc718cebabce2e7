"""Where cameras stand in a room. A pose takes the optical frame into the room."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from spfnet_ros.arrays import Array
from spfnet_ros.simulation.rooms.room import AISLE, Room

_ROBOT_HEIGHT, _HAND_HEIGHT = 0.35, 1.3  # metres
_ROBOT_SPEED, _HAND_SPEED = 0.6, 0.4  # metres a second
_TREMOR = np.radians(1.2)  # of a hand, about each axis
_TREMOR_HERTZ = np.array([0.9, 1.3, 0.7])


def looking_at(place: ArrayLike, target: ArrayLike) -> Array:
    ahead = np.subtract(target, place)
    right = np.cross(ahead, (0, 0, 1))
    axes = np.column_stack([right, np.cross(ahead, right), ahead])
    pose = np.eye(4)
    pose[:3] = np.column_stack([axes / np.linalg.norm(axes, axis=0), place])
    return pose


def turned(pose: Array, rotation: ArrayLike) -> Array:
    """By a rotation vector in the camera's own frame, in radians."""
    turn = np.eye(4)
    turn[:3, :3] = cv2.Rodrigues(np.asarray(rotation, float))[0]
    return pose @ turn


def driving(room: Room, seconds: float) -> Array:
    """A low robot circles the furniture, with its level camera turned inward."""
    place, onward = _in_the_aisle(room, _ROBOT_SPEED * seconds, _ROBOT_HEIGHT)
    return looking_at(place, (*(0.8 * onward), _ROBOT_HEIGHT))


def hand_held(room: Room, seconds: float) -> Array:
    """A person walks round the furniture, and sweeps an unsteady camera over it."""
    place, _ = _in_the_aisle(room, _HAND_SPEED * seconds, _HAND_HEIGHT + 0.03 * np.sin(9 * seconds))
    target = 0.8 * np.sin(0.9 * seconds), 0.8 * np.cos(0.6 * seconds), 0.5
    return turned(looking_at(place, target), _TREMOR * np.sin(2 * np.pi * _TREMOR_HERTZ * seconds))


def lap_seconds(room: Room, *, by_hand: bool) -> float:
    return 2 * np.pi * _aisle_radii(room).mean() / (_HAND_SPEED if by_hand else _ROBOT_SPEED)


def glance(room: Room, random: Generator) -> Array:
    """From any height, at a part of some piece. Each piece is as likely as any other."""
    piece = random.integers(room.objects.max() + 1)
    part = room.placements[random.choice(np.flatnonzero(room.objects == piece))]
    target = (part @ (*random.uniform(-1, 1, 3), 1))[:3]
    place = room.size * (*random.uniform(-0.47, 0.47, 2), random.uniform(0.05, 0.6))
    return turned(looking_at(place, target), (0, 0, random.normal(0, 0.1)))


def _aisle_radii(room: Room) -> Array:
    return np.asarray(room.size[:2] / 2 - AISLE / 3)


def _in_the_aisle(room: Room, metres: float, height: float) -> tuple[Array, Array]:
    """The place after so many metres, and x and y of the place a quarter of a lap on."""
    radii = _aisle_radii(room)
    angle = metres / radii.mean()
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([*(radii * (cos, sin)), height]), radii * (-sin, cos)
