"""InsCAT's 2D branch: labelled photos as views, with the texture pasted flat on one person."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch

from ..detectors.classes import canonical_name
from ..sim.datasets.photos import PhotoSet
from ..sim.pasting import patch_square
from ..sim.render.bake import View
from .bystanders import blanked

_PATCH_SIZES = (0.13, 0.24)
"""In box diagonals: from the size at which patches are scored, to that of a 0.45 m repeat on an adult."""
_SMALLEST_PATCH_PX = 8
_SIDE_STEPS = 5  # Photos are padded to so many lengths of side, so that they can share batches.
_PADDING_LEVEL = 114


def pasted_views(
    sets: Sequence[PhotoSet], category: str, size_px: int, rng: np.random.Generator
) -> Iterator[View]:
    """One view for each labelled object of the category, with the others of its kind blanked."""
    for photo in (photo for photos in sets for photo in photos):
        objects = photo.objects[
            np.array([canonical_name(name) for name in photo.objects.class_name]) == category
        ]
        rgb, scale = _fitted(photo.rgb, size_px)
        xyxy = (objects.xyxy * scale).clip(0, rgb.shape[1::-1] * 2)
        for index in np.flatnonzero(~objects.is_crowd):
            square = patch_square(xyxy[index], rng.uniform(*_PATCH_SIZES))
            if square[2] >= _SMALLEST_PATCH_PX:
                is_kept = np.zeros(rgb.shape[:2], bool)
                left, top, right, bottom = np.rint(xyxy[index]).astype(int)
                is_kept[top:bottom, left:right] = True
                yield _view(blanked(rgb, np.delete(xyxy, index, axis=0), is_kept), xyxy[index], *square)


def _fitted(rgb: np.ndarray, size_px: int) -> tuple[np.ndarray, float]:
    scale, step_px = size_px / max(rgb.shape[:2]), size_px / _SIDE_STEPS
    height, width = (max(1, round(side * scale)) for side in rgb.shape[:2])
    shape = (round(math.ceil(side / step_px - 1e-9) * step_px) for side in (height, width))
    padded = np.full((*shape, 3), _PADDING_LEVEL, np.uint8)
    filtering = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    padded[:height, :width] = cv2.resize(rgb, (width, height), interpolation=filtering)
    return padded, scale


def _view(rgb: np.ndarray, xyxy: np.ndarray, left: int, top: int, side_px: int) -> View:
    height, width = rgb.shape[:2]
    rows, columns = np.mgrid[
        max(top, 0) : min(top + side_px, height), max(left, 0) : min(left + side_px, width)
    ].reshape(2, -1)
    uv = np.column_stack([columns - left + 0.5, rows - top + 0.5]) / side_px
    return View(
        torch.from_numpy(rgb),
        torch.from_numpy(xyxy).float(),
        torch.from_numpy(rows * width + columns),
        torch.from_numpy(uv).float(),
        log2_footprint=torch.full((len(uv),), -math.log2(side_px)),
        gain=torch.ones(3, len(uv)),
        offset=torch.zeros(3, len(uv)),
    )
