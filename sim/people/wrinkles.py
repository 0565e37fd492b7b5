"""Folds in the cloth: patterns of relief that each person mixes anew, and that deepen at bent joints."""

import numpy as np

from ..mesh import unit
from .body import Body
from .parts import Dye, Part, bump, ramp
from .skeleton import SIDES, UP, Bone

PATTERNS = 8
CREASING_BONES = [Bone.CHEST, *(bone for side in SIDES for bone in (side.forearm, side.thigh, side.shin))]
"""Cloth creases where these bend against their parents."""

_FOLDS = 170  # In each pattern.
_DEPTH_M = 0.002
_WAVELENGTH_M = 0.05, 0.085  # Shorter ones would fall between the rows of the mesh.


def fold_patterns(cloth: Part, body: Body) -> np.ndarray:
    """Heights (patterns, points) above the smooth cloth."""
    rng, points_m = np.random.default_rng(0), cloth.points_m
    arms = [bone for side in SIDES for bone in side.arm_bones]
    on_sleeve, z_m = cloth.weights[:, arms].sum(axis=1), points_m[:, 2]
    on_trousers = np.isin(np.arange(len(z_m)), cloth.faces[cloth.dyes[:, Dye.TROUSERS] > 0])
    hips_z_m, neck_z_m = body.joints_m[[Bone.PELVIS, Bone.NECK], 2]
    # Folds hang down the chest and the back, and run around the limbs and the waist.
    hangs = (on_sleeve < 0.5) & ~on_trousers & (z_m > hips_z_m + 0.13)

    patterns = np.zeros((PATTERNS, len(points_m)))
    for pattern in patterns:
        for point in rng.integers(len(points_m), size=_FOLDS):
            offsets_m = points_m - points_m[point]
            level = unit(np.cross(points_m[point], UP))
            across = unit((level if hangs[point] else UP) + rng.normal(0, 0.5, 3))
            across_m, wavelength_m = offsets_m @ across, rng.uniform(*_WAVELENGTH_M)
            along_m2 = np.einsum("pk,pk->p", offsets_m, offsets_m) - across_m**2
            extent = bump(across_m, 0, 0.5 * wavelength_m) * np.exp(-along_m2 / rng.uniform(0.06, 0.13) ** 2)
            pattern += extent * np.cos(2 * np.pi * across_m / wavelength_m)

    gathered = 0.85 + 0.7 * bump(z_m, 0.16, 0.1) + 0.4 * bump(z_m, hips_z_m + 0.1, 0.1)
    # Where one layer lies close on another, deep folds would cut through it.
    is_free = ramp(z_m, neck_z_m - 0.02, neck_z_m - 0.13) * (0.25 + 0.75 * _away_from_openings(cloth))
    is_free *= np.where(on_trousers, ramp(z_m, hips_z_m - 0.01, hips_z_m - 0.1), 1)
    return patterns / patterns.std() * _DEPTH_M * gathered * is_free


def crease_zones(cloth: Part, body: Body) -> np.ndarray:
    """How near (creasing bones, points), from 0 to 1, the cloth is to each joint."""
    joints_m = body.joints_m[CREASING_BONES]
    distances_m = np.linalg.norm(cloth.points_m - joints_m[:, None], axis=2)
    return bump(distances_m, 0, 0.14) * ramp(cloth.weights[:, CREASING_BONES].T, -0.5, 0.3)


def _away_from_openings(cloth: Part) -> np.ndarray:
    """0 on the hems, the cuffs and the collar, whose points have half as many faces around them; else 1."""
    return (np.bincount(cloth.faces.ravel(), minlength=len(cloth.points_m)) > 3).astype(float)
