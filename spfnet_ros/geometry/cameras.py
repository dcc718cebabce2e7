"""The geometry of one camera, and of a colour and depth pair."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from spfnet_ros.arrays import Array, Depth, Scale, Size, size_of
from spfnet_ros.errors import CalibrationError
from spfnet_ros.geometry.lenses import Lens
from spfnet_ros.geometry.transforms import between_cameras

_MOST_PIXELS = 2**28  # binning or an ROI may take a small image from a huge sensor


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels. As in OpenCV and ROS, (0, 0) is the centre of the first pixel."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: Sequence[float] = ()
    distortion_model: str = "plumb_bob"
    lens: Lens = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        is_whole = all(side >= 1 and side % 1 == 0 for side in self.size)
        if not is_whole or self.width * self.height > _MOST_PIXELS:
            raise CalibrationError(
                f"the camera's size is {self.width}x{self.height}. Each side must be a whole "
                f"number of pixels, with at most {_MOST_PIXELS:,} in all"
            )
        object.__setattr__(self, "width", int(self.width))
        object.__setattr__(self, "height", int(self.height))
        if not np.isfinite(self.matrix).all() or min(self.fx, self.fy) <= 0:
            raise CalibrationError(
                f"the camera is not calibrated: fx={self.fx:g}, fy={self.fy:g}, "
                f"cx={self.cx:g}, cy={self.cy:g}"
            )
        object.__setattr__(self, "distortion", tuple(map(float, self.distortion)))
        object.__setattr__(self, "lens", Lens.parse(self.distortion_model, self.distortion))

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def matrix(self) -> Array:
        """The 3x3 matrix K."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], dtype=float)

    def pinhole(self) -> "Camera":
        return replace(self, distortion=(), distortion_model="plumb_bob")

    def resized(self, size: Size) -> "Camera":
        """The same view at another size: image borders stay in place, pixel centres move."""
        along_x, along_y = size[0] / self.width, size[1] / self.height
        return replace(
            self,
            width=size[0],
            height=size[1],
            fx=self.fx * along_x,
            fy=self.fy * along_y,
            cx=(self.cx + 0.5) * along_x - 0.5,
            cy=(self.cy + 0.5) * along_y - 0.5,
        )

    def cropped(self, size: Size) -> "Camera":
        """The top left part of the view."""
        return replace(self, width=size[0], height=size[1])

    def rays(self) -> tuple[Array, Array]:
        """x/z as a 1xW row and y/z as an Hx1 column, for the pixels of a pinhole."""
        columns, rows = np.arange(self.width)[None], np.arange(self.height)[:, None]
        return (columns - self.cx) / self.fx, (rows - self.cy) / self.fy

    def project(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The column and row where the rays (x, y, 1) land through the lens."""
        x, y = self.lens.distort(x, y)
        return self.fx * x + self.cx, self.fy * y + self.cy

    def along_axis(self, distance: Depth) -> Depth:
        """Depth along the optical axis, from an image of the distance along each pixel's ray."""
        self.check_fit("depth", size_of(distance))
        return np.asarray(distance * _cosines(self))

    def check_fit(self, stream: str, size: Size) -> None:
        if size != self.size:
            raise CalibrationError(
                f"the {stream} image is {size[0]}x{size[1]}, but its CameraInfo describes "
                f"{self.width}x{self.height}. Give the CameraInfo of the mode in use, or "
                f"calibrate in that mode if the lens is a setting. Depth that "
                "the driver aligned to colour takes the colour camera's"
            )


def scale_between(sensor: Camera, output: Camera) -> Scale:
    return output.fx / sensor.fx, output.fy / sensor.fy


@lru_cache(maxsize=2)
def pixel_rays(camera: Camera) -> Array:
    """2xHxW: x/z and y/z of each pixel, through the lens. NaN where a pixel has no ray."""
    return np.array(np.broadcast_arrays(*camera.lens.undistort(*camera.rays())), np.float32)


@lru_cache(maxsize=2)
def _cosines(camera: Camera) -> Array:
    x, y = pixel_rays(camera)
    return np.asarray((1 + x * x + y * y) ** -0.5, np.float32)


@dataclass(frozen=True, eq=False)
class Calibration:
    """`depth_to_color` takes a point from the depth optical frame into the colour one.

    Give it as a 4x4 matrix or as x y z qx qy qz qw, in metres. It is stored as the matrix.
    """

    color: Camera
    depth: Camera
    depth_to_color: ArrayLike

    def __post_init__(self) -> None:
        object.__setattr__(self, "depth_to_color", between_cameras(self.depth_to_color))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Calibration)
            and (self.color, self.depth) == (other.color, other.depth)
            and np.array_equal(self.depth_to_color, other.depth_to_color)
        )

    def __hash__(self) -> int:
        return hash((self.color, self.depth))
