"""The bones that move a person, and a posture of them.

A person faces +x, with +y to their left and +z up. A posture gives each bone's rotation in that frame,
not relative to its parent, from the neutral one: upright, legs straight, arms hanging, palms inwards.
"""

import math
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from ..mesh import unit

FORWARD, LEFT, UP = np.eye(3)


class Bone(IntEnum):
    PELVIS, SPINE, CHEST, NECK, HEAD = range(5)
    LEFT_ARM, LEFT_FOREARM, LEFT_HAND, LEFT_THIGH, LEFT_SHIN, LEFT_FOOT = range(5, 11)
    RIGHT_ARM, RIGHT_FOREARM, RIGHT_HAND, RIGHT_THIGH, RIGHT_SHIN, RIGHT_FOOT = range(11, 17)


PARENTS = (-1, 0, 1, 2, 3, 2, 5, 6, 0, 8, 9, 2, 11, 12, 0, 14, 15)


class Side(NamedTuple):
    sign: int  # Of y.
    arm: Bone
    forearm: Bone
    hand: Bone
    thigh: Bone
    shin: Bone
    foot: Bone

    @property
    def bones(self) -> list[Bone]:
        return self.arm_bones + self.leg_bones

    @property
    def arm_bones(self) -> list[Bone]:
        return [self.arm, self.forearm, self.hand]

    @property
    def leg_bones(self) -> list[Bone]:
        return [self.thigh, self.shin, self.foot]


SIDES = LEFT_SIDE, RIGHT_SIDE = Side(1, *list(Bone)[5:11]), Side(-1, *list(Bone)[11:])

FITTING_ARM_DEG = 32.0
"""Clothes are fitted with the arms so far out from the sides, and otherwise in the neutral posture."""

# A typical leg, in leg lengths from hip to ankle. Motions are made for it, and scale to any person.
TYPICAL_LEG_M = 0.83
THIGH_LEGS = 0.485
HALF_HIPS_LEGS = 0.13
SOLE_LEGS = np.array([[-0.075, 0.0, -0.113], [0.24, 0.0, -0.113]])
"""The heel and the toe of the shoe, from the ankle."""


class Posture(NamedTuple):
    rotations: np.ndarray  # (bones, 3, 3)
    lift_legs: float = 0.0  # Of the lowest sole above the ground.

    def towards(self, other: "Posture", share: float) -> "Posture":
        left, _, right = np.linalg.svd(self.rotations + share * (other.rotations - self.rotations))
        return Posture(left @ right, self.lift_legs + share * (other.lift_legs - self.lift_legs))


class Motion(Protocol):
    """A cycle of postures that carries a person forward."""

    @property
    def cycle_legs(self) -> float:
        """The distance that one cycle covers."""

    def at(self, phase: float) -> Posture:
        """The posture after this share, from 0 to 1, of the cycle's distance."""


def pitch(angle_deg: float) -> np.ndarray:
    """The rotation that leans an upright bone forward, and so swings a hanging one back."""
    cos, sin = _cos_sin(angle_deg)
    return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


def roll(angle_deg: float) -> np.ndarray:
    """The rotation that swings a hanging bone to the left."""
    cos, sin = _cos_sin(angle_deg)
    return np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])


def yaw(angle_deg: float) -> np.ndarray:
    """The rotation that turns to the left."""
    cos, sin = _cos_sin(angle_deg)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _cos_sin(angle_deg: float) -> tuple[float, float]:
    return math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))


def shortest_turn(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The least rotation from one direction to another, which must not be its opposite."""
    start, halfway = unit(start), unit(unit(start) + unit(end))
    # Two reflections make a rotation.
    return (np.eye(3) - 2 * np.outer(halfway, halfway)) @ (np.eye(3) - 2 * np.outer(start, start))


def joint_positions(rest_joints: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Where the joints (..., bones, 3) go when the bones turn (..., bones, 3, 3), with the pelvis at 0."""
    offsets = rest_joints - rest_joints[list(PARENTS)]
    return _DESCENT @ (turns[..., PARENTS, :, :] @ offsets[..., None])[..., 0]


def _descent() -> np.ndarray:
    """Which joints' offsets from their parents add up to each joint's from the pelvis."""
    table = np.zeros((len(Bone), len(Bone)))
    for bone in list(Bone)[1:]:
        table[bone] = table[PARENTS[bone]]
        table[bone, bone] = 1
    return table


_DESCENT = _descent()
