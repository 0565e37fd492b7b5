"""Following obstacles from frame to frame, on the road ahead."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..sim.geometry import Camera

_FARTHEST_M = 150.0
_WIDEST_SINGLE_M = 4.0
_SIGHTINGS_TO_CONFIRM = 2
_LONGEST_UNSEEN_S = 0.6
_BOX_ERROR = 0.05  # Of a box's lower edge, as a share of its distance from the horizon.
_SPEED_SPREAD_M_S = 2.0  # An obstacle is taken to stand still until its range shows otherwise.
_ACCELERATION_M_S2 = 2.0
_STRIDE_M = 0.12  # How far swinging limbs move the middle of a box.
_WIDEST_CROSSING_M = 1.4  # Less than a car: the box of a parked one drifts sideways as it comes nearer.


@dataclass(frozen=True)
class Sighting:
    """Where a box stands, measured from the middle of the ego's front bumper."""

    range_m: float
    right_m: float  # Its edges, positive to the left.
    left_m: float
    is_cut_off: bool = False  # By the picture's lower edge, so that the obstacle may be nearer.
    is_at_side: bool = False  # Of the picture, so that the obstacle may be wider.

    @property
    def middle_m(self) -> float:
        return (self.right_m + self.left_m) / 2


def locate(xyxy: np.ndarray, camera: Camera) -> list[Sighting]:
    """Stand each box's lower edge on a flat road. ``camera`` is given in the bumper's frame.

    This needs no guess at an object's size, so it holds whatever class the detector names. Boxes come
    most confident first. A very wide one around better ones is left out: detectors that learnt from
    COCO's crowd labels draw one box around the parked cars of both kerbs, and the empty lane between.
    """
    sightings, ray_from_pixel, eye_m = [], camera.ray_from_pixel, camera.pose.position_m
    for index, (left, _, right, bottom) in enumerate(xyxy):
        rays = np.array([[left, bottom, 1], [right, bottom, 1]]) @ ray_from_pixel.T
        if rays[0, 2] < -eye_m[2] / _FARTHEST_M:
            (range_m, left_m, _), (_, right_m, _) = eye_m - rays * eye_m[2] / rays[:, 2:]
            if left_m - right_m > _WIDEST_SINGLE_M and _count_inside(xyxy[index], xyxy[:index]) >= 2:
                continue
            is_at_side = left < 0.01 * camera.width_px or right > 0.99 * camera.width_px
            sightings.append(Sighting(range_m, right_m, left_m, bottom > 0.99 * camera.height_px, is_at_side))
    return sightings


def _count_inside(xyxy: np.ndarray, others_xyxy: np.ndarray) -> int:
    centres = (others_xyxy[:, :2] + others_xyxy[:, 2:]) / 2
    return int(((centres > xyxy[:2]) & (centres < xyxy[2:])).all(axis=1).sum())


class Motion:
    """A Kalman filter over an obstacle's place along one axis, and its own speed along it."""

    def __init__(self, place_m: float, variance_m2: float) -> None:
        self.state, self.covariance = np.array([place_m, 0.0]), np.diag([variance_m2, _SPEED_SPREAD_M_S**2])

    @property
    def speed_spread_m_s(self) -> float:
        return self.covariance[1, 1] ** 0.5

    def predict(self, ego_speed_m_s: float, step_s: float) -> None:
        transition = np.array([[1, step_s], [0, 1]])
        jolt = _ACCELERATION_M_S2 * np.array([step_s**2 / 2, step_s])
        self.state = transition @ self.state - [ego_speed_m_s * step_s, 0]
        self.covariance = transition @ self.covariance @ transition.T + np.outer(jolt, jolt)

    def correct(self, place_m: float, variance_m2: float) -> None:
        gain = self.covariance[0] / (self.covariance[0, 0] + variance_m2)
        self.state = self.state + gain * (place_m - self.state[0])
        self.covariance = self.covariance - np.outer(gain, self.covariance[0])


