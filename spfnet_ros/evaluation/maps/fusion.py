"""Open3D's TSDF fusion, and the questions that we ask of its meshes."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.errors import SpfnetError
from spfnet_ros.evaluation.bags.agreement import Sight
from spfnet_ros.formats.output_files import write_whole
from spfnet_ros.formats.ply import mesh_as_ply
from spfnet_ros.geometry.cameras import Camera

try:
    import open3d
except ImportError as error:
    raise SpfnetError(
        f"maps need Open3D: {error}. Install this package's [mapping] extra, and on a machine "
        "with no desktop also libegl1, libgl1 and libusb-1.0-0"
    ) from error

_TRUNCATION = 4.0  # voxels
_BLOCK = 8  # voxels along a block's edge
_ALLOCATION_STRIDE = 4  # Open3D looks at every fourth pixel for blocks, and fails if it finds none


class Mesh:
    def __init__(self, vertices: Array, triangles: Array) -> None:
        self._vertices, self._triangles = vertices, triangles
        corners = vertices[triangles]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        self.centres: Array = corners.mean(axis=1)
        self.areas: Array = np.linalg.norm(normals, axis=1) / 2  # square metres

    def distances_from(self, points: Array) -> Array:
        if not len(self.areas):
            return np.full(len(points), np.inf)
        return self._scene.compute_distance(open3d.core.Tensor(points)).numpy()

    def seen_from(self, camera: Camera, camera_to_world: Array) -> tuple[Array, Array]:
        """For each pixel, the triangle that it sees or -1, and its normal in the camera's frame."""
        hits = self._cast(camera, camera_to_world)
        triangles = hits["primitive_ids"].numpy().view(np.int32)
        return triangles, hits["primitive_normals"].numpy() @ camera_to_world[:3, :3]

    def depth_from(self, camera: Camera, camera_to_world: Array) -> Array:
        """Metres along the optical axis, and +inf where the camera sees no triangle."""
        return np.asarray(self._cast(camera, camera_to_world)["t_hit"].numpy())

    def _cast(self, camera: Camera, camera_to_world: Array) -> Any:
        rays = self._scene.create_rays_pinhole(*_as_tensors(camera, camera_to_world), *camera.size)
        return self._scene.cast_rays(rays)

    def write(self, path: Path) -> None:
        write_whole(path, mesh_as_ply(self._vertices, self._triangles))

    @cached_property
    def _scene(self) -> Any:
        scene = open3d.t.geometry.RaycastingScene()
        if len(self.areas):
            arrays = self._vertices, self._triangles.astype(np.uint32)
            scene.add_triangles(*map(open3d.core.Tensor, arrays))
        return scene


class Volume:
    def __init__(self, voxel: float, reach: float) -> None:
        """In metres. Readings beyond `reach` are left out."""
        self._reach = float(reach)  # Open3D takes no integer
        types = (open3d.core.float32,) * 2
        self._grid = open3d.t.geometry.VoxelBlockGrid(
            ("tsdf", "weight"), types, (1, 1), voxel, _BLOCK, block_count=1000
        )

    def add(self, sight: Sight) -> None:
        height, width = (extent - extent % _ALLOCATION_STRIDE for extent in sight.depth.shape)
        looked_at = sight.depth[:height:_ALLOCATION_STRIDE, :width:_ALLOCATION_STRIDE]
        if not (looked_at < self._reach).any():
            return
        image = open3d.t.geometry.Image(np.nan_to_num(sight.depth).astype(np.float32, order="C"))
        camera = _as_tensors(sight.camera, sight.camera_to_world)
        view = image, *camera, 1.0, self._reach, _TRUNCATION
        self._grid.integrate(self._grid.compute_unique_block_coordinates(*view), *view)

    def mesh(self, least_sightings: int = 1) -> Mesh:
        """By default one sighting makes a surface, as it makes an obstacle."""
        if not self._grid.hashmap().size():
            return Mesh(np.empty((0, 3), np.float32), np.empty((0, 3), np.int32))
        mesh = self._grid.extract_triangle_mesh(least_sightings - 0.5)
        return Mesh(mesh.vertex.positions.numpy(), mesh.triangle.indices.numpy())


def _as_tensors(camera: Camera, camera_to_world: Array) -> tuple[Any, Any]:
    matrix = camera.matrix
    matrix[:2, 2] += 0.5  # Open3D truncates to a pixel, so its (0, 0) is the first one's corner
    return open3d.core.Tensor(matrix), open3d.core.Tensor(np.linalg.inv(camera_to_world))
