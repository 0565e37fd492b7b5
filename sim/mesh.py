"""Triangle meshes, and the model of an actor that can be painted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .geometry import Pose

CLUSTER_FACES = 32
"""How many consecutive faces share a bounding sphere, by which the rasteriser skips them together."""


class Finish(NamedTuple):
    """What a surface looks like."""

    red: float  # Albedo, in linear light.
    green: float
    blue: float
    gloss: float = 0.0  # 0 is matt, 1 is clear coat, more is glass or chrome.
    grain: float = 0.0  # Contrast of the mottling that asphalt, stone and leaves have.
    glow: float = 0.0  # Light given off after dusk, in multiples of the albedo.


CAR_PAINT = Finish(0.3, 0.3, 0.3, gloss=1.0)
GLASS = Finish(0.012, 0.017, 0.02, gloss=2.6)


@dataclass(frozen=True, eq=False)
class Mesh:
    """Unindexed triangles, in float32. Seen from outside, corners run anticlockwise."""

    corners_m: np.ndarray  # (faces, 3, 3)
    normals: np.ndarray  # (faces, 3, 3), one for each corner
    finish: np.ndarray  # (faces, 6), the fields of Finish

    def __post_init__(self) -> None:
        # One memory layout, so that each kernel is compiled once.
        for name in ("corners_m", "normals", "finish"):
            object.__setattr__(self, name, np.require(getattr(self, name), np.float32, ["C", "W"]))

    @classmethod
    def flat(cls, corners_m: np.ndarray, finish: Finish | np.ndarray) -> Mesh:
        """A mesh whose faces are shaded flat."""
        normals = unit(area_vectors(corners_m))[:, None].repeat(3, axis=1)
        return cls(corners_m, normals, np.broadcast_to(finish, (len(corners_m), len(Finish._fields))))

    @classmethod
    def join(cls, meshes: Sequence[Mesh]) -> Mesh:
        return cls(
            np.concatenate([mesh.corners_m for mesh in meshes]),
            np.concatenate([mesh.normals for mesh in meshes]),
            np.concatenate([mesh.finish for mesh in meshes]),
        )

    def __len__(self) -> int:
        return len(self.corners_m)

    def placed(self, pose: Pose) -> Mesh:
        """This mesh, moved from its own frame to the world's."""
        turn = pose.rotation.T.astype(np.float32)
        corners_m = self.corners_m.reshape(-1, 3) @ turn + pose.position_m.astype(np.float32)
        normals = self.normals.reshape(-1, 3) @ turn
        return Mesh(corners_m.reshape(-1, 3, 3), normals.reshape(-1, 3, 3), self.finish)

    @cached_property
    def cluster_spheres_m(self) -> np.ndarray:
        """Centre and radius (clusters, 4) of a sphere around each run of ``CLUSTER_FACES`` faces."""
        coordinates = np.ascontiguousarray(self.corners_m.reshape(-1, 3).T)
        starts = np.arange(0, coordinates.shape[1], 3 * CLUSTER_FACES)
        low = np.minimum.reduceat(coordinates, starts, axis=1).T
        high = np.maximum.reduceat(coordinates, starts, axis=1).T
        spheres = np.column_stack([(low + high) / 2, np.linalg.norm(high - low, axis=1) / 2])
        return np.ascontiguousarray(spheres)

    @cached_property
    def bounds_m(self) -> np.ndarray:
        """The lowest and the highest corner (2, 3) of the bounding box."""
        coordinates = np.ascontiguousarray(self.corners_m.reshape(-1, 3).T)
        return np.stack([coordinates.min(axis=1), coordinates.max(axis=1)])

    @cached_property
    def size_m(self) -> np.ndarray:
        """Length, width and height of the bounding box."""
        return np.ptp(self.bounds_m, axis=0).astype(float)


class FileFaces(NamedTuple):
    """How a model's faces come from the triangles of its file, some of which are cut into pieces."""

    triangle: np.ndarray  # (faces,), ascending, in the file's order
    weights: np.ndarray  # (faces, 3, 3), barycentric, of each corner in that triangle
    is_unwrapped: bool  # Whether the model's UVs are new, and not the file's.


@dataclass(frozen=True, eq=False)
class ActorModel:
    """A mesh with a texture layout. Its nose points along +x, and it stands centred on the origin."""

    mesh: Mesh
    uv: np.ndarray  # (faces, 3, 2) float32; (0, 0) is the texture's top-left corner
    paintable: np.ndarray  # (faces,) bool: takes the texture
    bodywork: np.ndarray  # (faces,) bool: takes the plain colour of a clean vehicle
    layout_id: str  # Names the texture layout, so that a texture is not worn by another mesh.
    category: str = "car"
    former_layout_ids: tuple[str, ...] = ()  # Other names of this very layout, in stored textures.
    file_faces: FileFaces | None = None  # None for a built-in model.
    # If set, it wears cloth, on which any picture repeats at this distance; uv then counts repeats.
    tile_m: float | None = None
    # Outlines (n, 4, 2) of what it has on the ground, which is dark beneath. By default, its whole footprint.
    contacts_m: np.ndarray | None = None

    @property
    def pattern_m(self) -> np.ndarray:
        """Where each corner (faces, 3, 2) lies on a pattern that repeats over the actor."""
        return self.triplanar_m if self.tile_m is None else self.uv * np.float32(self.tile_m)

    @property
    def triplanar_m(self) -> np.ndarray:
        """Where each corner (faces, 3, 2) lies on a pattern that is projected from the nearest axis.

        The pattern is upright on the sides and the ends.
        """
        axis = np.abs(self.mesh.normals.sum(axis=1)).argmax(axis=1)
        across_and_up = np.array([[1, 2], [0, 2], [1, 0]])[axis]
        return np.take_along_axis(self.mesh.corners_m, across_and_up[:, None], axis=2) * np.array(
            [1, -1], np.float32
        )

    def coloured(self, albedo: Sequence[float]) -> ActorModel:
        """This model with its bodywork in a plain colour, given in linear light."""
        finish = self.mesh.finish.copy()
        finish[self.bodywork, :3] = albedo
        return replace(self, mesh=replace(self.mesh, finish=finish))


def area_vectors(corners_m: np.ndarray) -> np.ndarray:
    """Each triangle's outward normal, as long as the triangle is large."""
    return np.cross(corners_m[:, 1] - corners_m[:, 0], corners_m[:, 2] - corners_m[:, 0]) / 2


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors (..., 3) scaled to length 1; zero vectors stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)


def triangles_of_quads(quads: np.ndarray) -> np.ndarray:
    """Split quadrilaterals (n, 4, k) into triangles (2n, 3, k) of the same winding."""
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, quads.shape[-1])


def triangles_of_grid(grid: np.ndarray) -> np.ndarray:
    """Triangulate points (rows, columns, k). Faces look along row direction x column direction."""
    quads = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=2)
    return triangles_of_quads(quads.reshape(-1, 4, grid.shape[-1]))
