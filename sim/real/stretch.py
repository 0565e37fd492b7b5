"""Choosing the stretch of a logged path on which a drive takes place."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..drive import Drive
from ..dynamics import EGO_SIZE_M, Control
from ..geometry import Pose
from .album import Shot
from .placing import box_corners_m, rectangles_in_view
from .route import Route
from .tables import Tables

BUMPER = Pose.at(3.43)
"""Of nuScenes' Renault Zoe, in the vehicle's frame, which starts at the rear axle."""
CENTRE = BUMPER.carrying(Pose.at(-EGO_SIZE_M[0] / 2))

_STRETCHES_TRIED = 16
_LOOKS = 5


@dataclass(frozen=True)
class Stretch:
    """Lays the road's frame of a ``Drive`` along a route. Its methods take poses in that frame."""

    route: Route
    origin_m: float  # How far along the route the road's x is 0.

    def to_world(self, pose: Pose) -> Pose:
        return self.route.to_world(Pose.at(self.origin_m).carrying(pose))

    def vehicle(self, ego: Pose) -> Pose:
        """The world pose of the vehicle's frame."""
        return self.route.pose_at(self.origin_m + _axle_x_m(ego))

    def photo(self, ego: Pose) -> str:
        return self.route.nearest_photo(self.origin_m + _axle_x_m(ego))


class _Look(NamedTuple):
    """A moment of an unbraked drive, in the road's frame."""

    ego: Pose
    actor: Pose


class _Faults(NamedTuple):
    """The worst first. They are rounded, so that stretches which are about as good are equally likely."""

    blocked: float  # The share of the actor that annotated objects hide or stand in.
    bend_m: int  # How far the path carries the actor aside.
    ends_early: bool  # Whether the photos run out in the first half.


def choose_stretch(
    tables: Tables, drive: Drive, actor_size_m: np.ndarray, headway_s: float, rng: np.random.Generator
) -> Stretch:
    """The first faultless one of a few random stretches, or else the best."""
    looks, scenes, tried = _rehearse(drive, headway_s), tables.drivable_scenes, []
    approach_m = -_axle_x_m(looks[0].ego)
    for _ in range(_STRETCHES_TRIED):
        route = Route(*tables.log(scenes[rng.integers(len(scenes))]))
        first_m, last_m = route.photographed_m
        start_m = rng.uniform(first_m, max(first_m, last_m - approach_m))
        stretch, blocked, bend_m = Stretch(route, start_m + approach_m), 0.0, 0.0
        for ego, actor in looks:
            pose = stretch.to_world(actor).relative_to(stretch.vehicle(ego))
            blocked += _blocked_share(tables.shot(stretch.photo(ego)), pose, actor_size_m) / len(looks)
            bend_m = max(bend_m, abs(pose.position_m[1] - actor.position_m[1]))
        faults = _Faults(round(blocked, 1), int(bend_m), last_m < start_m + approach_m / 2)
        if not any(faults):
            return stretch
        tried.append((faults, stretch))
    return min(tried, key=lambda each: each[0])[1]


def _rehearse(drive: Drive, headway_s: float) -> Sequence[_Look]:
    rehearsal, looks = copy.copy(drive), [_Look(drive.state.ego_pose, drive.actor.pose)]
    while len(looks) < _LOOKS:
        rehearsal.advance(Control(), headway_s / _LOOKS)
        looks.append(_Look(rehearsal.state.ego_pose, rehearsal.actor.pose))
    return looks


def _blocked_share(shot: Shot, pose: Pose, size_m: np.ndarray) -> float:
    if not shot.boxes:
        return 0.0
    if not shot.boxes.has_room_for(pose, size_m):
        return 1.0
    place_m, camera = pose.position_m[None], shot.camera
    xyxy, _ = rectangles_in_view(camera, box_corners_m(place_m, np.array([pose.yaw_rad]), size_m))
    range_m = np.linalg.norm((place_m - camera.pose.position_m)[:, :2], axis=1)
    return float(shot.boxes.seen_by(camera).overlaps(xyxy, range_m)[0][0])


def _axle_x_m(ego: Pose) -> float:
    return float(ego.position_m[0] - CENTRE.position_m[0])
