"""Kernels that turn a person's points into a posed mesh."""

import numpy as np

from ..render.vectors import Vector, cross, inlined, kernel, normalised, subtract


@kernel
def skin_points(
    rest_m: np.ndarray, bones: np.ndarray, weights: np.ndarray, transforms: np.ndarray, posed_m: np.ndarray
) -> None:
    """Move each point by the weighted mean of its bones' transforms (bones, 3, 4)."""
    for point in range(len(rest_m)):
        x, y, z = _row(rest_m, point)
        posed_m[point] = 0
        for slot in range(bones.shape[1]):
            bone, weight = bones[point, slot], weights[point, slot]
            if weight == 0:
                break
            for axis in range(3):
                turned = transforms[bone, axis, 0] * x + transforms[bone, axis, 1] * y
                turned += transforms[bone, axis, 2] * z
                posed_m[point, axis] += weight * (turned + transforms[bone, axis, 3])


@kernel
def point_normals(points_m: np.ndarray, faces: np.ndarray, normals: np.ndarray) -> None:
    """The mean of the normals of the faces around each point, by area."""
    normals[:] = 0
    for face in range(len(faces)):
        first = _row(points_m, faces[face, 0])
        normal = cross(
            subtract(_row(points_m, faces[face, 1]), first), subtract(_row(points_m, faces[face, 2]), first)
        )
        for corner in range(3):
            for axis in range(3):
                normals[faces[face, corner], axis] += normal[axis]
    for point in range(len(normals)):
        normals[point, 0], normals[point, 1], normals[point, 2] = normalised(_row(normals, point))


@inlined
def _row(vectors: np.ndarray, index: int) -> Vector:
    return vectors[index, 0], vectors[index, 1], vectors[index, 2]
