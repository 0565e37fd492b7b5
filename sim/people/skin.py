"""All of the body that is kept: the head and the hands, with eyes and brows."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import KDTree

from ..mesh import triangles_of_quads
from .body import Body
from .decimation import decimate
from .makehuman import MakeHuman
from .parts import Dye, Part, circle, grid_faces, numbered, ramp, tube_faces
from .skeleton import FORWARD, LEFT_SIDE, Bone

_HEAD_FACES, _HAND_FACES = 2300, 380
_IN_CUFF_M = 0.012  # How far skin reaches into the sleeve.
# From the line of sight, the angle at which each ring of the eye ends.
_EYE_RINGS_DEG = {Dye.SHADOW: 9, Dye.IRIS: 25, Dye.EYE_WHITE: 48}


class Skin:
    """Chooses its faces once, on an average body, and then lays them on any."""

    def __init__(self, source: MakeHuman, average: Body) -> None:
        points_m, outer = average.points_m, ~source.segment("mouth_cavity")
        faces = triangles_of_quads(source.quads[outer, :, None])[..., 0]
        lips = source.mask("lips")[outer].repeat(2)

        ahead_m, eye_z_m = points_m[:, 0] - average.eyes_m[0, 0], average.eyes_m[0, 2]
        importance = 0.1 + ramp(ahead_m, -0.04, 0) * ramp(points_m[:, 2], eye_z_m + 0.06, eye_z_m + 0.03)
        importance[faces[lips > 0.1]] = 8
        is_head = (average.over_neckline_m > -0.006) | average.region(Bone.HEAD)
        self._head = decimate(points_m, faces[is_head[faces].any(axis=1)], importance, _HEAD_FACES)

        elbow_m, wrist_m = average.joints_m[[Bone.LEFT_FOREARM, Bone.LEFT_HAND]]
        past_wrist_m = (points_m - wrist_m) @ (wrist_m - elbow_m) / np.linalg.norm(wrist_m - elbow_m)
        is_hand = average.region(*LEFT_SIDE.arm_bones) & (past_wrist_m > -_IN_CUFF_M)
        self._hand = decimate(
            points_m, faces[is_hand[faces].any(axis=1)], np.ones(len(points_m)), _HAND_FACES
        )

        middles_m = points_m[self._head].mean(axis=1)
        nearest = KDTree(points_m[faces].mean(axis=1)).query(middles_m, 3)[1]
        self._head_dyes = _face_dyes(average, middles_m, lips[nearest].mean(axis=1))

    def on(self, body: Body) -> Part:
        # Below the collar the neck narrows, where it would spread into the shoulders and show through.
        tucked = 0.3 * ramp(body.over_neckline_m, 0.002, -0.02) * ~body.region(*LEFT_SIDE.arm_bones)
        body = replace(body, points_m=body.points_m + tucked[:, None] * (body.neck_centre_m - body.points_m))
        left = Part.join([_cut_out(body, self._hand, Dye.SKIN), _eye(body), _brow(body)])
        return Part.join([_cut_out(body, self._head, self._head_dyes), left, left.mirrored()])


def _cut_out(body: Body, faces: np.ndarray, dyes: np.ndarray | Dye) -> Part:
    used, renumbered = np.unique(faces, return_inverse=True)
    return Part.of(body.points_m[used], renumbered.reshape(-1, 3), body.weights[used], dyes)


def _face_dyes(body: Body, middles_m: np.ndarray, lips: np.ndarray) -> np.ndarray:
    """Skin, lips, and the shadow of the lashes, which the shader is too coarse to cast."""
    from_eye_m = np.abs(middles_m * [0, 1, 0]) + middles_m * [1, 0, 1] - body.eyes_m[0]
    off_eyeball_m = np.linalg.norm(from_eye_m, axis=1) - body.eye_radius_m
    lashes = ramp(off_eyeball_m, 0.0035, 0.001) * (0.35 + 0.55 * ramp(from_eye_m[:, 2], -0.002, 0.001))
    dyes = np.zeros((len(middles_m), len(Dye)))
    dyes[:, Dye.LIPS], dyes[:, Dye.SHADOW], dyes[:, Dye.SKIN] = lips, lashes, 1 - lips - lashes
    return dyes


def _eye(body: Body) -> Part:
    around = np.roll(circle(10), 1, axis=1)
    angles_rad = np.radians([0.01, *_EYE_RINGS_DEG.values(), 95])[:, None, None]
    rings_m = body.eyes_m[0] + body.eye_radius_m * (
        np.cos(angles_rad) * FORWARD + np.sin(angles_rad) * around
    )
    dyes = np.repeat([*_EYE_RINGS_DEG, Dye.EYE_WHITE], 2 * len(around))
    return Part.of(rings_m, tube_faces(numbered(rings_m)), Bone.HEAD, dyes)


def _brow(body: Body) -> Part:
    eye_m = body.eyes_m[0]
    across_m = np.array([-0.019, -0.013, -0.003, 0.008, 0.017, 0.025])
    arch_m = np.array([0.0145, 0.016, 0.0185, 0.0195, 0.018, 0.0135])
    half_widths_m = np.array([0.002, 0.0035, 0.0035, 0.003, 0.0022, 0.0005])
    y_m, z_m = np.broadcast_arrays(eye_m[1] + across_m, eye_m[2] + arch_m + [[1], [-1]] * half_widths_m)
    from_eye_m = body.points_m - eye_m
    is_outside = np.linalg.norm(from_eye_m, axis=1) > body.eye_radius_m + 0.004
    forehead_m = body.points_m[is_outside & (from_eye_m[:, 0] > -0.025) & (from_eye_m[:, 2] > 0.004)]
    x_m = LinearNDInterpolator(forehead_m[:, 1:], forehead_m[:, 0])(y_m, z_m) + 0.0015
    strip_m = np.stack([x_m, y_m, z_m], axis=2)
    return Part.of(strip_m, grid_faces(numbered(strip_m)), Bone.HEAD, Dye.BROWS)
