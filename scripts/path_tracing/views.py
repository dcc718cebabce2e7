"""Photographs of a furnished room, path-traced by Mitsuba, with the exact depth of each pixel."""

from collections.abc import Iterator
from typing import Any

import cv2
import mitsuba
import numpy as np
import pyoidn
from catalogue import Part
from furnishing import Room
from numpy.random import Generator

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.randomness import log_uniform

mitsuba.set_variant("scalar_rgb")

_FOCAL_LENGTHS = 300, 1100  # pixels: from a wide lens at 640x480 to a phone's at 1280x960
_PREVIEW, _TOO_CLOSE = 32, 0.3  # pixels; metres
_DEPTH_STEP, _LEAST_EDGES = 0.06, 0.06  # in log depth; share of a preview's pixels
_PATHS, _BOUNCES = 4, 3  # for each pixel; of each path
_LAMPS, _GAMMA = 3, 2.2


def views_of(room: Room, side: int, tries: int, random: Generator) -> Iterator[Scene]:
    """Square views. Of the `tries`, those that show few edges are left out."""
    scene = mitsuba.load_dict(_lit(room, random), parallel=False, optimize=False)
    for _ in range(tries):
        eye = random.uniform((0.2, 0.12, 0.2), (room.size[0] - 0.2, 1.8, room.size[2] - 0.2))
        target = room.things[random.integers(len(room.things))] + random.normal(0, 0.25, 3)
        up = np.array([0, 1, 0]) + random.normal(0, 0.06, 3)
        pose = mitsuba.ScalarTransform4f().look_at(eye, target, up)
        half_width = side / 2 / log_uniform(random, *_FOCAL_LENGTHS)  # at a depth of 1
        preview = _depth(room, pose, half_width, _PREVIEW)
        if preview.min() > _TOO_CLOSE and preview.max() < np.inf:
            edges = np.abs(np.diff(np.log(preview), 2)) > _DEPTH_STEP
            if edges.mean() > _LEAST_EDGES:
                light = _light(scene, pose, half_width, side)
                yield Scene(_developed(light, random), _depth(room, pose, half_width, side))


def _depth(room: Room, pose: Any, half_width: float, side: int) -> Depth:
    """Mitsuba's camera has X to the left and Y up. A ray's Z is 1, so its length is depth."""
    slopes = half_width * (1 - (2 * np.arange(side) + 1) / side)
    matrix = np.array(pose.matrix)
    directions = np.dstack([*np.meshgrid(slopes, slopes), np.ones((side, side))]) @ matrix[:3, :3].T
    rays = np.dstack([np.broadcast_to(matrix[:3, 3], directions.shape), directions])
    return room.rays.cast_rays(rays.astype(np.float32))["t_hit"].numpy()


def _light(scene: Any, pose: Any, half_width: float, side: int) -> Array:
    film = {"type": "hdrfilm", "width": side, "height": side, "filter": {"type": "box"}}
    camera = {
        "type": "perspective",
        "to_world": pose,
        "fov": float(np.degrees(2 * np.arctan(half_width))),
        "film": film,
        "sampler": {"type": "multijitter", "sample_count": _PATHS},
    }
    return np.array(mitsuba.render(scene, sensor=mitsuba.load_dict(camera)))


def _developed(light: Array, random: Generator) -> Color:
    """Exposed, gamma-encoded and sharpened, as by a camera."""
    light = light * np.float32(log_uniform(random, 0.15, 0.5) / (np.quantile(light, 0.7) + 1e-6))
    image = pyoidn.denoise(light, hdr=True, quality="fast").clip(0, 1) ** (1 / _GAMMA)
    image += random.uniform(0, 0.8) * (image - cv2.GaussianBlur(image, (0, 0), 1.2))
    return (255 * image.clip(0, 1)).round().astype(np.uint8)


def _lit(room: Room, random: Generator) -> dict[str, Any]:
    scene = {"type": "scene", "integrator": {"type": "path", "max_depth": _BOUNCES + 1}}
    scene |= {f"part{number}": _mesh(part, random) for number, part in enumerate(room.parts)}
    # A lamp close to a surface makes more noise than the denoiser can remove.
    places = room.size * random.uniform((0, 0.5, 0), 1, (_LAMPS, 8, 3))
    clearances = room.rays.compute_distance(places.astype(np.float32)).numpy()
    for number, place in enumerate(places[range(_LAMPS), clearances.argmax(1)]):
        tint = {"type": "rgb", "value": np.exp(random.normal(0, 0.12, 3)).tolist()}
        scene[f"lamp{number}"] = {"type": "point", "position": place.tolist(), "intensity": tint}
    return scene


def _mesh(part: Part, random: Generator) -> Any:
    paint = (part.paint / np.float32(255)) ** np.float32(_GAMMA)
    albedo = (
        {"type": "rgb", "value": paint.tolist()}
        if paint.ndim == 1
        else {"type": "bitmap", "bitmap": mitsuba.Bitmap(np.ascontiguousarray(paint)), "raw": True}
    )
    surface = {"type": "diffuse", "reflectance": albedo}
    if random.random() < 0.35:
        roughness = log_uniform(random, 0.1, 0.5)
        surface = {"type": "principled", "base_color": albedo, "roughness": roughness}
    properties = mitsuba.Properties()
    properties["bsdf"] = mitsuba.load_dict({"type": "twosided", "bsdf": surface}, parallel=False)
    counts = len(part.vertices), len(part.faces)
    mesh = mitsuba.Mesh("part", *counts, props=properties, has_vertex_texcoords=True)
    buffers = mitsuba.traverse(mesh)
    buffers["vertex_positions"] = part.vertices.astype(np.float32).ravel()
    buffers["vertex_texcoords"] = part.uv.astype(np.float32).ravel()
    buffers["faces"] = part.faces.astype(np.uint32).ravel()
    buffers.update()
    return mesh
