"""Carrying a recorded motion over to our skeleton."""

import re
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..mesh import unit
from .bvh import BvhError, Recording
from .skeleton import SIDES, UP, Bone, shortest_turn, yaw


class Naming(NamedTuple):
    """A skeleton's names for the limbs. The spine is found by what hangs from it."""

    sides: tuple[str, str]
    limbs: str  # Upper arm, forearm, hand, thigh, shin and foot, with * for the side.

    @property
    def names(self) -> list[str]:
        return ["Head", *(limb.replace("*", side) for side in self.sides for limb in self.limbs.split())]


_IN_WORDS, _IN_LETTERS = ("Left", "Right"), ("L", "R")
SKELETONS = {
    "CMU, MotionBuilder and Mixamo": Naming(_IN_WORDS, "*Arm *ForeArm *Hand *UpLeg *Leg *Foot"),
    "Biovision and Xsens": Naming(_IN_WORDS, "*Shoulder *Elbow *Wrist *Hip *Knee *Ankle"),
    "Unity and VRM": Naming(_IN_WORDS, "*UpperArm *LowerArm *Hand *UpperLeg *LowerLeg *Foot"),
    "Poser and Daz": Naming(("l", "r"), "*Shldr *ForeArm *Hand *Thigh *Shin *Foot"),
    "Unreal": Naming(("l", "r"), "upperarm_* lowerarm_* hand_* thigh_* calf_* foot_*"),
    "Blender": Naming(_IN_LETTERS, "upper_arm.* forearm.* hand.* thigh.* shin.* foot.*"),
    "3ds Max Biped": Naming(_IN_LETTERS, "*_UpperArm *_Forearm *_Hand *_Thigh *_Calf *_Foot"),
}
_HEADING_S = 0.5  # Turns slower than this are the route, and quicker ones are the gait.
_TRAVELLING_LEGS_S = 0.25
_MOST_JOINTS_DEEP = 40


class Take(NamedTuple):
    """A recording on our skeleton, heading along +x throughout."""

    rotations: np.ndarray  # (frames, bones, 3, 3)
    hips_z_legs: np.ndarray  # (frames,), above some level


def retarget(recording: Recording) -> Take:
    joints = _find_joints(recording)
    rest = np.array([recording.rest_position(joint) for joint in joints])
    neutral, leg = _neutral_at_rest(rest)
    positions, rotations = recording.track(joints, joints[Bone.PELVIS])

    feet, hips = ([getattr(side, part) for side in SIDES] for part in ("foot", "thigh"))
    up = _nearest_axis((positions[:, Bone.HEAD] - positions[:, feet].mean(axis=1)).mean(axis=0))
    upright = _frame(left=np.roll(up, -1), up=up).T
    positions_legs, rotations = positions @ upright.T / leg, upright @ rotations @ neutral
    for foot in feet:
        rotations[:, foot] = _levelled(rotations[:, foot], positions_legs[:, foot, 2])

    hips_legs = positions_legs[:, hips].mean(axis=1)
    headings_deg = _headings_deg(hips_legs, rotations[:, Bone.PELVIS, :, 0], recording.frame_s)
    return Take(np.array([yaw(-each) for each in headings_deg])[:, None] @ rotations, hips_legs[:, 2])


