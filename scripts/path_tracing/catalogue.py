"""Sweet Home 3D's furniture libraries, as meshes in metres. Y is up, as in those files."""

import re
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np
import trimesh

from spfnet_ros.arrays import Array

_LONGEST_SIDE = 2.6  # metres: the libraries also hold cars, trees and staircases
_MOST_REPEATS = 1000  # of a texture: a few models ask for more than float32 can place
_LARGEST_FILE = 2_500_000  # bytes: a larger model takes longer to read than a view to render


class Part(NamedTuple):
    vertices: Array  # Nx3
    faces: Array  # Mx3
    uv: Array  # Nx2
    paint: Array  # sRGB bytes: three of them, or an HxWx3 texture


class Model(NamedTuple):
    library: Path
    file: str
    size: tuple[float, ...]  # width, height and depth
    elevation: float  # above the floor, for lamps and for things on walls
    rotation: tuple[float, ...]  # the 3x3 matrix that stands it upright


def list_models(folder: Path) -> list[Model]:
    """`folder` has the libraries' `.sh3f` files."""
    models = []
    for library in sorted(folder.glob("*.sh3f")):
        with ZipFile(library) as archive:
            text = archive.read("PluginFurnitureCatalog.properties").decode("latin-1")
            file_sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        entries: dict[str, dict[str, str]] = {}
        for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*?)\s*$", text, re.MULTILINE):
            entries.setdefault(number, {})[key] = value
        for entry in entries.values():
            file = entry["model"].lstrip("/")
            size = tuple(float(entry[side]) / 100 for side in ("width", "height", "depth"))
            rotation = tuple(map(float, entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split()))
            is_furniture = max(size) < _LONGEST_SIDE and entry.get("doorOrWindow") != "true"
            if is_furniture and file_sizes[file] < _LARGEST_FILE:
                elevation = float(entry.get("elevation", 0)) / 100
                models.append(Model(library, file, size, elevation, rotation))
    return models


@cache
def parts_of(model: Model) -> list[Part]:
    """It stands on the origin. Glass is left out, because a ToF sensor sees through it."""
    home = PurePosixPath(model.file).parent
    with ZipFile(model.library) as archive:
        paths = (PurePosixPath(name) for name in archive.namelist())
        beside = {path.name: archive.read(str(path)) for path in paths if path.parent == home}
        scene = trimesh.load_scene(archive.open(model.file), "obj", resolver=beside, process=False)
    scene.apply_transform(
        np.block([[np.reshape(model.rotation, (3, 3)), np.zeros((3, 1))], [0, 0, 0, 1]])
    )
    meshes = [mesh for mesh in scene.dump() if isinstance(mesh, trimesh.Trimesh)]
    low, high = scene.bounds
    foot = (low + high) / 2
    foot[1] = low[1]
    stretch = model.size / np.maximum(high - low, 1e-6)
    parts = []
    for mesh in meshes:
        material = getattr(mesh.visual, "material", trimesh.visual.material.SimpleMaterial())
        if float(np.ravel(material.kwargs.get("d", 1))[0]) < 0.7:
            continue
        uv, paint = np.zeros((len(mesh.vertices), 2)), material.diffuse[:3]
        if material.image is not None and mesh.visual.uv is not None:
            uv = mesh.visual.uv.clip(-_MOST_REPEATS, _MOST_REPEATS) * (1, -1)
            paint = np.asarray(material.image.convert("RGB"))
        parts.append(Part((mesh.vertices - foot) * stretch, np.asarray(mesh.faces), uv, paint))
    return parts
