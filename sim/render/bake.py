"""Baking: reducing a Frame to what a change of texture can alter."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from torch import Tensor

from ..frame import Frame
from .borrowed_light import borrow_light
from .rasterise import SAMPLES_PER_SIDE, rasterise, supersampled
from .sky import as_vector
from .vectors import Vector, barycentrics, dot, inlined, kernel, pixel_ray


@dataclass(frozen=True, eq=False)
class View:
    """A picture that can be painted with any texture of any size.

    A paintable pixel's linear colour is ``gain * albedo + offset``, where the albedo is the
    texture around ``uv``. The gain includes the share of the pixel that paint covers.
    """

    rgb: Tensor  # (height, width, 3) uint8, as the frame had it
    box_xyxy: Tensor  # (4,), around what is seen of the actor; zeros if nothing is
    pixel_index: Tensor  # (pixels,), into the flattened picture
    uv: Tensor  # (pixels, 2)
    log2_footprint: Tensor  # (pixels,), of a pixel's width in UV units; gives the mip level
    gain: Tensor  # (3, pixels)
    offset: Tensor  # (3, pixels)

    def to(self, device: torch.device | str) -> View:
        return replace(self, **{field.name: getattr(self, field.name).to(device) for field in fields(self)})

    @property
    def size_bytes(self) -> int:
        return sum(getattr(self, field.name).nbytes for field in fields(self))


def bake(frame: Frame, tile_m: float | tuple[float, float] | None = None) -> View:
    """Find the texture coordinates and the light of each paintable pixel of the frame's first actor.

    With ``tile_m``, the view takes a pattern that repeats at this distance, or at these across and down,
    and not the actor's UV layout.
    """
    actor = frame.actors[0]
    left, top, right, bottom = box = frame.visible_box(actor) or (0, 0, 0, 0)
    shape = bottom - top, right - left
    coverage, lookup = np.zeros(shape, np.float32), np.empty((*shape, 3), np.float32)
    if coverage.size:
        camera = frame.camera.cropped(*box).seen_from(actor.pose)
        fragments = rasterise(
            [actor.model.mesh], supersampled(camera), renderer=frame.renderer, device=frame.device
        )
        _map_texture(
            fragments.face_index,
            frame.instance_ids[top:bottom, left:right] == actor.instance_id,
            actor.model.mesh.corners_m,
            actor.model.uv if tile_m is None else actor.model.pattern_m / np.array(tile_m, np.float32),
            actor.model.paintable,
            as_vector(camera.pose.position_m),
            camera.ray_from_pixel,
            coverage,
            lookup,
        )

    light = frame.paint_light or borrow_light(frame.rgb, coverage, (left, top))
    rows, columns = np.divmod(light.pixel_index, frame.camera.width_px)
    in_box = (rows - top) * shape[1] + columns - left
    # A second actor may have taken a pixel that it shares with the first.
    kept = np.flatnonzero((rows >= top) & (rows < bottom) & (columns >= left) & (columns < right))
    kept = kept[coverage.take(in_box[kept]) > 0]
    lookup = lookup.reshape(-1, 3).take(in_box[kept], axis=0)
    arrays = (
        frame.rgb,
        np.array(box, np.float32),
        light.pixel_index[kept],
        lookup[:, :2] % 1 if tile_m or actor.model.tile_m else lookup[:, :2].clip(0, 1),
        lookup[:, 2],
        light.gain.take(kept, axis=0).T,
        light.offset.take(kept, axis=0).T,
    )
    return View(*(torch.from_numpy(np.ascontiguousarray(array)) for array in arrays))


@kernel
def _map_texture(
    face_index: np.ndarray,
    visible: np.ndarray,
    corners_m: np.ndarray,
    uv: np.ndarray,
    paintable: np.ndarray,
    eye_m: Vector,
    ray_from_pixel: np.ndarray,
    coverage: np.ndarray,
    lookup: np.ndarray,
) -> None:
    """Fill in each visible pixel's share of paint, and its u, v and log2 footprint."""
    for row in range(coverage.shape[0]):
        for column in range(coverage.shape[1]):
            face, count, sum_x, sum_y = -1, 0, 0.0, 0.0
            for y in range(row * SAMPLES_PER_SIDE, (row + 1) * SAMPLES_PER_SIDE):
                for x in range(column * SAMPLES_PER_SIDE, (column + 1) * SAMPLES_PER_SIDE):
                    if face_index[y, x] >= 0 and paintable[face_index[y, x]]:
                        # One face speaks for the pixel: a mean of UVs across a seam would be nowhere.
                        face, count, sum_x, sum_y = face_index[y, x], count + 1, sum_x + x, sum_y + y
            if count == 0 or not visible[row, column]:
                continue
            at_x, at_y = (sum_x / count + 0.5) / SAMPLES_PER_SIDE, (sum_y / count + 0.5) / SAMPLES_PER_SIDE
            u, v = _uv_at(corners_m, uv, face, eye_m, pixel_ray(ray_from_pixel, at_x, at_y))
            u_right, v_right = _uv_at(corners_m, uv, face, eye_m, pixel_ray(ray_from_pixel, at_x + 1, at_y))
            u_down, v_down = _uv_at(corners_m, uv, face, eye_m, pixel_ray(ray_from_pixel, at_x, at_y + 1))
            mean_square = (
                (u_right - u) ** 2 + (v_right - v) ** 2 + (u_down - u) ** 2 + (v_down - v) ** 2
            ) / 2
            coverage[row, column] = count / SAMPLES_PER_SIDE**2
            lookup[row, column, 0], lookup[row, column, 1] = u, v
            lookup[row, column, 2] = math.log2(np.float32(min(mean_square, 1.0) + 1e-20)) / 2


@inlined
def _uv_at(
    corners_m: np.ndarray, uv: np.ndarray, face: int, eye_m: Vector, ray: Vector
) -> tuple[float, float]:
    weights = barycentrics(corners_m, face, eye_m, ray)
    return (
        dot(weights, (uv[face, 0, 0], uv[face, 1, 0], uv[face, 2, 0])),
        dot(weights, (uv[face, 0, 1], uv[face, 1, 1], uv[face, 2, 1])),
    )
