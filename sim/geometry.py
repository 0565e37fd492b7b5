"""Poses and pinhole cameras.

The world and every body in it, cameras too, are right-handed: x forward, y left, z up, in metres.
Pixel coordinates start at the image's top-left corner, so the first pixel's centre is (0.5, 0.5).
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Pose:
    """Where a body is in the world."""

    position_m: np.ndarray  # (3,)
    rotation: np.ndarray  # (3, 3); the columns are the body's forward, left and up

    @classmethod
    def at(
        cls,
        x_m: float = 0.0,
        y_m: float = 0.0,
        z_m: float = 0.0,
        yaw_rad: float = 0.0,
        pitch_rad: float = 0.0,
    ) -> Pose:
        """A pose without roll. Positive yaw turns left; positive pitch looks up."""
        cos_yaw, sin_yaw = math.cos(yaw_rad), math.sin(yaw_rad)
        cos_pitch, sin_pitch = math.cos(pitch_rad), math.sin(pitch_rad)
        forward = (cos_pitch * cos_yaw, cos_pitch * sin_yaw, sin_pitch)
        left = (-sin_yaw, cos_yaw, 0.0)
        up = (-sin_pitch * cos_yaw, -sin_pitch * sin_yaw, cos_pitch)
        return cls(np.array([x_m, y_m, z_m], float), np.column_stack([forward, left, up]))

    @property
    def world_from_body(self) -> np.ndarray:
        """The pose as a (4, 4) matrix."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation, self.position_m
        return matrix

    @property
    def yaw_rad(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    def to_world(self, points_m: np.ndarray) -> np.ndarray:
        """Move points (..., 3) from the body's frame to the world's."""
        return points_m @ self.rotation.T + self.position_m

    def carrying(self, mounted: Pose) -> Pose:
        """The world pose of something whose pose on this body is ``mounted``."""
        return Pose(self.to_world(mounted.position_m), self.rotation @ mounted.rotation)

    def relative_to(self, other: Pose) -> Pose:
        """This pose in the frame of another body."""
        return Pose((self.position_m - other.position_m) @ other.rotation, other.rotation.T @ self.rotation)


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera that looks along its pose's x axis."""

    pose: Pose
    width_px: int
    height_px: int
    focal_px: tuple[float, float]
    centre_px: tuple[float, float]

    @classmethod
    def from_fov(cls, pose: Pose, width_px: int, height_px: int, fov_deg: float) -> Camera:
        """A centred camera with square pixels; ``fov_deg`` is the horizontal field of view."""
        focal_px = width_px / 2 / math.tan(math.radians(fov_deg) / 2)
        return cls(pose, width_px, height_px, (focal_px, focal_px), (width_px / 2, height_px / 2))

    @property
    def intrinsics(self) -> np.ndarray:
        """The usual (3, 3) matrix K, for points given as (right, down, forward)."""
        (focal_x, focal_y), (centre_x, centre_y) = self.focal_px, self.centre_px
        return np.array([[focal_x, 0, centre_x], [0, focal_y, centre_y], [0, 0, 1]])

    @property
    def pixel_from_world(self) -> np.ndarray:
        """The (3, 4) matrix that takes a world point to (column * depth, row * depth, depth)."""
        forward, left, up = self.pose.rotation.T
        linear = self.intrinsics @ np.stack([-left, -up, forward])
        return np.column_stack([linear, -linear @ self.pose.position_m])

    @property
    def ray_from_pixel(self) -> np.ndarray:
        """The (3, 3) matrix that takes (column, row, 1) to a world ray of depth 1."""
        return np.linalg.inv(self.pixel_from_world[:, :3])

    def project(self, points_m: np.ndarray) -> np.ndarray:
        """Pixel coordinates (..., 2) of world points (..., 3) in front of the camera."""
        matrix = self.pixel_from_world
        scaled = points_m @ matrix[:, :3].T + matrix[:, 3]
        return scaled[..., :2] / scaled[..., 2:]

    def bounds_px(self, points_m: np.ndarray) -> np.ndarray:
        """Boxes (..., 4), xyxy, around sets of points (..., n, 3); endless if one is behind the camera."""
        is_ahead = (points_m - self.pose.position_m) @ self.pose.rotation[:, 0] > 0
        with np.errstate(divide="ignore", invalid="ignore"):
            pixels = self.project(points_m)
        xyxy = np.concatenate([pixels.min(axis=-2), pixels.max(axis=-2)], axis=-1)
        return np.where(is_ahead.all(axis=-1)[..., None], xyxy, [-np.inf, -np.inf, np.inf, np.inf])

    def resized(self, width_px: int, height_px: int) -> Camera:
        """The same view on another pixel grid."""
        scale_x, scale_y = width_px / self.width_px, height_px / self.height_px
        focal_px = (self.focal_px[0] * scale_x, self.focal_px[1] * scale_y)
        centre_px = (self.centre_px[0] * scale_x, self.centre_px[1] * scale_y)
        return Camera(self.pose, width_px, height_px, focal_px, centre_px)

    def shrunk_to(self, longest_side_px: int | None) -> Camera:
        """The same view with no side longer than the limit, if there is one."""
        scale = min(1.0, (longest_side_px or math.inf) / max(self.width_px, self.height_px))
        return self.resized(max(1, round(self.width_px * scale)), max(1, round(self.height_px * scale)))

    def cropped(self, left: int, top: int, right: int, bottom: int) -> Camera:
        """The camera that sees only this rectangle of pixels."""
        centre_px = (self.centre_px[0] - left, self.centre_px[1] - top)
        return replace(self, width_px=right - left, height_px=bottom - top, centre_px=centre_px)

    def seen_from(self, body: Pose) -> Camera:
        """This camera in a body's frame. Moving the camera is cheaper than moving a mesh."""
        return replace(self, pose=self.pose.relative_to(body))

    def mounted_on(self, body: Pose) -> Camera:
        """This camera in the world, if it is given in a body's frame."""
        return replace(self, pose=body.carrying(self.pose))


def footprint_m(pose: Pose, size_m: np.ndarray) -> np.ndarray:
    """The four corners (4, 2) of a body's bounding box on the ground."""
    corners = np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]]) * size_m / 2
    return pose.to_world(corners)[:, :2]
