"""The annotated objects around a photo's camera: where they stand, and what they hide."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..datasets.photos import Objects
from ..dynamics import first_contact
from ..geometry import Camera, Pose, footprint_m
from ..mesh import Finish, Mesh, triangles_of_quads
from ..render.rasterise import NEAR_PLANE_M
from ..render.tiles import clipped_to_picture

# Four level rectangles from the bottom up: the height, length and width of each, as shares of the box's.
_CUBOID = ((0, 1, 1), (0.3, 1, 1), (0.6, 1, 1), (1, 1, 1))
_CYCLE = ((0, 0.95, 0.25), (0.45, 0.9, 0.6), (0.8, 0.4, 0.7), (1, 0.2, 0.3))
_SHAPES = {
    "car": ((0, 0.94, 0.92), (0.55, 0.97, 0.94), (0.65, 0.72, 0.88), (0.97, 0.45, 0.68)),
    "person": ((0, 0.5, 0.5), (0.5, 0.5, 0.7), (0.8, 0.45, 0.7), (0.97, 0.25, 0.25)),
    "traffic cone": ((0, 0.8, 0.8), (0.1, 0.65, 0.65), (0.5, 0.45, 0.45), (1, 0.15, 0.15)),
    "bicycle": _CYCLE,
    "motorcycle": _CYCLE,
}
_CORNERS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) / 2
_CLEARANCE_M = 0.2
_GROUND_REACH_M = 4.0  # How far around it a box tells the height of the ground.
_FLAT_GROUND_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Boxes:
    """Cuboids in the frame of the vehicle that took the photo."""

    base_m: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))  # (n, 3), the middle of the bottom
    rotation: np.ndarray = field(default_factory=lambda: np.zeros((0, 3, 3)))  # (n, 3, 3), as in a Pose
    size_m: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))  # (n, 3): length, width and height
    class_name: np.ndarray = field(default_factory=lambda: np.zeros(0, str))
    has_rider: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))

    def __len__(self) -> int:
        return len(self.base_m)

    @cached_property
    def occluders(self) -> Mesh | None:
        """Each object as a solid that is tighter than its box, for the classes whose shape is known."""
        if not len(self):
            return None
        shapes = np.array([_SHAPES.get(name, _CUBOID) for name in self.class_name], float)
        shapes[:, 0, 0] = -0.2  # A box that floats a little must not show feet beneath it.
        return Mesh.flat(_solids(self._rings_m(shapes)), Finish(0, 0, 0))

    def has_room_for(self, pose: Pose, size_m: np.ndarray) -> bool:
        """Whether an actor's footprint keeps clear of all the boxes'."""
        outline_m = footprint_m(pose, size_m + 2 * _CLEARANCE_M)
        return not len(self) or bool(first_contact(outline_m, outline_m, self._cuboids_m[:, 0, :, :2]).all())

    def ground_height_m(self, places_m: np.ndarray) -> np.ndarray:
        """The height at places (n, 2): that of the boxes nearby, and 0 away from them and at the vehicle."""
        bases_m = np.vstack([self.base_m, np.zeros(3)])
        squares_m2 = ((places_m[:, None] - bases_m[:, :2]) ** 2).sum(axis=2)
        weights = np.exp(-squares_m2 / (2 * _GROUND_REACH_M**2))
        return weights @ bases_m[:, 2] / (weights.sum(axis=1) + _FLAT_GROUND_WEIGHT)

    def seen_by(self, camera: Camera) -> Sightings:
        """The boxes that reach into the picture of a camera in the same frame."""
        triangles_m, matrix = _solids(self._cuboids_m), camera.pixel_from_world
        pieces, triangle = clipped_to_picture(
            triangles_m @ matrix[:, :3].T + matrix[:, 3], (camera.height_px, camera.width_px), NEAR_PLANE_M
        )
        box, pixels = triangle * len(self) // max(len(triangles_m), 1), pieces[..., :2] / pieces[..., 2:]
        low, high = np.full((len(self), 2), np.inf), np.full((len(self), 2), -np.inf)
        np.minimum.at(low, box, pixels.min(axis=1))
        np.maximum.at(high, box, pixels.max(axis=1))
        shown = (high > low).all(axis=1)
        xyxy = np.hstack([low, high])[shown].clip(0, [camera.width_px, camera.height_px] * 2)
        range_m = np.linalg.norm((self.base_m[shown] - camera.pose.position_m)[:, :2], axis=1)
        return Sightings(xyxy, range_m, self.class_name[shown], self.has_rider[shown])

    @cached_property
    def _cuboids_m(self) -> np.ndarray:
        return self._rings_m(np.broadcast_to(_CUBOID, (len(self), 4, 3)))

    def _rings_m(self, shapes: np.ndarray) -> np.ndarray:
        """The corners (n, rings, 4, 3) of each box's shape."""
        shares = np.concatenate(
            [shapes[:, :, None, 1:] * _CORNERS, shapes[:, :, None, :1].repeat(4, 2)], axis=3
        )
        turned_m = np.einsum("nij,nrcj->nrci", self.rotation, shares * self.size_m[:, None, None])
        return turned_m + self.base_m[:, None, None]


@dataclass(frozen=True, eq=False)
class Sightings:
    """Boxes as one camera sees them."""

    xyxy: np.ndarray  # (n, 4), within the picture
    range_m: np.ndarray  # (n,), from the camera, on the ground
    class_name: np.ndarray
    has_rider: np.ndarray

    @property
    def objects(self) -> Objects:
        """A ridden cycle's box holds its rider, so it also stands for a person."""
        names = np.array([*self.class_name, *["person"] * self.has_rider.sum()], str)
        return Objects(np.vstack([self.xyxy, self.xyxy[self.has_rider]]), names, np.zeros(len(names), bool))

    def overlaps(self, xyxy: np.ndarray, range_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shares of actors' rectangles (m, 4) that nearer objects cover, and that any do; at most 1."""
        sides = np.minimum(xyxy[:, None, 2:], self.xyxy[:, 2:]) - np.maximum(
            xyxy[:, None, :2], self.xyxy[:, :2]
        )
        shares = sides.clip(0).prod(axis=2) / (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1, keepdims=True).clip(
            1e-9
        )
        hidden = (shares * (self.range_m < range_m[:, None])).sum(axis=1)
        return hidden.clip(max=1), shares.sum(axis=1).clip(max=1)


def _solids(rings_m: np.ndarray) -> np.ndarray:
    """The triangles, solid by solid, of the sides and ends of stacks of rectangles (n, rings, 4, 3)."""
    following_m = np.roll(rings_m, -1, axis=2)
    sides_m = np.stack([rings_m[:, :-1], following_m[:, :-1], following_m[:, 1:], rings_m[:, 1:]], axis=3)
    quads_m = np.concatenate([*sides_m.swapaxes(0, 1), rings_m[:, [0, -1]]], axis=1)
    return triangles_of_quads(quads_m.reshape(-1, 4, 3))
