"""Our own ways of moving. Each foot is planted while it carries weight, and the leg bends to reach it."""

import cmath
import math
from dataclasses import dataclass, replace

import numpy as np

from .skeleton import (
    HALF_HIPS_LEGS,
    SIDES,
    SOLE_LEGS,
    THIGH_LEGS,
    TYPICAL_LEG_M,
    Bone,
    Posture,
    Side,
    pitch,
    roll,
    yaw,
)

_TOE_CLEARANCE_LEGS = 0.025
_HEEL, _TOE = (complex(x, z) for x, _, z in SOLE_LEGS)
"""Seen from the right, a point is a complex number: forward, and up."""


@dataclass(frozen=True)
class Bearing:
    """How a person carries their upper body and sets their feet, standing or moving."""

    lean_deg: float = 0.0
    gaze_deg: float = 0.0  # To the left.
    nod_deg: float = 0.0
    arms_out_deg: float = 8.0
    arms_forward_deg: float = 0.0
    elbows_deg: tuple[float, float] = (14.0, 14.0)
    toes_out_deg: float = 6.0
    sway_deg: float = 0.0  # When standing: towards the leg that carries the weight.

    @classmethod
    def draw(cls, rng: np.random.Generator, heaviness: float) -> "Bearing":
        elbows_deg = rng.uniform(8, 22) + rng.uniform(0, 8, 2)
        return cls(
            lean_deg=rng.uniform(-1, 4),
            gaze_deg=rng.normal(0, 10),
            nod_deg=rng.uniform(-2, 10),
            arms_out_deg=rng.uniform(8, 11) + 5 * heaviness,
            arms_forward_deg=rng.uniform(-6, 0),
            elbows_deg=(elbows_deg[0], elbows_deg[1]),
            toes_out_deg=rng.uniform(2, 10),
            sway_deg=rng.uniform(-2.5, 2.5),
        )

    def standing(self) -> Posture:
        rotations = self.upper_body(0.0, [0.0, 0.0], roll(self.sway_deg))
        for side in SIDES:
            slack = max(0.0, -side.sign * self.sway_deg)
            facing = roll(-0.6 * self.sway_deg + 0.5 * side.sign) @ yaw(side.sign * self.toes_out_deg)
            rotations[side.thigh] = facing @ pitch(-1 - 4 * slack)
            rotations[side.shin] = facing @ pitch(3 + 2.5 * slack)
            rotations[side.foot] = yaw(side.sign * (self.toes_out_deg + 3))
        return Posture(rotations)

    def upper_body(self, twist_deg: float, swings_deg: list[float], pelvis: np.ndarray) -> np.ndarray:
        """Rotations of all bones, of which the legs' are still to be set."""
        rotations = np.empty((len(Bone), 3, 3))
        rotations[Bone.PELVIS] = pelvis @ pitch(0.6 * self.lean_deg)
        rotations[Bone.SPINE] = yaw(0.3 * twist_deg) @ pitch(0.9 * self.lean_deg)
        rotations[Bone.CHEST] = yaw(twist_deg + 0.12 * self.gaze_deg) @ pitch(1.1 * self.lean_deg)
        rotations[Bone.NECK] = yaw(0.5 * self.gaze_deg) @ pitch(0.7 * self.lean_deg + 0.5 * self.nod_deg)
        rotations[Bone.HEAD] = yaw(self.gaze_deg) @ pitch(0.15 * self.lean_deg + self.nod_deg)
        for side, swing_deg, elbow_deg in zip(SIDES, swings_deg, self.elbows_deg, strict=True):
            arm = yaw(twist_deg) @ pitch(-self.arms_forward_deg - swing_deg)
            rotations[side.arm] = arm = (
                arm @ roll(side.sign * self.arms_out_deg) @ yaw(-side.sign * (8 + 0.3 * swing_deg))
            )
            # An arm that swings forward bends more.
            rotations[side.forearm] = arm @ pitch(-elbow_deg - 0.45 * max(swing_deg, -5))
            rotations[side.hand] = rotations[side.forearm] @ roll(-side.sign * 5)
        return rotations


