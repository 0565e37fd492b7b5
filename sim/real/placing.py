"""Choosing where in a photo an actor stands."""

import math
from itertools import product

import numpy as np

from ..geometry import Camera, Pose
from ..settings import WorldSettings
from .backdrop import Backdrop

_MOST_HIDDEN = 0.4
_CANDIDATES = 48
_KEEP_DISTANCE = 16  # So many candidates share the first distance drawn, which keeps distances even.
_OTHER_DISTANCE_COST = 0.2
_TOLERATED_CLUTTER = 0.3
_TOLERATED_CUT = 0.1
_LEAST_WIDTH_IN_VIEW = 0.75
_UNIT_BOX = np.array(list(product([-0.5, 0.5], [-0.5, 0.5], [0, 1])))


def choose_place(
    backdrop: Backdrop, size_m: np.ndarray, settings: WorldSettings, rng: np.random.Generator
) -> Pose | None:
    """A random pose in the vehicle's frame, or None if the lens and the annotated objects leave no room."""
    camera, views = backdrop.camera, settings.views
    range_m = rng.uniform(*views.distance_m, _CANDIDATES)
    range_m[:_KEEP_DISTANCE] = range_m[0]
    if views.layout == "orbit":
        half_fov_rad = math.atan(camera.width_px / 2 / camera.focal_px[0])
        # Some bearings are kept near the middle, for an actor that fills the picture.
        bearing_rad = rng.uniform(-1, 1, _CANDIDATES) * half_fov_rad * np.resize([1, 1, 1, 0.3], _CANDIDATES)
        yaw_rad = bearing_rad + math.pi - math.radians(rng.uniform(*views.azimuth_deg))
    else:
        bearing_rad = np.arcsin((rng.uniform(*settings.case.offset_m, _CANDIDATES) / range_m).clip(-1, 1))
        yaw_rad = np.full(_CANDIDATES, math.radians(rng.uniform(*settings.case.heading_deg)))
    bearing_rad, yaw_rad = bearing_rad + camera.pose.yaw_rad, yaw_rad + camera.pose.yaw_rad
    places_m = camera.pose.position_m[:2] + (range_m * [np.cos(bearing_rad), np.sin(bearing_rad)]).T
    places_m = np.column_stack([places_m, backdrop.boxes.ground_height_m(places_m)])

    corners_m = box_corners_m(places_m, yaw_rad, size_m)
    xyxy, cut_off = rectangles_in_view(camera, corners_m)
    hidden, overlap = backdrop.sightings.overlaps(xyxy, range_m)
    feet_m = np.concatenate([corners_m[:, ::2], places_m[:, None]], axis=1)
    cost = (backdrop.clutter_at(feet_m).mean(axis=1) - _TOLERATED_CLUTTER).clip(0)
    cost += 20 * cut_off + 3 * hidden + overlap / 2
    cost[_KEEP_DISTANCE:] += _OTHER_DISTANCE_COST
    is_in_view = (xyxy[:, 2:] > xyxy[:, :2]).all(axis=1) & (hidden <= _MOST_HIDDEN)
    is_in_view &= cut_off <= cut_off.min() + _TOLERATED_CUT
    for index in np.flatnonzero(is_in_view)[cost[is_in_view].argsort(kind="stable")]:
        pose = Pose(places_m[index], Pose.at(yaw_rad=yaw_rad[index]).rotation)
        if backdrop.boxes.has_room_for(pose, size_m):
            return pose
    return None


def box_corners_m(places_m: np.ndarray, yaw_rad: np.ndarray, size_m: np.ndarray) -> np.ndarray:
    """The corners (n, 8, 3) of upright boxes at places (n, 3). Every other one is on the ground."""
    (x_m, y_m, z_m), cos, sin = (_UNIT_BOX * size_m).T, np.cos(yaw_rad)[:, None], np.sin(yaw_rad)[:, None]
    turned_m = np.broadcast_arrays(cos * x_m - sin * y_m, sin * x_m + cos * y_m, z_m)
    return places_m[:, None] + np.stack(turned_m, axis=2)


def rectangles_in_view(camera: Camera, corners_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where boxes (n, 8, 3) are in the picture, and by what share each falls short of a fair view.

    A fair view holds most of a box's width, and the upper half of its upright axis.
    """
    size_px = np.array([camera.width_px, camera.height_px] * 2)
    axes_m = corners_m.reshape(-1, 4, 2, 3).mean(axis=1)
    whole, axis = (camera.bounds_px(each).clip(-10 * size_px, 10 * size_px) for each in (corners_m, axes_m))
    xyxy, top_px, bottom_px = whole.clip(0, size_px), axis[:, 1], axis[:, 3]
    width_share = (xyxy[:, 2] - xyxy[:, 0]) / (whole[:, 2] - whole[:, 0]).clip(1e-9)
    outside_px = (-top_px).clip(0) + ((top_px + bottom_px) / 2 - camera.height_px).clip(0)
    return xyxy, (_LEAST_WIDTH_IN_VIEW - width_share).clip(0) + outside_px / (bottom_px - top_px).clip(1e-9)
