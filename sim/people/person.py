"""One dressed person, who can be posed."""

import numpy as np

from ..mesh import ActorModel, Mesh
from .body import BODY_HEIGHT_M
from .looks import Looks
from .shoes import SOLE_M
from .skeleton import FITTING_ARM_DEG, PARENTS, SIDES, Bone, Motion, Posture, joint_positions, roll
from .skinning import point_normals, skin_points
from .template import Template
from .wrinkles import CREASING_BONES

LAYOUT_ID = "garments"
FOOTPRINT_M = 0.6, 0.5
"""Length and width of Euro NCAP's adult."""

_CREASING_PARENTS = [PARENTS[bone] for bone in CREASING_BONES]
_CREASE_GAIN = 1.1  # How much deeper folds are at a joint that is bent square.
_SHADED_RELIEF = 2.4  # Real folds are sharper than the mesh can be, so they are lit as if they were deeper.
_CONTACT_M = 0.04  # Up to this height, a sole darkens the ground beneath it.


def _neutral_from_fitting() -> np.ndarray:
    turns = np.tile(np.eye(3), (len(Bone), 1, 1))
    for side in SIDES:
        turns[side.arm_bones] = roll(-side.sign * FITTING_ARM_DEG)
    return turns


_NEUTRAL_FROM_FITTING = _neutral_from_fitting()


class Build:
    """A person's shape and colours, in the fitting posture."""

    def __init__(self, template: Template, looks: Looks, category: str, tile_m: float) -> None:
        self.looks, self._category, self._tile_m, self._cloth = looks, category, tile_m, template.cloth
        figures = dressed, hair = template.dressed, template.hair[looks.hair_style]
        mixture = looks.mixture * np.float32(looks.height_m / (BODY_HEIGHT_M + SOLE_M))

        def mixed(shapes: np.ndarray) -> np.ndarray:
            return (mixture @ shapes[looks.sex].reshape(len(mixture), -1)).reshape(shapes.shape[2:])

        self.joints_m = mixed(template.joints_m)
        self._points_m = np.concatenate([mixed(figure.shapes_m) for figure in figures])
        self._faces = np.concatenate([dressed.faces, hair.faces + np.uint16(len(dressed.bones))])
        self._bones = np.concatenate([figure.bones for figure in figures])
        self._weights = np.concatenate([figure.weights for figure in figures])
        self._finish = np.concatenate([figure.dyes @ looks.finishes for figure in figures])
        self._folds_m = looks.folds.astype(np.float32) @ template.cloth.folds_m
        self._shoes = [np.flatnonzero(self._bones[:, 0] == side.foot) for side in SIDES]

        pattern_m = mixed(template.cloth.patterns_m)
        self._paintable = np.arange(len(self._faces)) < len(pattern_m)
        self._uv = np.zeros((len(self._faces), 3, 2), np.float32)
        # The middle of a picture, and not its corner, lies on each panel's anchor.
        self._uv[: len(pattern_m)] = pattern_m / np.float32(tile_m) + np.float32(0.5)

    @property
    def leg_m(self) -> float:
        return float(np.linalg.norm(self.joints_m[Bone.LEFT_THIGH] - self.joints_m[Bone.LEFT_FOOT]))

    def posed(self, posture: Posture) -> ActorModel:
        turns = posture.rotations @ _NEUTRAL_FROM_FITTING
        shifts_m = joint_positions(self.joints_m, turns)[..., None] - turns @ self.joints_m[..., None]
        transforms = np.concatenate([turns, shifts_m], axis=2, dtype=np.float32)
        points_m, normals = np.empty_like(self._points_m), np.empty_like(self._points_m)
        skin_points(self._points_m, self._bones, self._weights, transforms, points_m)

        cloth = np.s_[: len(self._folds_m)]
        point_normals(points_m, self._faces[: self._cloth.patterns_m.shape[2]], normals)
        relief_m = normals[cloth] * self._relief_m(posture)[:, None]
        points_m[cloth] += _SHADED_RELIEF * relief_m
        point_normals(points_m, self._faces, normals)
        points_m[cloth] -= (_SHADED_RELIEF - 1) * relief_m
        points_m[:, 2] += posture.lift_legs * self.leg_m - points_m[:, 2].min()

        return ActorModel(
            Mesh(points_m.take(self._faces, axis=0), normals.take(self._faces, axis=0), self._finish),
            self._uv,
            self._paintable,
            np.zeros_like(self._paintable),
            LAYOUT_ID,
            self._category,
            tile_m=self._tile_m,
            contacts_m=self._contacts_m(points_m),
        )

    def _relief_m(self, posture: Posture) -> np.ndarray:
        below, above = (posture.rotations[bones, :, 2] for bones in (CREASING_BONES, _CREASING_PARENTS))
        bends = np.arccos((below * above).sum(axis=1).clip(-1, 1)) / (np.pi / 2)
        return self._folds_m * (
            1 + _CREASE_GAIN * bends.clip(0, 1).astype(np.float32) @ self._cloth.crease_zones
        )

    def _contacts_m(self, points_m: np.ndarray) -> np.ndarray:
        outlines_m = []
        for shoe in self._shoes:
            shoe_m = points_m[shoe]
            if len(low_m := shoe_m[shoe_m[:, 2] < _CONTACT_M, :2]) > 3:
                (back_m, right_m), (front_m, left_m) = low_m.min(axis=0), low_m.max(axis=0)
                outlines_m.append(
                    [(front_m, left_m), (back_m, left_m), (back_m, right_m), (front_m, right_m)]
                )
        return np.reshape(outlines_m, (-1, 4, 2))


class Person:
    """A ``Performer``. With no motion, they stand."""

    def __init__(self, build: Build, standing: Posture, motion: Motion | None, start_phase: float) -> None:
        self.build, self.motion, self._standing, self._start_phase = build, motion, standing, start_phase

    @property
    def size_m(self) -> np.ndarray:
        return np.array([*FOOTPRINT_M, self.build.looks.height_m])

    def posed(self, travelled_m: float = 0.0, pace: float = 1.0) -> ActorModel:
        if self.motion is None or pace <= 0:
            return self.build.posed(self._standing)
        cycles = travelled_m / (self.motion.cycle_legs * self.build.leg_m)
        moving = self.motion.at((self._start_phase + cycles) % 1)
        # Feet slide until the stride is full, so it fills early.
        return self.build.posed(moving if pace >= 1 else moving.towards(self._standing, (1 - pace) ** 3))