@dataclass(frozen=True)
class Gait:
    """A ``Motion`` of two steps, from the landing of the left foot. Lengths are in legs."""

    speed_m_s: float  # At which a typical person has this stride.
    cycle_legs: float
    stance: float  # The share of the cycle for which a foot is down.
    ahead: float  # The share of the stance for which the foot is ahead of the hip.
    hips_legs: float  # Their height above a flat foot's ankle, in mid-stance.
    drop_legs: float  # How much lower they are between steps. A runner's are higher.
    landing_deg: float  # Of the foot, toes up.
    push_deg: float  # Heel up, as the foot leaves.
    clearance_legs: float
    swing_deg: float  # Of the arms.
    twist_deg: float  # Of the shoulders against the hips.
    lean_deg: float = 0.0  # This and the next three add to the person's bearing.
    arms_forward_deg: float = 0.0
    arms_out_deg: float = 0.0
    elbows_deg: float = 0.0
    looking_deg: float = 0.0  # How far to one side the head may be turned.
    bearing: Bearing = Bearing()

    def personal(
        self, rng: np.random.Generator, bearing: Bearing, leg_m: float, speed_m_s: float | None
    ) -> "Gait":
        """This gait as one person does it. Stride and step rate each grow as the root of the speed."""
        haste = speed_m_s / self.speed_m_s * TYPICAL_LEG_M / leg_m if speed_m_s else rng.uniform(0.75, 1.1)
        stride = min(max(math.sqrt(haste), 0.45), 1.08) * rng.uniform(0.96, 1.02)
        elbows_deg = np.add(bearing.elbows_deg, self.elbows_deg * rng.uniform(0.8, 1.15))
        return replace(
            self,
            cycle_legs=self.cycle_legs * stride,
            drop_legs=self.drop_legs * stride**2,
            landing_deg=self.landing_deg * stride,
            push_deg=self.push_deg * stride,
            clearance_legs=self.clearance_legs * rng.uniform(0.85, 1.15),
            swing_deg=self.swing_deg * stride * rng.uniform(0.65, 1.25),
            bearing=replace(
                bearing,
                lean_deg=bearing.lean_deg + self.lean_deg * rng.uniform(0.75, 1.2),
                gaze_deg=bearing.gaze_deg + self.looking_deg * rng.choice([-1, 1]) * rng.uniform(0.5, 1),
                arms_forward_deg=bearing.arms_forward_deg + self.arms_forward_deg,
                arms_out_deg=bearing.arms_out_deg + self.arms_out_deg,
                elbows_deg=(elbows_deg[0], elbows_deg[1]),
            ),
        )

    def at(self, phase: float) -> Posture:
        left_leads = math.cos(2 * math.pi * (phase + 0.3 - self.stance / 2))  # 1 with that thigh foremost.
        hips_deg, swing_deg = -0.8 * self.twist_deg * left_leads, self.swing_deg * left_leads
        rotations = self.bearing.upper_body(
            self.twist_deg * left_leads, [-swing_deg, swing_deg], yaw(hips_deg)
        )
        hips_z = self.hips_legs - self.drop_legs * math.sin(2 * math.pi * (phase - self.stance / 2)) ** 2
        heights = []
        for side, foot_phase in zip(SIDES, (phase % 1, (phase + 0.5) % 1), strict=True):
            ankle, toes_up_deg = self._foot(foot_phase)
            hip = complex(-side.sign * HALF_HIPS_LEGS * math.sin(math.radians(hips_deg)), hips_z - _HEEL.imag)
            self._bend_leg(rotations, side, ankle - hip, toes_up_deg)
            heights.append(_sole_height(ankle, toes_up_deg))
        return Posture(rotations, max(0.0, min(heights)))

    def _foot(self, phase: float) -> tuple[complex, float]:
        """The ankle, from the ground under the pelvis, and the foot's angle, ``phase`` after it lands."""
        if phase <= self.stance:
            return self._planted(phase)
        share = (phase - self.stance) / (1 - self.stance)
        (start, start_deg), (end, end_deg) = self._planted(self.stance), self._planted(0)
        eased = share * share * (3 - 2 * share)
        # The foot leaves and lands with some of the ground's backward speed.
        drag = -0.45 * self.cycle_legs * (1 - self.stance) * share * (1 - share) * (1 - 2 * share)
        lift = self.clearance_legs * math.sin(math.pi * share**0.75)
        trailing_deg = (170 * lift - 14 * math.sin(math.pi * share)) * (1 - share)
        toes_up_deg = start_deg + eased * (end_deg - start_deg) - trailing_deg
        ankle = start + eased * (end - start) + complex(drag, lift)
        scuffing = _TOE_CLEARANCE_LEGS * math.sqrt(math.sin(math.pi * share)) - _sole_height(
            ankle, toes_up_deg
        )
        return ankle + 1j * max(0.0, scuffing), toes_up_deg

    def _planted(self, phase: float) -> tuple[complex, float]:
        """The foot rocks on its heel, lies flat, and rises on its toe."""
        share = phase / self.stance
        toes_up_deg = self.landing_deg * max(0.0, 1 - share / 0.2) ** 1.5
        toes_up_deg -= self.push_deg * max(0.0, (share - 0.5) / 0.5) ** 1.8
        pivot = _HEEL if toes_up_deg > 0 else _TOE
        flat_ankle_x = self.cycle_legs * (self.ahead * self.stance - phase)
        return flat_ankle_x + pivot.real - pivot * _turn(toes_up_deg), toes_up_deg

    def _bend_leg(self, rotations: np.ndarray, side: Side, reach: complex, toes_up_deg: float) -> None:
        length, shin_legs = min(abs(reach), 0.9995), 1 - THIGH_LEGS
        forward_deg = math.degrees(math.atan2(reach.real, -reach.imag))
        inwards = roll(-side.sign * 2.2)  # People walk on a narrower track than their hips.
        for bone, own, other, bend in (
            (side.thigh, THIGH_LEGS, shin_legs, 1),
            (side.shin, shin_legs, THIGH_LEGS, -1),
        ):
            off_line_deg = math.degrees(math.acos((own**2 + length**2 - other**2) / (2 * own * length)))
            rotations[bone] = inwards @ pitch(-forward_deg - bend * off_line_deg)
        rotations[side.foot] = yaw(side.sign * self.bearing.toes_out_deg) @ pitch(-toes_up_deg)


