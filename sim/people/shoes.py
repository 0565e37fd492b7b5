"""Shoes, built up in level rings around the foot."""

import numpy as np
from scipy.special import softmax

from .body import Body
from .parts import Dye, Part, chain_weights, circle, numbered, ramp, tube_faces
from .skeleton import Bone

SOLE_M = 0.018
"""How far a shoe reaches below the foot."""

_COLUMNS = 18
_ROUNDING_M = 0.005  # Toes and other details smaller than this are rounded off.
# From the top down: a ring's height, the height above which it goes round the foot, and its gap.
_RINGS_M = (
    (0.115, 0.11, 0.003),
    (0.08, 0.074, 0.006),
    (0.06, 0.054, 0.006),
    (0.043, 0.034, 0.006),
    (0.028, 0.012, 0.004),
    (0.006, 0.0, 0.008),
    (0.002, 0.0, 0.01),
    (-SOLE_M + 0.003, 0.0, 0.01),
    (-SOLE_M, 0.0, 0.006),
)
_FIRST_SOLE_RING = 5


def make_shoes(body: Body) -> Part:
    leg_m = body.points_m[body.region(Bone.LEFT_SHIN, Bone.LEFT_FOOT) & (body.points_m[:, 2] < 0.14)]
    around, rings = circle(_COLUMNS), []
    # Directions crowd towards the sides, where the outline is nearly straight.
    normals = around * [0.6, 1, 0] / np.linalg.norm(around * [0.6, 1, 0], axis=1, keepdims=True)
    for z_m, above_m, gap_m in _RINGS_M:
        held_m = leg_m[leg_m[:, 2] >= above_m]
        outline_m = softmax(normals @ held_m.T / _ROUNDING_M, axis=1) @ held_m + gap_m * normals
        rings.append(outline_m * [1, 1, 0] + [0, 0, z_m])
    rings_m = np.stack([*rings, rings[-1] * [1, 0, 1] + [0, rings[-1][:, 1].mean(), 0]])

    ankle_m, x_m, z_m = body.joints_m[Bone.LEFT_FOOT], rings_m[..., 0], rings_m[..., 2]
    weights = chain_weights([Bone.LEFT_FOOT, Bone.LEFT_SHIN], [ramp(z_m, ankle_m[2], 0.115)])
    # The toe curves up, so that a rigid shoe can roll off the ground.
    z_m += 0.012 * ramp(x_m, x_m.max() - 0.07, x_m.max() + 0.02) * ramp(z_m, 0.04, 0)
    dyes = np.where(np.arange(len(rings)) < _FIRST_SOLE_RING, Dye.SHOES, Dye.SOLES).repeat(2 * _COLUMNS)
    left = Part.of(rings_m, tube_faces(numbered(rings_m)), weights, dyes)
    return Part.join([left, left.mirrored()])
