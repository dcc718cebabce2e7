"""A picture of a room, with the truth behind each pixel."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.runtime.jit import Floats, Floats1, Floats3, Ints, Ints1, kernel
from spfnet_ros.simulation.rooms.rays import cast, ray_slopes
from spfnet_ros.simulation.rooms.room import Room
from spfnet_ros.simulation.rooms.solids import BALL, BOX

_FROM_LAMP = Camera(384, 384, 80, 80, 191.5, 191.5)  # sees all that is not close to the ceiling
_SHADOW_SLACK = 1.03  # or a lit surface would shade itself
_HIGHLIGHT_POWER = 40
_BLACK = 0.05  # a paint this dark returns no light to a ToF sensor


class Rendering(NamedTuple):
    color: Color
    depth: Depth
    normals: Array  # HxWx3, in the camera's frame
    objects: Array  # HxW: the number of the piece
    is_black: Array  # HxW

    @property
    def scene(self) -> Scene:
        return Scene(self.color, self.depth)


def render(room: Room, camera: Camera, pose: Array, oversampling: int = 2) -> Rendering:
    """`pose` takes the optical frame of a pinhole camera into the room.

    The colour is drawn larger by `oversampling`, so that its edges are soft as a camera's are.
    """
    fine = camera.resized((oversampling * camera.width, oversampling * camera.height))
    color = cv2.resize(_picture(room, fine, pose), camera.size, interpolation=cv2.INTER_AREA)
    depth, solids, normals, _ = _surfaces(room, camera, pose)
    is_black = (room.paints[:, :3].max(1) < _BLACK)[solids]
    return Rendering(color, depth, normals, room.objects[solids], is_black)


def _surfaces(room: Room, camera: Camera, pose: Array) -> tuple[Array, Array, Array, Array]:
    """Depth, solids, normals, and HxWx2 metres along each surface."""
    depth, solids, to_unit = cast(room, camera, pose)
    normals, places = (np.empty((*depth.shape, planes), np.float32) for planes in (3, 2))
    sizes = np.linalg.norm(room.placements[:, :3, :3], axis=1).astype(np.float32)
    _orient(room.shapes, to_unit, sizes, *ray_slopes(camera), depth, solids, normals, places)
    return depth, solids, normals, places


def _picture(room: Room, camera: Camera, pose: Array) -> Color:
    depth, solids, normals, places = _surfaces(room, camera, pose)
    side = room.textures.shape[1]
    number, density = room.paints[:, 3].take(solids), room.paints[:, 5].take(solids)
    # Textures repeat as mirror images. They are stacked into one tall picture.
    columns, rows = (
        np.abs(turns - np.rint(turns)) * np.float32(2 * side - 2)
        for turns in (places[..., axis] * density / (2 * side) + 0.3 for axis in (0, 1))
    )
    stacked = room.textures.reshape(-1, side, 3)
    color = cv2.remap(stacked, columns, rows + number * side, cv2.INTER_LINEAR).astype(np.float32)
    to_lamp = (np.linalg.inv(_lamp_pose(room)) @ pose).astype(np.float32)
    lamp = (np.linalg.inv(pose) @ (*room.lamp, 1)).astype(np.float32)
    lighting = room.ambient, lamp, to_lamp, _seen_from_lamp(room), _FROM_LAMP.fx
    _shade(room.paints, *lighting, *ray_slopes(camera), depth, solids, normals, color)
    return cv2.convertScaleAbs(color)


def _lamp_pose(room: Room) -> Array:
    """It looks straight down."""
    pose = np.diag([1.0, -1, -1, 1])
    pose[:3, 3] = room.lamp
    return pose


@lru_cache(maxsize=64)
def _seen_from_lamp(room: Room) -> Array:
    return cast(room, _FROM_LAMP, _lamp_pose(room)).depth


@kernel
def _orient(
    shapes: Ints1,
    to_unit: Floats3,
    sizes: Floats,
    across: Floats1,
    down: Floats1,
    depth: Floats,
    solids: Ints,
    normals: Floats3,
    places: Floats3,
) -> None:
    m = to_unit
    for row in range(len(down)):
        for column in range(len(across)):
            s, far = solids[row, column], depth[row, column]
            right, below = across[column] * far, down[row] * far
            x = m[s, 0, 0] * right + m[s, 0, 1] * below + m[s, 0, 2] * far + m[s, 0, 3]
            y = m[s, 1, 0] * right + m[s, 1, 1] * below + m[s, 1, 2] * far + m[s, 1, 3]
            z = m[s, 2, 0] * right + m[s, 2, 1] * below + m[s, 2, 2] * far + m[s, 2, 3]
            first, second = x * sizes[s, 0] + y * sizes[s, 1], z * sizes[s, 2]
            sideways = max(abs(x), abs(y)) if shapes[s] == BOX else np.hypot(x, y)
            if shapes[s] != BALL and abs(z) > sideways:
                first, second, x, y = x * sizes[s, 0], y * sizes[s, 1], 0.0, 0.0
            elif shapes[s] == BOX:
                x, y, z = (x, 0.0, 0.0) if abs(x) > abs(y) else (0.0, y, 0.0)
            elif shapes[s] != BALL:
                z = 0.0
            places[row, column, 0], places[row, column, 1] = first, second
            nx = x * m[s, 0, 0] + y * m[s, 1, 0] + z * m[s, 2, 0]
            ny = x * m[s, 0, 1] + y * m[s, 1, 1] + z * m[s, 2, 1]
            nz = x * m[s, 0, 2] + y * m[s, 1, 2] + z * m[s, 2, 2]
            length = np.sqrt(nx * nx + ny * ny + nz * nz)
            normals[row, column, 0], normals[row, column, 1] = nx / length, ny / length
            normals[row, column, 2] = nz / length


@kernel
def _shade(
    paints: Floats,
    ambient: float,
    lamp: Floats1,
    to_lamp: Floats,
    from_lamp: Floats,
    lamp_focal_length: float,
    across: Floats1,
    down: Floats1,
    depth: Floats,
    solids: Ints,
    normals: Floats3,
    color: Floats3,
) -> None:
    """`color` comes with the texture, and leaves with the picture, from 0 to 255."""
    m, last = to_lamp, np.float32(len(from_lamp) - 1)
    for row in range(len(down)):
        for column in range(len(across)):
            solid, z = solids[row, column], depth[row, column]
            x, y = across[column] * z, down[row] * z
            nx, ny, nz = normals[row, column, 0], normals[row, column, 1], normals[row, column, 2]
            lx, ly, lz = lamp[0] - x, lamp[1] - y, lamp[2] - z
            lamp_range, eye_range = np.sqrt(lx**2 + ly**2 + lz**2), np.sqrt(x**2 + y**2 + z**2)
            to_light = (nx * lx + ny * ly + nz * lz) / lamp_range
            to_eye = -(nx * x + ny * y + nz * z) / eye_range

            # The lit share of the four nearest rays from the lamp gives shadows a soft rim.
            below = max(m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3], 0.01)
            zoom, lit = lamp_focal_length / below, 1.0
            u = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) * zoom + 0.5 * last
            v = (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) * zoom + 0.5 * last
            if 0.0 <= u < last and 0.0 <= v < last:
                for j in range(int(v), int(v) + 2):
                    for i in range(int(u), int(u) + 2):
                        if from_lamp[j, i] * _SHADOW_SLACK < below:
                            lit -= (1.0 - abs(u - np.float32(i))) * (1.0 - abs(v - np.float32(j)))
            light = ambient * (0.8 + 0.25 * to_light + 0.2 * to_eye)
            light += (1.0 - ambient) * lit * max(to_light, 0.0) * 1.3
            between = -(lx * x + ly * y + lz * z) / (lamp_range * eye_range)
            mirrored = max(2.0 * to_light * to_eye - between, 0.3)
            highlight = 255.0 * paints[solid, 6] * lit * mirrored**_HIGHLIGHT_POWER
            share = paints[solid, 4]
            for channel in range(3):
                paint = 255.0 * (1.0 - share) * paints[solid, channel]
                paint += share * color[row, column, channel]
                color[row, column, channel] = paint * light + highlight
