"""Three-vectors for Numba kernels, as tuples, which stay in registers."""

import math
from typing import Any

import numpy as np
from numba import njit

Vector = tuple[float, float, float]

_KERNEL_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": False}

kernel = njit(cache=True, nogil=True, **_KERNEL_OPTIONS)
"""Compiles a function that allocates nothing, so that reference counting, which is slow, can be off."""

inlined = njit(fastmath=True, error_model="numpy", forceinline=True)
"""Compiles a helper into the kernels that call it."""


@inlined
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def mix(a: Vector, b: Vector, share_of_b: float) -> Vector:
    return add(a, scale(subtract(b, a), share_of_b))


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def normalised(a: Vector) -> Vector:
    return scale(a, 1 / math.sqrt(dot(a, a) + 1e-20))


@inlined
def saturate(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@inlined
def widened(value: float) -> float:
    """A float32 as a float64. In Numba, ``float`` alone would leave it as it is."""
    return float(np.float64(value))


@inlined
def corner(per_corner: np.ndarray, face: int, index: int) -> Vector:
    """One vector of an array (faces, 3, 3)."""
    x, y, z = per_corner[face, index, 0], per_corner[face, index, 1], per_corner[face, index, 2]
    return widened(x), widened(y), widened(z)


@inlined
def pixel_ray(ray_from_pixel: np.ndarray, column: float, row: float) -> Vector:
    return (
        ray_from_pixel[0, 0] * column + ray_from_pixel[0, 1] * row + ray_from_pixel[0, 2],
        ray_from_pixel[1, 0] * column + ray_from_pixel[1, 1] * row + ray_from_pixel[1, 2],
        ray_from_pixel[2, 0] * column + ray_from_pixel[2, 1] * row + ray_from_pixel[2, 2],
    )


@inlined
def barycentrics(corners_m: np.ndarray, face: int, eye_m: Vector, ray: Vector) -> Vector:
    """Weights of a face's corners where a ray meets its plane.

    Solving in space, not on the screen, makes them perspective-correct and blind to clipping.
    """
    a = subtract(corner(corners_m, face, 0), eye_m)
    b = subtract(corner(corners_m, face, 1), eye_m)
    c = subtract(corner(corners_m, face, 2), eye_m)
    volumes = dot(ray, cross(b, c)), dot(ray, cross(c, a)), dot(ray, cross(a, b))
    total = volumes[0] + volumes[1] + volumes[2]
    return scale(volumes, 1 / total) if abs(total) > 1e-18 else (1 / 3, 1 / 3, 1 / 3)
