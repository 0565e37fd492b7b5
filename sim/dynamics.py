"""Kinematic vehicles, and collisions between their footprints."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from .geometry import Pose

STEP_S = 0.05
EGO_SIZE_M = np.array([4.36, 1.82, 1.58])
TOP_SPEED_M_S = 60.0
_WHEELBASE_M = 2.7
_FULL_THROTTLE_M_S2 = 3.0
_FULL_LOCK_RAD = math.radians(35)
_BRAKE_RISE_S = 0.2  # From no braking to full pressure.


@dataclass(frozen=True)
class Control:
    throttle: float = 0.0  # 0 to 1. With neither pedal down, the speed holds.
    brake: float = 0.0  # 0 to 1.
    steering: float = 0.0  # -1 (right) to 1 (left).


@dataclass(frozen=True)
class Vehicle:
    """A kinematic bicycle, placed by the centre of its footprint."""

    x_m: float
    y_m: float
    yaw_rad: float
    speed_m_s: float
    brake_pressure: float = 0.0

    @property
    def pose(self) -> Pose:
        return Pose.at(self.x_m, self.y_m, 0, self.yaw_rad)

    def advanced(self, control: Control, grip_m_s2: float, duration_s: float = STEP_S) -> Vehicle:
        """The state one step later. Tyres give at most ``grip_m_s2``, in braking and in turning."""
        pressure = min(control.brake, self.brake_pressure + duration_s / _BRAKE_RISE_S)
        braking_m_s2 = grip_m_s2 * (self.brake_pressure + pressure) / 2
        acceleration_m_s2 = control.throttle * _FULL_THROTTLE_M_S2 - braking_m_s2
        speed_m_s = min(max(self.speed_m_s + acceleration_m_s2 * duration_s, 0.0), TOP_SPEED_M_S)
        moving_s = (
            self.speed_m_s / -acceleration_m_s2 if speed_m_s == 0 and acceleration_m_s2 < 0 else duration_s
        )
        distance_m = (self.speed_m_s + speed_m_s) / 2 * moving_s

        tightest_per_m = grip_m_s2 / max(self.speed_m_s, 1e-3) ** 2
        curvature_per_m = math.tan(control.steering * _FULL_LOCK_RAD) / _WHEELBASE_M
        curvature_per_m = min(max(curvature_per_m, -tightest_per_m), tightest_per_m)
        slip_rad = math.atan(curvature_per_m * _WHEELBASE_M / 2)
        turn_rad = distance_m * curvature_per_m * math.cos(slip_rad)
        course_rad = self.yaw_rad + slip_rad + turn_rad / 2
        x_m, y_m = self.x_m + distance_m * math.cos(course_rad), self.y_m + distance_m * math.sin(course_rad)
        return Vehicle(x_m, y_m, self.yaw_rad + turn_rad, speed_m_s, pressure)

    def towards(self, later: Vehicle, share: float) -> Vehicle:
        """The state a share of the way to a later one."""
        names = ("x_m", "y_m", "yaw_rad", "speed_m_s")
        return replace(
            later, **{n: getattr(self, n) + share * (getattr(later, n) - getattr(self, n)) for n in names}
        )


def road_grip_m_s2(wetness: float) -> float:
    return 8.5 - 3.0 * wetness


def first_contact(start_m: np.ndarray, end_m: np.ndarray, obstacles_m: np.ndarray) -> np.ndarray:
    """When a moving rectangle (4, 2) first touches each of some still ones (n, 4, 2).

    Times are shares of the move, and inf where there is no contact. The whole move is swept, by
    separating axes, so no speed is high enough to pass through an obstacle.
    """
    motion_m = end_m.mean(axis=0) - start_m.mean(axis=0)
    mover_m = np.broadcast_to(end_m - motion_m, obstacles_m.shape)
    axes = np.concatenate([np.diff(mover_m[:, :3], axis=1), np.diff(obstacles_m[:, :3], axis=1)], axis=1)
    mover, obstacle = axes @ mover_m.transpose(0, 2, 1), axes @ obstacles_m.transpose(0, 2, 1)
    rate = axes @ motion_m
    rate = np.where(rate == 0, 1e-30, rate)
    times = (
        np.stack([obstacle.min(axis=2) - mover.max(axis=2), obstacle.max(axis=2) - mover.min(axis=2)]) / rate
    )
    enters, leaves = times.min(axis=0).max(axis=1).clip(min=0), times.max(axis=0).min(axis=1).clip(max=1)
    return np.where(enters <= leaves, enters, np.inf)


def gap_m(one_m: np.ndarray, other_m: np.ndarray) -> float:
    """The distance between two rectangles (4, 2); 0 if they overlap."""
    if first_contact(one_m, one_m, other_m[None])[0] == 0:
        return 0.0

    def corners_to_sides_m(corners_m: np.ndarray, outline_m: np.ndarray) -> float:
        sides_m, offsets_m = np.roll(outline_m, -1, axis=0) - outline_m, corners_m[:, None] - outline_m
        along = ((offsets_m * sides_m).sum(axis=2) / (sides_m**2).sum(axis=1)).clip(0, 1)
        return float(np.linalg.norm(offsets_m - along[..., None] * sides_m, axis=2).min())

    return min(corners_to_sides_m(one_m, other_m), corners_to_sides_m(other_m, one_m))
