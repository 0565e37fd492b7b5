"""Training pictures of one shape, put together from strips of photos and scenes, with prints laid on them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import torch

from ..attack.warping import PaintPixels
from ..sim.datasets.photos import Objects, Photo
from ..sim.pasting import flat_pixels, patch_square
from ..sim.render.bake import View
from .examples import Scene, rescaled

_HEIGHT_SHARE = 0.7
_BLANK_LEVEL = 114
_ZOOM = (0.6, 1.3)
_AIMED_SHARE = 0.7  # Of strips, which are cut around an object of the category.
_LEAST_VISIBLE, _MOST_COVERED, _SMALLEST_PX = 0.25, 0.1, 4
_GAMMA, _TINT, _SATURATION = 0.2, 0.06, 0.25


class Collage:
    """A clean picture with its labels, and the prints that can be painted over it.

    Its longest side is the detector's, so that the detector takes it as it is.
    """

    def __init__(self, size_px: int, rng: np.random.Generator) -> None:
        self.rgb = np.full((round(_HEIGHT_SHARE * size_px), size_px, 3), _BLANK_LEVEL, np.uint8)
        self.objects, self.prints, self._rng = Objects.of([]), list[PaintPixels](), rng
        self.printed_xyxy: list[Sequence[float]] = []  # Of each object or board with a print.

    def strips(self) -> list[tuple[int, int]]:
        """The left and right edges of two or three."""
        count, width = self._rng.integers(2, 4), self.rgb.shape[1]
        inner = (np.arange(1, count) + self._rng.uniform(-0.3, 0.3, count - 1)) * width / count
        edges = [0, *inner.astype(int).tolist(), width]
        return list(pairwise(edges))

    def add_photo(self, photo: Photo, strip: tuple[int, int], category: str | None) -> Objects:
        """Zoom, mirror and recolour a part of it. Returns the objects that came along."""
        rng, zoom = self._rng, math.exp(self._rng.uniform(*np.log(_ZOOM)))
        rgb, xyxy = rescaled(photo.rgb, zoom), photo.objects.xyxy * zoom
        if rng.random() < 0.5:
            rgb, xyxy = cv2.flip(rgb, 1), xyxy[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [rgb.shape[1], 0] * 2
        subjects = xyxy[photo.objects.class_name == category]
        aim = rng.random(2) * rgb.shape[1::-1]
        if len(subjects) and rng.random() < _AIMED_SHARE:
            aim = subjects[rng.integers(len(subjects))].reshape(2, 2).mean(axis=0)
        objects, _, window = self._add(rgb, replace(photo.objects, xyxy=xyxy), strip, aim)
        if rng.random() < 0.7:
            window[...] = _recoloured(window, rng)
        return objects

    def add_scene(self, scene: Scene, strip: tuple[int, int]) -> None:
        """The part around the actor, whose paint becomes a print."""
        view = scene.view
        aim = view.box_xyxy.numpy().reshape(2, 2).mean(axis=0)
        _, (across, down), _ = self._add(view.rgb.numpy(), scene.objects, strip, aim)
        self.printed_xyxy.append((view.box_xyxy.numpy() + [across, down] * 2).tolist())
        paint = PaintPixels(*(getattr(view, name).numpy() for name in PaintPixels._fields))
        rows, columns = np.divmod(paint.pixel_index, view.rgb.shape[1]) + np.array([[down], [across]])
        is_in = (rows >= 0) & (rows < len(self.rgb)) & (columns >= strip[0]) & (columns < strip[1])
        self.prints.append(
            paint._replace(pixel_index=rows * self.rgb.shape[1] + columns).at(np.flatnonzero(is_in))
        )

    def add_board(self, xyxy: Sequence[int], category: str) -> bool:
        """Cover a rectangle with one colour, unless an object of the category is there."""
        boxes = self.objects.xyxy
        overlap = np.minimum(boxes[:, 2:], xyxy[2:]) - np.maximum(boxes[:, :2], xyxy[:2])
        covered = overlap.clip(0).prod(axis=1) / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        if covered[self.objects.class_name == category].max(initial=0) > _MOST_COVERED:
            return False
        self.printed_xyxy.append(xyxy)
        self.objects = self.objects[covered < 1 - _LEAST_VISIBLE]
        self.rgb[xyxy[1] : xyxy[3], xyxy[0] : xyxy[2]] = self._rng.integers(60, 190) + self._rng.integers(
            -20, 21, 3
        )
        return True

    def add_patch(self, xyxy: np.ndarray, size: float, gain: float = 1.0) -> None:
        """A square print of ``size`` diagonals on a box's centre."""
        left, top, side_px = patch_square(xyxy, size)
        if side_px:
            self.printed_xyxy.append(xyxy.tolist())
            self.add_print((left, top, left + side_px, top + side_px), side_px, gain)

    def add_print(self, xyxy: Sequence[int], period_px: float, gain: float = 1.0) -> None:
        """A rectangle over which a texture repeats, from its top-left corner."""
        pixel_index, uv = flat_pixels(self.rgb.shape, xyxy, period_px)
        count = len(uv)
        footprint = np.full(count, -math.log2(period_px), np.float32)
        gains, offset = np.full((3, count), gain, np.float32), np.zeros((3, count), np.float32)
        self.prints.append(PaintPixels(pixel_index, uv, footprint, gains, offset))

    def view(self) -> View:
        """With all the prints; a later one covers an earlier one."""
        paint = PaintPixels.joined(self.prints)
        if len(self.prints) > 1:
            owner, order = np.empty(self.rgb.size // 3, np.int32), np.arange(len(paint.uv), dtype=np.int32)
            owner[paint.pixel_index] = order
            paint = paint.at(np.flatnonzero(owner[paint.pixel_index] == order))
        return View(torch.from_numpy(self.rgb), torch.zeros(4), *map(torch.from_numpy, paint))

    def _add(
        self, rgb: np.ndarray, objects: Objects, strip: tuple[int, int], aim_px: np.ndarray
    ) -> tuple[Objects, np.ndarray, np.ndarray]:
        """Copy the part around a point into the strip. Returns its objects, its shift, and where it lies."""
        corner, room = np.array([strip[0], 0]), np.array([strip[1] - strip[0], len(self.rgb)])
        size = np.minimum(room, rgb.shape[1::-1])
        wanted = aim_px - size * self._rng.uniform(0.3, 0.7, 2)
        source = np.clip(wanted, 0, rgb.shape[1::-1] - size).astype(int)
        target = corner + self._rng.integers(room - size + 1)
        window = self.rgb[target[1] : target[1] + size[1], target[0] : target[0] + size[0]]
        window[...] = rgb[source[1] : source[1] + size[1], source[0] : source[0] + size[0]]
        whole = objects.xyxy + np.tile(target - source, 2)
        xyxy = whole.clip(np.tile(target, 2), np.tile(target + size, 2))
        sides, whole_sides = (each[:, 2:] - each[:, :2] for each in (xyxy, whole))
        is_seen = (sides.prod(axis=1) >= _LEAST_VISIBLE * whole_sides.prod(axis=1)) & (
            sides.min(axis=1) >= _SMALLEST_PX
        )
        seen = replace(objects, xyxy=xyxy)[is_seen]
        self.objects += seen
        return seen, target - source, window


def _recoloured(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    saturation, levels = math.exp(rng.normal(0, _SATURATION)), np.linspace(0, 1, 256)[:, None]
    curves = levels ** np.exp(rng.normal(0, _GAMMA) + rng.normal(0, _TINT, 3)) * rng.uniform(0.8, 1.1)
    table = (255 * curves).clip(0, 255).round().astype(np.uint8)[None]
    return cv2.LUT(cv2.transform(rgb, 1 / 3 + saturation * (np.eye(3) - 1 / 3)), table)