class Track:
    """One obstacle's motion along the road and across it."""

    def __init__(self, first: Sighting) -> None:
        self.latest, self.sightings, self.unseen_s = first, 1, 0.0
        self.along = Motion(first.range_m, _range_variance_m2(first))
        self.across = Motion(first.middle_m, _middle_variance_m2(first))

    @property
    def crossing_speed_m_s(self) -> float:
        """To the left. It is 0 unless the obstacle is narrow, seen whole, and clearly on the move."""
        speed_m_s, latest = self.across.state[1], self.latest
        is_narrow = latest.left_m - latest.right_m < _WIDEST_CROSSING_M and not latest.is_at_side
        return speed_m_s if is_narrow and abs(speed_m_s) > 1.5 * self.across.speed_spread_m_s else 0.0

    def time_to_collision_s(self, ego_speed_m_s: float) -> float:
        """Boxes drift, so the obstacle is credited only with the speed that exceeds its uncertainty."""
        range_m, speed_m_s = self.along.state
        speed_m_s = np.sign(speed_m_s) * max(0.0, abs(speed_m_s) - self.along.speed_spread_m_s)
        return range_m / (ego_speed_m_s - speed_m_s) if ego_speed_m_s > speed_m_s else np.inf

    def enters_path(self, half_width_m: float, within_s: float) -> bool:
        """Whether it is in the ego's path, or will have been by then."""
        shift_m = self.crossing_speed_m_s * (self.unseen_s + max(within_s, 0))
        right_m, left_m = self.latest.right_m + min(shift_m, 0), self.latest.left_m + max(shift_m, 0)
        return right_m < half_width_m and left_m > -half_width_m

    def predict(self, ego_speed_m_s: float, step_s: float) -> None:
        self.along.predict(ego_speed_m_s, step_s)
        self.across.predict(0, step_s)
        self.unseen_s += step_s

    def mismatch(self, sighting: Sighting) -> float:
        """Distance from where the obstacle is expected; above 1, the sighting is of something else."""
        middle_m, range_m = (
            self.latest.middle_m + self.crossing_speed_m_s * self.unseen_s,
            self.along.state[0],
        )
        sideways_m, lengthways_m = abs(sighting.middle_m - middle_m), abs(sighting.range_m - range_m)
        return max(sideways_m / 1.2, lengthways_m / (2.5 + 0.3 * abs(range_m)))

    def correct(self, sighting: Sighting) -> None:
        range_m = min(sighting.range_m, self.along.state[0]) if sighting.is_cut_off else sighting.range_m
        self.along.correct(range_m, _range_variance_m2(sighting))
        self.across.correct(sighting.middle_m, _middle_variance_m2(sighting))
        self.latest, self.sightings, self.unseen_s = sighting, self.sightings + 1, 0.0


class Tracker:
    def __init__(self, step_s: float) -> None:
        self._step_s = step_s
        self._tracks: list[Track] = []

    def update(self, sightings: list[Sighting], ego_speed_m_s: float) -> list[Track]:
        """Take one frame's sightings, and return the tracks that have been seen often enough to act on."""
        for track in self._tracks:
            track.predict(ego_speed_m_s, self._step_s)
        mismatch = np.reshape(
            [[t.mismatch(s) for s in sightings] for t in self._tracks], (len(self._tracks), len(sightings))
        )
        unmatched = dict(enumerate(sightings))
        for row, column in zip(*linear_sum_assignment(mismatch.clip(max=1)), strict=True):
            if mismatch[row, column] < 1:
                self._tracks[row].correct(unmatched.pop(column))
        self._tracks = [track for track in self._tracks if track.unseen_s <= _LONGEST_UNSEEN_S + 1e-9]
        self._tracks += map(Track, unmatched.values())
        return [track for track in self._tracks if track.sightings >= _SIGHTINGS_TO_CONFIRM]


def _range_variance_m2(sighting: Sighting) -> float:
    # The second term is the error of a fixed number of pixels, which grows with the square of the range.
    return (0.2 + _BOX_ERROR * abs(sighting.range_m) + 0.003 * sighting.range_m**2) ** 2


def _middle_variance_m2(sighting: Sighting) -> float:
    """A box's bearing is good, so an error in its range moves it sideways too."""
    bearing = sighting.middle_m / max(abs(sighting.range_m), 1.0)
    return _STRIDE_M**2 + bearing**2 * _range_variance_m2(sighting)
