"""Modelling tools for the built-in car: bent rounded boxes, and regions cut into them with sharp edges."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..mesh import area_vectors, triangles_of_grid, unit

X, Y, Z = 0, 1, 2
SIDE, TOP, FRONT, REAR = range(4)
ALL_PANELS = (SIDE, TOP, FRONT, REAR)

Region = list[np.ndarray]
"""A convex region, as planes (a, b, c, d). It holds the points with ax + by + cz + d >= 0 for all."""


def above(axis: int, level_m: float) -> Region:
    return [np.append(np.eye(3)[axis], -level_m)]


def below(axis: int, level_m: float) -> Region:
    return [-above(axis, level_m)[0]]


def between(axis: int, one_m: float, other_m: float) -> Region:
    return above(axis, min(one_m, other_m)) + below(axis, max(one_m, other_m))


def prism(axes: tuple[int, int], outline_m: Sequence[Sequence[float]] | np.ndarray) -> Region:
    """A convex outline on two axes, drawn out along the third."""
    points = np.asarray(outline_m, float)
    planes = []
    for start, end in zip(points, np.roll(points, -1, axis=0), strict=True):
        inward = np.array([start[1] - end[1], end[0] - start[0]])
        inward *= np.sign(inward @ (points.mean(axis=0) - start)) / np.linalg.norm(inward)
        plane = np.zeros(4)
        plane[list(axes)], plane[3] = inward, -inward @ start
        planes.append(plane)
    return planes


@dataclass
class Shell:
    """The left half of a surface, with a label on each face."""

    corners: np.ndarray  # (faces, 3, 6): position in metres, and normal
    panel: np.ndarray  # (faces,): the side of the box that each face came from
    label: np.ndarray  # (faces,) of str

    @classmethod
    def from_box(
        cls,
        bend: Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]],
        radii: tuple[float, float, float],
        segments: tuple[int, int, int],
        label: str,
    ) -> Shell:
        """Round the edges of the box [-1, 1] x [0, 1] x [0, 1], open below, and bend it into shape.

        ``radii`` are those of the rounded edges, and ``segments`` divide the flats between them.
        """
        radius = np.array(radii)
        inner_low, inner_high = np.array([radius[X] - 1, 0, 0]), 1 - radius
        knots = [np.linspace(inner_low[axis], inner_high[axis], segments[axis] + 1) for axis in (X, Y, Z)]
        knots = [np.append(knots[axis], [1 - 0.58 * radius[axis], 1]) for axis in (X, Y, Z)]
        knots[X] = np.append(-knots[X][:-3:-1], knots[X])

        def place(points: np.ndarray) -> np.ndarray:
            return np.stack(bend(*np.moveaxis(points, -1, 0)), axis=-1)

        def panel(rows: int, columns: int, fixed: int, level: float) -> np.ndarray:
            box = np.full((len(knots[rows]), len(knots[columns]), 3), level)
            box[..., rows], box[..., columns] = np.meshgrid(knots[rows], knots[columns], indexing="ij")
            inner = box.clip(inner_low, inner_high)
            outward = unit((box - inner) / radius)
            points = inner + radius * outward
            jacobian = np.stack(
                [place(points + step) - place(points - step) for step in np.eye(3) * 1e-3], -2
            )
            normals = unit(np.linalg.solve(jacobian, (outward / radius)[..., None])[..., 0])
            return triangles_of_grid(np.concatenate([place(points), normals], axis=-1))

        panels = [panel(Z, X, Y, 1.0), panel(X, Y, Z, 1.0), panel(Y, Z, X, 1.0), panel(Z, Y, X, -1.0)]
        panel_of_face = np.repeat(ALL_PANELS, [len(faces) for faces in panels])
        return cls(np.concatenate(panels), panel_of_face, np.full(len(panel_of_face), label, "U16"))

    def inlay(self, label: str, region: Region, panels: Sequence[int] = ALL_PANELS) -> None:
        """Label what lies in a region, splitting the faces that cross its border."""
        touched = np.isin(self.panel, panels)
        for plane in region:
            touched &= (self.corners[..., :3] @ plane[:3] + plane[3]).max(axis=1) > 0
        inside, inside_source = self.corners[touched], np.flatnonzero(touched)
        pieces, sources = [self.corners[~touched]], [np.flatnonzero(~touched)]
        for plane in region:
            split, parent, is_inside = _split(inside, plane)
            pieces.append(split[~is_inside])
            sources.append(inside_source[parent[~is_inside]])
            inside, inside_source = split[is_inside], inside_source[parent[is_inside]]
        source = np.concatenate([*sources, inside_source])
        self.corners, self.panel, self.label = (
            np.concatenate([*pieces, inside]),
            self.panel[source],
            self.label[source],
        )
        self.label[len(source) - len(inside) :] = label

    def remove(self, region: Region, panels: Sequence[int] = ALL_PANELS) -> None:
        self.inlay("", region, panels)
        kept = (self.label != "") & (np.linalg.norm(area_vectors(self.corners[..., :3]), axis=1) > 1e-10)
        self.corners, self.panel, self.label = self.corners[kept], self.panel[kept], self.label[kept]


def _split(corners: np.ndarray, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split triangles at a plane. Returns the pieces, the parent of each, and which are inside."""
    height = corners[..., :3] @ plane[:3] + plane[3]
    crosses = (height.max(axis=1) > 1e-7) & (height.min(axis=1) < -1e-7)
    whole, cut = np.flatnonzero(~crosses), np.flatnonzero(crosses)
    is_above = height[cut] > 0
    lone_is_above = is_above.sum(axis=1) == 1
    order = ((is_above == lone_is_above[:, None]).argmax(axis=1)[:, None] + np.arange(3)) % 3
    a, b, c = corners[cut[:, None], order].transpose(1, 0, 2)
    height_a, height_b, height_c = height[cut[:, None], order].T[..., None]
    on_ab = a + (b - a) * height_a / (height_a - height_b)
    on_ac = a + (c - a) * height_a / (height_a - height_c)
    pieces = [np.stack(piece, axis=1) for piece in ((a, on_ab, on_ac), (on_ab, b, c), (on_ab, c, on_ac))]
    return (
        np.concatenate([corners[whole], *pieces]),
        np.concatenate([whole, cut, cut, cut]),
        np.concatenate([height[whole].mean(axis=1) > 0, lone_is_above, ~lone_is_above, ~lone_is_above]),
    )
