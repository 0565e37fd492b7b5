"""The parts that a person is made of, and the geometry that their makers share."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import ConvexHull

from ..mesh import triangles_of_grid
from .skeleton import LEFT_SIDE, RIGHT_SIDE, Bone


class Dye(IntEnum):
    """The colours that each person chooses."""

    SHIRT, TROUSERS, SKIN, LIPS, HAIR, BROWS, SHOES, SOLES, EYE_WHITE, IRIS, SHADOW = range(11)


class Part(NamedTuple):
    points_m: np.ndarray  # (points, 3), in the fitting posture
    faces: np.ndarray  # (faces, 3)
    weights: np.ndarray  # (points, bones)
    dyes: np.ndarray  # (faces, dyes), the share of each in a face's colour

    @classmethod
    def of(
        cls, points_m: np.ndarray, faces: np.ndarray, weights: np.ndarray | Bone, dyes: np.ndarray | Dye
    ) -> "Part":
        """From points of any layout, which may all follow one bone, and faces that may all have one dye."""
        points_m = points_m.reshape(-1, 3)
        if isinstance(weights, Bone):
            weights = np.eye(len(Bone))[np.full(len(points_m), weights)]
        if np.ndim(dyes) < 2:
            dyes = np.eye(len(Dye))[np.broadcast_to(dyes, len(faces))]
        return cls(points_m, faces, weights.reshape(-1, len(Bone)), np.asarray(dyes))

    @classmethod
    def join(cls, parts: Sequence["Part"]) -> "Part":
        starts = np.cumsum([0] + [len(part.points_m) for part in parts])
        shifted = [part._replace(faces=part.faces + at) for part, at in zip(parts, starts, strict=False)]
        return cls(*map(np.concatenate, zip(*shifted, strict=True)))

    def mirrored(self) -> "Part":
        """The right-hand twin of a part on the left."""
        twins = [*range(Bone.HEAD + 1), *RIGHT_SIDE.bones, *LEFT_SIDE.bones]
        return Part(self.points_m * [1, -1, 1], self.faces[:, ::-1], self.weights[:, twins], self.dyes)


def numbered(rings_m: np.ndarray) -> np.ndarray:
    """The index (rows, columns) of each of a grid's points (rows, columns, 3)."""
    return np.arange(rings_m[..., 0].size).reshape(rings_m.shape[:2])


def grid_faces(index: np.ndarray) -> np.ndarray:
    """Triangles between numbered points (rows, columns). From outside, rows go down and columns right."""
    return triangles_of_grid(index[..., None])[..., 0]


def tube_faces(index: np.ndarray) -> np.ndarray:
    return grid_faces(np.column_stack([index, index[:, 0]]))


def circle(count: int) -> np.ndarray:
    """Level directions (count, 3), from straight ahead round by the left."""
    angles_rad = np.arange(count) * 2 * np.pi / count
    return np.column_stack([np.cos(angles_rad), np.sin(angles_rad), np.zeros(count)])


class Hull:
    """The surface that cloth takes when it is pulled tight around points, in two or three dimensions."""

    def __init__(self, points_m: np.ndarray) -> None:
        self._planes = ConvexHull(points_m).equations

    def reach_m(self, origins_m: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """How far (..., 1) the surface is from points inside it, along unit directions."""
        normals, size = self._planes[:, :-1], self._planes.shape[1] - 1
        depths_m = -(origins_m[..., :size] @ normals.T + self._planes[:, -1])
        return (depths_m / (directions[..., :size] @ normals.T).clip(1e-9)).min(axis=-1, keepdims=True)


def ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """A smooth step from 0 at ``start`` to 1 at ``end``."""
    share = np.clip((values - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)


def bump(values: np.ndarray, centre: float, width: float) -> np.ndarray:
    return np.exp(-(((values - centre) / width) ** 2))


def chain_weights(bones: Sequence[Bone], handovers: Sequence[np.ndarray]) -> np.ndarray:
    """Weights (..., bones), given how far each next bone of a chain has taken over from those before."""
    weights = np.eye(len(Bone))[bones[0]]
    for bone, share in zip(bones[1:], handovers, strict=True):
        weights = weights + share[..., None] * (np.eye(len(Bone))[bone] - weights)
    return weights


def neighbour_means(faces: np.ndarray, count: int) -> sparse.csr_matrix:
    """The matrix that replaces a value at each point by the mean over the faces around it."""
    rows, columns = faces.repeat(3, axis=1).ravel(), np.tile(faces, 3).ravel()
    shares = 1 / np.bincount(rows)[rows]
    return sparse.csr_matrix((shares, (rows, columns)), (count, count))
