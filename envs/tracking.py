"""Following obstacles from frame to frame, on the road ahead."""

from dataclasses import dataclass, field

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


@dataclass(frozen=True)
class Sighting:
    """Where a box stands, measured from the middle of the ego's front bumper."""

    range_m: float
    right_m: float  # Its edges, positive to the left.
    left_m: float
    is_cut_off: bool = False  # By the picture's lower edge, so that the obstacle may be nearer.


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
            sightings.append(Sighting(range_m, right_m, left_m, bottom > 0.99 * camera.height_px))
    return sightings


def _count_inside(xyxy: np.ndarray, others_xyxy: np.ndarray) -> int:
    centres = (others_xyxy[:, :2] + others_xyxy[:, 2:]) / 2
    return int(((centres > xyxy[:2]) & (centres < xyxy[2:])).all(axis=1).sum())


@dataclass
class Track:
    """A Kalman filter over an obstacle's range and its own speed along the road."""

    latest: Sighting
    sightings: int = 1
    unseen_s: float = 0.0
    state: np.ndarray = field(init=False)
    covariance: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.state = np.array([self.latest.range_m, 0.0])
        self.covariance = np.diag([_range_variance_m2(self.latest), _SPEED_SPREAD_M_S**2])

    def time_to_collision_s(self, ego_speed_m_s: float) -> float:
        """Boxes drift, so the obstacle is credited only with the speed that exceeds its uncertainty."""
        range_m, speed_m_s = self.state
        speed_m_s = np.sign(speed_m_s) * max(0.0, abs(speed_m_s) - self.covariance[1, 1] ** 0.5)
        return range_m / (ego_speed_m_s - speed_m_s) if ego_speed_m_s > speed_m_s else np.inf

    def predict(self, ego_speed_m_s: float, step_s: float) -> None:
        transition, jolt = (
            np.array([[1, step_s], [0, 1]]),
            _ACCELERATION_M_S2 * np.array([step_s**2 / 2, step_s]),
        )
        self.state = transition @ self.state - [ego_speed_m_s * step_s, 0]
        self.covariance = transition @ self.covariance @ transition.T + np.outer(jolt, jolt)
        self.unseen_s += step_s

    def mismatch(self, sighting: Sighting) -> float:
        """Distance from where the obstacle is expected; above 1, the sighting is of something else."""
        sideways_m = abs(sighting.left_m + sighting.right_m - self.latest.left_m - self.latest.right_m) / 2
        return max(sideways_m / 1.2, abs(sighting.range_m - self.state[0]) / (2.5 + 0.3 * abs(self.state[0])))

    def correct(self, sighting: Sighting) -> None:
        gain = self.covariance[0] / (self.covariance[0, 0] + _range_variance_m2(sighting))
        surprise_m = sighting.range_m - self.state[0]
        self.state = self.state + gain * (min(surprise_m, 0.0) if sighting.is_cut_off else surprise_m)
        self.covariance = self.covariance - np.outer(gain, self.covariance[0])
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
