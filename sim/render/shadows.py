"""Shadows from the sun, and the soft darkness on the ground beneath actors."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from ..frame import Actor
from ..geometry import footprint_m
from ..mesh import Mesh, unit
from .rasterise import rasterise_projected
from .vectors import Vector, add, inlined, saturate, scale, subtract

_MOST_TEXELS_PER_SIDE = 4096
_CONTACT_BLUR_M = 0.22
_SOLE_BLUR_M = 0.08
_TRUNK_M = np.array([0.35, 0.35, 0])  # A body on legs hides as much sky as a low one of this size.
_ACTOR_TEXEL_M = 0.03
_BELOW_ALL_M = 1000.0  # Keeps the height towards the sun positive, as the rasteriser needs.


class Shadows(NamedTuple):
    """The shadows of one group of meshes, as two maps."""

    sun_from_world: np.ndarray  # (3, 4), to column, row and height towards the sun
    sun_height_m: np.ndarray  # (rows, columns), of the surface nearest the sun
    ground_from_world: np.ndarray  # (3, 4), to column and row of the map below
    ground_cover: np.ndarray  # (rows, columns), share of the sky hidden from the ground
    texel_m: float


NO_SHADOWS = Shadows(
    np.zeros((3, 4)), np.zeros((1, 1), np.float32), np.zeros((3, 4)), np.zeros((1, 1), np.float32), 1.0
)


def actor_shadows(actors: Sequence[Actor], meshes: Sequence[Mesh], towards_sun: np.ndarray) -> Shadows:
    """The shadows of actors, whose meshes are given in the world's frame."""
    footprints_m, soles_m, region_m = [], [], []
    for actor in actors:
        mesh, contacts_m = actor.model.mesh, actor.model.contacts_m
        if contacts_m is None:
            footprints_m.append(footprint_m(actor.pose, mesh.size_m * [0.96, 0.9, 1]))
        else:
            footprints_m.append(footprint_m(actor.pose, _TRUNK_M))
            soles_m += list(actor.pose.to_world(np.insert(contacts_m, 2, 0, axis=2))[..., :2])
        region_m.append(actor.pose.to_world(np.array(list(product(*mesh.bounds_m.T)))))
    return cast_shadows(meshes, footprints_m, np.vstack(region_m), towards_sun, _ACTOR_TEXEL_M, soles_m)


def cast_shadows(
    meshes: Sequence[Mesh],
    footprints_m: Sequence[np.ndarray],
    region_m: np.ndarray,
    towards_sun: np.ndarray,
    texel_m: float,
    soles_m: Sequence[np.ndarray] = (),
) -> Shadows:
    """Map the shadows of world meshes, and the darkness under footprints and, sharper, soles (4, 2).

    Only what lies between the sun and the hull of the points ``region_m`` (n, 3) casts a shadow.
    """
    # Laying the map along x keeps it narrow for a street.
    along = unit(np.array([1.0, 1e-6, 0.0]) - towards_sun[0] * towards_sun)
    sun_from_world, shape = _fit_map(np.stack([along, np.cross(along, towards_sun)]), region_m, texel_m)
    sun_from_world[2] = [*towards_sun, _BELOW_ALL_M - region_m.mean(axis=0) @ towards_sun]
    sun_height_m = rasterise_projected(meshes, np.vstack([sun_from_world, [0, 0, 0, 1]]), shape).nearness

    ground_from_world, shape = _fit_map(np.eye(3)[:2], region_m, 2 * texel_m)
    cover = _covered(footprints_m, _CONTACT_BLUR_M, ground_from_world, shape)
    if len(soles_m):
        cover += _covered(soles_m, _SOLE_BLUR_M, ground_from_world, shape)
    return Shadows(sun_from_world, sun_height_m, ground_from_world, cover, texel_m)


def _covered(
    outlines_m: Sequence[np.ndarray], blur_m: float, ground_from_world: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    cover = np.zeros(shape, np.float32)
    for outline_m in outlines_m:
        corners = outline_m * ground_from_world[0, 0] + ground_from_world[:2, 3] - 0.5
        cv2.fillConvexPoly(cover, np.round(corners * 16).astype(np.int32), (1.0,), shift=4)
    return cv2.GaussianBlur(cover, (0, 0), blur_m * ground_from_world[0, 0])


def _fit_map(axes: np.ndarray, region_m: np.ndarray, texel_m: float) -> tuple[np.ndarray, tuple[int, int]]:
    """The projection along two axes onto a map that holds the region, and that map's shape."""
    spread_m = region_m @ axes.T
    low_m, high_m = spread_m.min(axis=0) - 3 * _CONTACT_BLUR_M, spread_m.max(axis=0) + 3 * _CONTACT_BLUR_M
    texel_m = max(texel_m, (high_m - low_m).max() / _MOST_TEXELS_PER_SIDE)
    matrix = np.zeros((3, 4))
    matrix[:2] = np.column_stack([axes, -low_m]) / texel_m
    columns, rows = np.ceil((high_m - low_m) / texel_m).astype(int).tolist()
    return matrix, (rows, columns)


@inlined
def on_map(matrix: np.ndarray, point_m: Vector) -> Vector:
    """Column and row, counted from texel centres, and the map's third coordinate."""
    return subtract(
        (
            matrix[0, 0] * point_m[0] + matrix[0, 1] * point_m[1] + matrix[0, 2] * point_m[2] + matrix[0, 3],
            matrix[1, 0] * point_m[0] + matrix[1, 1] * point_m[1] + matrix[1, 2] * point_m[2] + matrix[1, 3],
            matrix[2, 0] * point_m[0] + matrix[2, 1] * point_m[1] + matrix[2, 2] * point_m[2] + matrix[2, 3],
        ),
        (0.5, 0.5, 0.0),
    )


@inlined
def filtered_excess(values: np.ndarray, x: float, y: float, level: float, steepness: float) -> float:
    """The bilinear mean of how far four texels exceed a level, each from 0 to 1; 0 outside the map."""
    if not (0 <= x < values.shape[1] - 1 and 0 <= y < values.shape[0] - 1):
        return 0.0
    left, top, one = np.uint64(x), np.uint64(y), np.uint64(1)
    across, down = x - float(left), y - float(top)
    upper = (1 - across) * saturate((values[top, left] - level) * steepness)
    upper += across * saturate((values[top, left + one] - level) * steepness)
    lower = (1 - across) * saturate((values[top + one, left] - level) * steepness)
    lower += across * saturate((values[top + one, left + one] - level) * steepness)
    return upper + down * (lower - upper)


@inlined
def sunlit_share(shadows: Shadows, point_m: Vector, normal: Vector) -> float:
    # Lifting the point off its surface keeps the surface from shadowing itself.
    x, y, height_m = on_map(shadows.sun_from_world, add(point_m, scale(normal, 1.5 * shadows.texel_m)))
    return 1 - filtered_excess(shadows.sun_height_m, x, y, height_m, 1 / shadows.texel_m)


@inlined
def ground_cover(shadows: Shadows, point_m: Vector) -> float:
    x, y, _ = on_map(shadows.ground_from_world, point_m)
    return filtered_excess(shadows.ground_cover, x, y, 0.0, 1.15)
