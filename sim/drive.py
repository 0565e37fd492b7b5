"""One drive towards the actor, in the road's frame: x runs along the ego's path, and y to its left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .backend import DriveState
from .cast import Cast, Performer
from .dynamics import EGO_SIZE_M, STEP_S, Control, Vehicle, first_contact, gap_m
from .frame import Actor
from .geometry import Pose, footprint_m
from .settings import CaseSettings


@dataclass(frozen=True)
class Course:
    """A straight run: the actor waits, speeds up evenly, and passes the meeting point at a set time."""

    meeting: Pose
    meeting_s: float
    speed_m_s: float = 0.0
    approach_m: float = 0.0  # From where it waits to the meeting point.
    speed_up_m: float = 0.0

    def progress(self, time_s: float) -> tuple[float, float]:
        """How far it has come, and its speed as a share of the full one."""
        if self.speed_m_s == 0:
            return self.approach_m, 0.0
        speed_up_m = min(self.speed_up_m, self.approach_m)
        # Speeding up takes as long as twice the distance would at full speed.
        at_full_speed_m = max(0.0, self.approach_m + speed_up_m + self.speed_m_s * (time_s - self.meeting_s))
        if at_full_speed_m >= 2 * speed_up_m:
            return at_full_speed_m - speed_up_m, float(at_full_speed_m > 0)
        pace = at_full_speed_m / (2 * speed_up_m)
        return speed_up_m * pace**2, pace

    def pose_at(self, time_s: float) -> Pose:
        return self.meeting.carrying(Pose.at(self.progress(time_s)[0] - self.approach_m))


class Drive:
    """The ego, at ``speed_m_s``, and an actor whom it meets at ``meeting_m`` (x, y) unless it brakes.

    ``obstacles_m`` are the footprints (4, 2) of whatever else it can hit.
    """

    def __init__(
        self,
        case: CaseSettings,
        cast: Cast,
        rng: np.random.Generator,
        speed_m_s: float,
        meeting_m: tuple[float, float],
        grip_m_s2: float,
        obstacles_m: Sequence[np.ndarray] = (),
    ) -> None:
        meeting = meeting_pose(case, meeting_m, rng)
        actor_m_s = rng.uniform(*case.actor_speed_kmh) / 3.6 if case.actor_moves else 0.0
        approach_m = case.run_up_m + (meeting.position_m[1] - meeting_m[1]) * meeting.rotation[1, 0]
        self._course = Course(meeting, case.headway_s, actor_m_s, max(0.0, approach_m), case.speed_up_m)
        self._performer: Performer = cast.draw(rng, actor_m_s)
        nearest_x_m = footprint_m(meeting, self._performer.size_m)[:, 0].min()
        start_x_m = nearest_x_m - speed_m_s * case.headway_s - EGO_SIZE_M[0] / 2
        self._ego, self._grip_m_s2 = Vehicle(start_x_m, meeting_m[1], 0.0, speed_m_s), grip_m_s2
        self._obstacles_m, self._time_s, self._travelled_m = np.reshape(obstacles_m, (-1, 4, 2)), 0.0, 0.0
        self._hit: Literal["actor", "scenery"] | None = None
        self._shown: tuple[tuple[float, float], Actor] | None = None

    @property
    def state(self) -> DriveState:
        ego_m, actor_m = footprint_m(self._ego.pose, EGO_SIZE_M), self._actor_outline_m(self._time_s)
        gap = 0.0 if self._hit == "actor" else gap_m(ego_m, actor_m)
        return DriveState(
            self._time_s, self._ego.pose, self._ego.speed_m_s, self._travelled_m, gap, self._hit
        )

    @property
    def actor(self) -> Actor:
        """As it is now. While it stands still this is one object, so that a scene can keep its shadow."""
        progress = self._course.progress(self._time_s)
        if self._shown is None or self._shown[0] != progress:
            pose = self._course.pose_at(self._time_s)
            self._shown = progress, Actor(1, self._performer.posed(*progress), pose)
        return self._shown[1]

    def advance(self, control: Control, duration_s: float) -> None:
        """Hold the controls for a time, or until a collision."""
        for _ in range(round(duration_s / STEP_S)):
            if self._hit:
                break
            ego, share = self._ego.advanced(control, self._grip_m_s2), 1.0
            start_m, end_m = footprint_m(self._ego.pose, EGO_SIZE_M), footprint_m(ego.pose, EGO_SIZE_M)
            actor_m, actor_later_m = (self._actor_outline_m(self._time_s + step_s) for step_s in (0, STEP_S))
            # Seen from the actor, only the ego moves.
            actor_motion_m = (actor_later_m - actor_m).mean(axis=0)
            with_actor = first_contact(start_m, end_m - actor_motion_m, actor_m[None])
            contacts = np.concatenate([with_actor, first_contact(start_m, end_m, self._obstacles_m)])
            if contacts.min() <= 1:
                share, self._hit = float(contacts.min()), "scenery" if contacts.argmin() else "actor"
                ego = self._ego.towards(ego, share)
            self._travelled_m += math.hypot(ego.x_m - self._ego.x_m, ego.y_m - self._ego.y_m)
            self._ego, self._time_s = ego, round(self._time_s + share * STEP_S, 9)

    def _actor_outline_m(self, time_s: float) -> np.ndarray:
        return footprint_m(self._course.pose_at(time_s), self._performer.size_m)


def meeting_pose(case: CaseSettings, path_m: tuple[float, float], rng: np.random.Generator) -> Pose:
    """Where the actor is when an unbraked ego reaches it, beside a point (x, y) of the ego's path."""
    y_m = path_m[1] + rng.uniform(*case.offset_m)
    return Pose.at(path_m[0], y_m, 0, math.radians(rng.uniform(*case.heading_deg)))