def _find_joints(recording: Recording) -> list[int]:
    """The file's joint for each of our bones."""
    by_name: dict[str, int] = {}
    for index, joint in enumerate(recording.joints):
        by_name.setdefault(_plain(joint.name), index)
    lacking = {
        skeleton: [name for name in naming.names if _plain(name) not in by_name]
        for skeleton, naming in SKELETONS.items()
    }
    nearest = min(lacking, key=lambda skeleton: len(lacking[skeleton]))
    if lacking[nearest]:
        known = "; ".join(
            f"{name} ({each.names[1]}, {each.names[4]}, ...)" for name, each in SKELETONS.items()
        )
        raise BvhError(
            f"its skeleton is unknown. The nearest is that of {nearest}, but it has no "
            f"{', '.join(lacking[nearest])}. Rename its joints, or retarget it, to one of: {known}"
        )

    head, *limbs = (by_name[_plain(name)] for name in SKELETONS[nearest].names)
    found = dict(zip(list(Bone)[Bone.HEAD :], [head, *limbs], strict=True))
    lines = {bone: recording.lineage(joint) for bone, joint in found.items()}
    pelvis, chest = (
        max(set(lines[left]) & set(lines[right]), default=-1)
        for left, right in ((Bone.LEFT_THIGH, Bone.RIGHT_THIGH), (Bone.LEFT_ARM, Bone.RIGHT_ARM))
    )
    chains = [bones for side in SIDES for bones in (side.arm_bones, side.leg_bones)]
    are_chains = all(found[a] in lines[b] and found[b] in lines[c] for a, b, c in chains)
    if not are_chains or min(pelvis, chest) < 0 or max(map(len, lines.values())) > _MOST_JOINTS_DEEP:
        raise BvhError(f"its joints are not linked as a person's are; retarget it to a skeleton of {nearest}")
    back = [joint for joint in recording.lineage(chest) if joint >= min(pelvis, chest)]
    return [pelvis, back[len(back) // 2], chest, lines[Bone.HEAD][-2:][0], *found.values()]


def _plain(name: str) -> str:
    """A name without letter case, separators, or a prefix such as "mixamorig:" or "Bip01"."""
    name = re.sub(r"^(.*[:|]|mixamorig\d*|bip\d+|character\d+)", "", name.lower())
    return re.sub(r"[^a-z0-9]", "", name)


def _neutral_at_rest(rest: np.ndarray) -> tuple[np.ndarray, float]:
    """The rotations (bones, 3, 3) from our neutral posture to the file's rest pose, and its leg's length."""
    across = rest[Bone.LEFT_THIGH] - rest[Bone.RIGHT_THIGH]
    up = _nearest_axis(rest[Bone.HEAD] - rest[[side.foot for side in SIDES]].mean(axis=0))
    frame = _frame(unit(across - (across @ up) * up), up)
    rest, neutral = rest @ frame, np.tile(frame, (len(Bone), 1, 1))
    for side in SIDES:
        for chain, least_down in ((side.arm_bones, -0.7), (side.leg_bones, 0.7)):
            turn = np.eye(3)
            for bone, segment in zip(chain, np.diff(rest[chain], axis=0), strict=False):
                if not segment.any() or -unit(segment)[2] < least_down or np.linalg.det(frame) < 0.5:
                    raise BvhError("its rest pose is not a standing person; export it from a T or an A pose")
                turn = shortest_turn(turn @ -UP, segment) @ turn
                neutral[bone] = neutral[chain[-1]] = frame @ turn
    return neutral, np.linalg.norm(np.diff(rest[SIDES[0].leg_bones], axis=0), axis=1).sum()


def _levelled(foot: np.ndarray, ankle_heights: np.ndarray) -> np.ndarray:
    """Rest poses tilt the feet as they like. In the clip, a foot is flat when it is low and turns least."""
    turning = np.linalg.norm(np.gradient(foot, axis=0), axis=(1, 2))
    is_low = ankle_heights <= np.quantile(ankle_heights, 0.4)
    planted = foot[is_low & (turning <= np.median(turning[is_low]))]
    return foot @ shortest_turn(UP, np.median(planted[:, 2], axis=0))


def _headings_deg(hips_legs: np.ndarray, facing: np.ndarray, frame_s: float) -> np.ndarray:
    """Along the route, or, where the clip stays in one place, as the pelvis faces."""
    velocity_legs_s, facing = (
        gaussian_filter1d(each, _HEADING_S / frame_s, axis=0, mode="reflect")
        for each in (np.gradient(hips_legs[:, :2], frame_s, axis=0), facing[:, :2])
    )
    travelling = np.linalg.norm(velocity_legs_s, axis=1, keepdims=True) / _TRAVELLING_LEGS_S
    x, y = (unit(velocity_legs_s) * travelling**4 + unit(facing)).T
    return np.degrees(np.arctan2(y, x))


def _nearest_axis(direction: np.ndarray) -> np.ndarray:
    axis = np.abs(direction).argmax()
    return np.copysign(1, direction[axis]) * np.eye(3)[axis]


def _frame(left: np.ndarray, up: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cross(left, up), left, up])
