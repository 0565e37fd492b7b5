"""Shadows from the sun, and the soft darkness on the ground beneath vehicles."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..mesh import Mesh, unit
from .rasterise import rasterise_projected

_MOST_TEXELS_PER_SIDE = 4096
_CONTACT_BLUR_M = 0.22
_BELOW_ALL_M = 1000.0  # Keeps the height towards the sun positive, as the rasteriser needs.


class Shadows(NamedTuple):
    """The shadows of one group of meshes, as two maps."""

    sun_from_world: np.ndarray  # (3, 4), to column, row and height towards the sun
    sun_height_m: np.ndarray  # (rows, columns), of the surface nearest the sun
    ground_from_world: np.ndarray  # (3, 4), to column and row of the map below
    ground_cover: np.ndarray  # (rows, columns), share of the sky hidden from the ground
    texel_m: float


def cast_shadows(
    meshes: Sequence[Mesh],
    footprints_m: Sequence[np.ndarray],
    region_m: np.ndarray,
    towards_sun: np.ndarray,
    texel_m: float,
) -> Shadows:
    """Map the shadows of world meshes, and of vehicles' footprints (4, 2).

    Only what lies between the sun and the hull of the points ``region_m`` (n, 3) casts a shadow.
    """
    # Laying the map along x keeps it narrow for a street.
    along = unit(np.array([1.0, 1e-6, 0.0]) - towards_sun[0] * towards_sun)
    sun_from_world, shape = _fit_map(np.stack([along, np.cross(along, towards_sun)]), region_m, texel_m)
    sun_from_world[2] = [*towards_sun, _BELOW_ALL_M - region_m.mean(axis=0) @ towards_sun]
    sun_height_m = rasterise_projected(meshes, np.vstack([sun_from_world, [0, 0, 0, 1]]), shape).nearness

    ground_from_world, shape = _fit_map(np.eye(3)[:2], region_m, 2 * texel_m)
    cover = np.zeros(shape, np.float32)
    for footprint_m in footprints_m:
        corners = footprint_m * ground_from_world[0, 0] + ground_from_world[:2, 3] - 0.5
        cv2.fillConvexPoly(cover, np.round(corners * 16).astype(np.int32), (1.0,), shift=4)
    blurred = cv2.GaussianBlur(cover, (0, 0), _CONTACT_BLUR_M * ground_from_world[0, 0])
    return Shadows(sun_from_world, sun_height_m, ground_from_world, blurred, texel_m)


def _fit_map(axes: np.ndarray, region_m: np.ndarray, texel_m: float) -> tuple[np.ndarray, tuple[int, int]]:
    """The projection along two axes onto a map that holds the region, and that map's shape."""
    spread_m = region_m @ axes.T
    low_m, high_m = spread_m.min(axis=0) - 3 * _CONTACT_BLUR_M, spread_m.max(axis=0) + 3 * _CONTACT_BLUR_M
    texel_m = max(texel_m, (high_m - low_m).max() / _MOST_TEXELS_PER_SIDE)
    matrix = np.zeros((3, 4))
    matrix[:2] = np.column_stack([axes, -low_m]) / texel_m
    columns, rows = np.ceil((high_m - low_m) / texel_m).astype(int).tolist()
    return matrix, (rows, columns)