def _sole_height(ankle: complex, toes_up_deg: float) -> float:
    return min((ankle + point * _turn(toes_up_deg)).imag for point in (_HEEL, _TOE))


def _turn(angle_deg: float) -> complex:
    return cmath.rect(1, math.radians(angle_deg))


_WALK = Gait(
    speed_m_s=1.35,
    cycle_legs=1.62,
    stance=0.6,
    ahead=0.35,
    hips_legs=0.994,
    drop_legs=0.04,
    landing_deg=18,
    push_deg=48,
    clearance_legs=0.02,
    swing_deg=21,
    twist_deg=5,
    lean_deg=1.5,
)
GAIT_CYCLES = {
    "walk": _WALK,
    "run": Gait(
        speed_m_s=2.7,
        cycle_legs=2.35,
        stance=0.36,
        ahead=0.3,
        hips_legs=0.935,
        drop_legs=-0.06,
        landing_deg=9,
        push_deg=48,
        clearance_legs=0.25,
        swing_deg=26,
        twist_deg=10,
        lean_deg=7,
        arms_forward_deg=-13,
        arms_out_deg=5,
        elbows_deg=78,
    ),
    # Brisk, with an eye on the traffic.
    "cross": replace(_WALK, speed_m_s=1.5, swing_deg=24, lean_deg=3, elbows_deg=10, looking_deg=50),
    "sneak": Gait(
        speed_m_s=0.6,
        cycle_legs=1.25,
        stance=0.64,
        ahead=0.55,
        hips_legs=0.82,
        drop_legs=0.01,
        landing_deg=6,
        push_deg=38,
        clearance_legs=0.09,
        swing_deg=10,
        twist_deg=6,
        lean_deg=28,
        arms_forward_deg=4,
        arms_out_deg=5,
        elbows_deg=58,
        looking_deg=20,
    ),
}
