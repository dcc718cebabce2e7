"""Find the sensor pixel that each output pixel sees.

The depth lens and the rotation do not depend on depth, so they are looked up once, on a grid of
cells that has the output's focal length and direction but sits at the depth camera. For each frame
only the translation is left: it moves each cell by its parallax, and the nearest to land wins a
pixel.
"""

import math
from dataclasses import replace

import numpy as np

from spfnet_ros.arrays import Array, Depth
from spfnet_ros.geometry.cameras import Camera, scale_between
from spfnet_ros.view.parallax import moved_by_parallax
from spfnet_ros.view.sightlines import Sightlines

NEAREST_SURFACE = 0.1  # metres; the grid's margin holds the parallax of anything this near
_MARGIN_STEP = 32  # cells; margins are whole steps, so that most translations share one grid
# A smaller shift in metres, or turn in radians, is rounding in TF. It moves a point at
# `NEAREST_SURFACE` by about a thousandth of a pixel at most.
_LEAST_MOTION = 1e-7


class Registration:
    def __init__(self, sensor: Camera, output: Camera, sensor_to_output: Array) -> None:
        """`output` is a pinhole. `sensor_to_output` is a 4x4 matrix."""
        self._sensor, self._output = sensor, output
        self._whole_grid: Camera | None = None  # before it is cropped
        self._rotation = np.full((3, 3), np.nan)  # that the cells were looked up for
        self.set_transform(sensor_to_output)

    def set_transform(self, sensor_to_output: Array) -> None:
        """Only a new rotation, or a much longer baseline, needs a new look-up."""
        rotation, self._translation = sensor_to_output[:3, :3], sensor_to_output[:3, 3]
        self._has_parallax = math.hypot(*self._translation) > _LEAST_MOTION
        output, translation = self._output, self._translation.tolist()
        whole_grid = _widened(output, translation) if self._has_parallax else output
        has_turned = not np.abs(rotation - self._rotation).max() <= _LEAST_MOTION
        if whole_grid == self._whole_grid and not has_turned:
            return
        grid, (source, gain) = whole_grid, _look_up(self._sensor, whole_grid, rotation)
        if self._has_parallax:
            grid, window = _cropped(grid, source < math.prod(self._sensor.size))
            source, gain = source[window], gain[window]
        self._cells = np.array(source, order="C"), np.array(gain, np.float32, order="C")
        self._whole_grid, self._grid, self._rotation = whole_grid, grid, rotation

    def trace(self, depth: Depth) -> Sightlines:
        """`depth` places each sensor pixel, in metres along the sensor's own axis."""
        if not self._has_parallax:
            return Sightlines(*self._cells, 0.0)
        cells = Sightlines(*self._cells, self._translation[2])
        crack = max(scale_between(self._sensor, self._output)) / 4
        return moved_by_parallax(cells, depth, self._grid, self._output, self._translation, crack)


def _widened(output: Camera, translation: list[float]) -> Camera:
    """`output` with margins for the cells that parallax can bring into view."""
    tx, ty, tz = translation
    margins = []
    for rays, shift, focal in zip(output.rays(), (tx, ty), (output.fx, output.fy), strict=True):
        first, last = (focal * (ray * tz - shift) / NEAREST_SURFACE for ray in rays.flat[[0, -1]])
        # Half a step is added, so that a translation near zero does not lie between two margins.
        steps = np.clip([-first, last], 0, rays.size) / _MARGIN_STEP + 0.5
        margins += [_MARGIN_STEP * math.ceil(count) for count in steps]
    left, right, top, bottom = margins
    return replace(
        output,
        width=left + output.width + right,
        height=top + output.height + bottom,
        cx=output.cx + left,
        cy=output.cy + top,
    )


def _look_up(sensor: Camera, grid: Camera, rotation: Array) -> tuple[Array, Array]:
    """Each cell's sensor pixel, and the factor from that pixel's z to the cell's."""
    x, y = grid.rays()
    gain = np.ones((1, 1))
    if not np.array_equal(rotation, np.eye(3)):
        x, y, z = (axis[0] * x + axis[1] * y + axis[2] for axis in rotation.T)
        gain = 1 / np.where(z > 1e-6, z, np.nan)
        x, y = x * gain, y * gain
    # The small term sends every exact tie the same way, whatever the rounding before it.
    column, row = (np.floor(place + 0.5 + 1e-7) for place in sensor.project(x, y))
    inside = (column >= 0) & (column < sensor.width) & (row >= 0) & (row < sensor.height)
    source = np.where(inside, row * sensor.width + column, sensor.width * sensor.height)
    return source.astype(np.int32), np.broadcast_to(gain, source.shape)


def _cropped(grid: Camera, sees: Array) -> tuple[Camera, tuple[slice, slice]]:
    """Cut the grid to the whole steps that hold all cells that see the sensor."""
    spans = []
    for is_seen in (np.asarray(sees.any(axis)) for axis in (1, 0)):
        steps = np.flatnonzero(is_seen) // _MARGIN_STEP if is_seen.any() else [0]
        spans += [
            _MARGIN_STEP * int(steps[0]),
            min(_MARGIN_STEP * int(steps[-1] + 1), len(is_seen)),
        ]
    top, bottom, left, right = spans
    grid = replace(grid, cx=grid.cx - left, cy=grid.cy - top).cropped((right - left, bottom - top))
    return grid, np.s_[top:bottom, left:right]
