"""Scenes with exact answers. Rays come from OpenCV, so they check our lens code independently."""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from spfnet_ros import Calibration, Camera

# A real Femto Bolt: https://github.com/orbbec/OrbbecSDK/issues/151
FEMTO_D = (16.1704, 8.44953, 0, 0, 0.324469, 16.4805, 13.9441, 1.99604)
FEMTO_DEPTH = Camera(640, 576, 504.507, 504.528, 326.349, 343.595, FEMTO_D, "rational_polynomial")
FEMTO_COLOR = Camera(
    640, 480, 498.295, 497.981, 315.49, 248.908, (0.076085, -0.107371, 0, 0, 0.0443615)
)


def pinhole(width, height, focal=None):
    focal = focal or 0.8 * width
    return Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


def transform(translation=(0, 0, 0), degrees=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    matrix[:3, 3] = translation
    return matrix


OPTICAL = transform(degrees=(-90, 0, -90))  # from an optical frame into a body frame
FEMTO = Calibration(
    FEMTO_COLOR, FEMTO_DEPTH, transform((-0.03253, -0.00103, 0.00191), (-6.4, 0, 0))
)


@dataclass
class Panel:
    """The plane z = distance + slope . (x, y) within the bounds, in the colour frame."""

    distance: float
    slope: tuple = (0, 0)
    x: tuple = (-np.inf, np.inf)
    y: tuple = (-np.inf, np.inf)
    paint: tuple = (120, 130, 140)


def rays(camera):
    """HxWx3, with z = 1."""
    return _rays(camera).copy()


@lru_cache(maxsize=16)
def _rays(camera):
    pixels = np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)))
    pixels = pixels.reshape(-1, 1, 2).astype(float)
    lens = np.array(camera.distortion or [0.0] * 4)
    if camera.distortion_model.startswith("inverse_"):
        ideal = _through_ifm_lens(camera, pixels, lens)
    elif camera.distortion_model == "equidistant":
        ideal = cv2.fisheye.undistortPoints(pixels, camera.matrix, lens)
    else:
        # OpenCV 5 folded undistortPointsIter into undistortPoints.
        undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
        criteria = (cv2.TERM_CRITERIA_COUNT, 40 if lens.any() else 1, 0)
        ideal = undistort(pixels, camera.matrix, lens, R=None, P=None, criteria=criteria)
    ideal = ideal.reshape(camera.height, camera.width, 2)
    return np.dstack([ideal, np.ones(ideal.shape[:2])])


def _through_ifm_lens(camera, pixels, lens):
    """ifm's models put OpenCV's polynomials on the way from a pixel to its ray."""
    recorded = (pixels[:, 0] - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    if camera.distortion_model == "inverse_plumb_bob":
        points, zero = np.column_stack([recorded, np.ones(len(recorded))]), np.zeros(3)
        return cv2.projectPoints(points, zero, zero, np.eye(3), lens)[0]
    radius = np.linalg.norm(recorded, axis=1, keepdims=True) + 1e-12
    return recorded / radius * np.tan(radius * np.polyval([*lens[::-1], 1], radius**2))


def render(panels, camera, camera_to_color=None):
    """Colour and z-depth as `camera` sees them."""
    pose = np.eye(4) if camera_to_color is None else camera_to_color
    directions, origin = rays(camera) @ pose[:3, :3].T, pose[:3, 3]
    depth = np.full(directions.shape[:2], np.inf)
    color = np.zeros((*depth.shape, 3), np.uint8)
    for panel in panels:
        normal = np.array([-panel.slope[0], -panel.slope[1], 1])
        with np.errstate(divide="ignore", invalid="ignore"):
            z = (panel.distance - origin @ normal) / (directions @ normal)
            x, y, _ = np.moveaxis(origin + z[..., None] * directions, -1, 0)
        hit = (z > 0) & (z < depth)
        hit &= (x > panel.x[0]) & (x < panel.x[1]) & (y > panel.y[0]) & (y < panel.y[1])
        depth[hit], color[hit] = z[hit], panel.paint
    return color, np.where(np.isfinite(depth), depth, np.nan).astype(np.float32)


def capture(panels, calibration):
    """The raw colour and depth images of a rig."""
    color, _ = render(panels, calibration.color)
    _, depth = render(panels, calibration.depth, calibration.depth_to_color)
    return color, depth


def with_depth_lens(calibration, distortion, model):
    depth = replace(calibration.depth, distortion=distortion, distortion_model=model)
    return replace(calibration, depth=depth)


def distance_to_plane(depth, camera, panel):
    """Of each known pixel, in metres, using nothing but the output's own camera."""
    points = (rays(camera) * depth[..., None])[np.isfinite(depth)]
    normal = np.array([-panel.slope[0], -panel.slope[1], 1])
    return np.abs(points @ normal - panel.distance) / np.linalg.norm(normal)


def flat_color(width, height, level=128):
    return np.full((height, width, 3), level, np.uint8)


def blotchy_color(width, height, seed=0):
    """Strong edges that have nothing to do with depth."""
    cells = np.random.default_rng(seed).integers(0, 256, (height // 11, width // 11, 3), np.uint8)
    return cv2.resize(cells, (width, height), interpolation=cv2.INTER_NEAREST)


def enlarged(image, width, height):
    return cv2.resize(
        image.astype(np.float32), (width, height), interpolation=cv2.INTER_NEAREST_EXACT
    )


def shrunk(mask, pixels):
    return cv2.erode(mask.astype(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


def measured(depth, seed=0):
    noise = np.random.default_rng(seed).standard_normal(depth.shape)
    return (depth * (1 + 0.005 * noise)).astype(np.float32)


def in_footprints(mask, sensor_shape):
    """For each sensor pixel, whether any output pixel that it covers is set."""
    return cv2.resize(mask.astype(np.float32), sensor_shape[::-1], interpolation=cv2.INTER_AREA) > 0
