"""InsCAT's 2D branch: labelled photos as views, with the texture pasted flat on one person."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import cv2
import numpy as np
import torch

from ..detectors.classes import canonical_name
from ..errors import InputFileError
from ..sim.backend import random_stream
from ..sim.datasets.photos import PhotoSet
from ..sim.pasting import flat_pixels, patch_square
from ..sim.render.bake import View
from .bystanders import blanked, inside
from .settings import AttackSettings

PATCH_SIZES = (0.13, 0.24)
"""In box diagonals: from the size at which patches are scored, to that of a 0.45 m repeat on an adult."""
_SMALLEST_PATCH_PX = 8
_SIDE_STEPS = 5  # Photos are padded to so many lengths of side, so that they can share batches.
_PADDING_LEVEL = 114


def first_pasted_views(
    photos: Sequence[PhotoSet], category: str, size_px: int, settings: AttackSettings, seed: int
) -> list[View]:
    """The first views of the photos: at most as many as are rendered, in half of the memory."""
    views = islice(pasted_views(photos, category, size_px, random_stream(seed, "pasting")), settings.views)
    held, held_bytes = [], 0
    for view in views:
        held.append(view)
        held_bytes += view.size_bytes
        if held_bytes > settings.views_gib * 2**29:
            break
    if photos and not held:
        names = ", ".join(each.name for each in photos)
        raise InputFileError(f"data: {names} has no labelled {category} who is large enough to paste on")
    return held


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
            square = patch_square(xyxy[index], rng.uniform(*PATCH_SIZES))
            if square[2] >= _SMALLEST_PATCH_PX:
                is_kept = inside(xyxy[[index]], rgb.shape)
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
    pixel_index, uv = flat_pixels(rgb.shape, (left, top, left + side_px, top + side_px), side_px)
    return View(
        torch.from_numpy(rgb),
        torch.from_numpy(xyxy).float(),
        torch.from_numpy(pixel_index),
        torch.from_numpy(uv),
        log2_footprint=torch.full((len(uv),), -math.log2(side_px)),
        gain=torch.ones(3, len(uv)),
        offset=torch.zeros(3, len(uv)),
    )
