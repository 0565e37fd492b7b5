"""What a locator learns from: crops of photos, with synthetic patches pasted on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
import torch
from torch import Tensor

from ...errors import InputFileError
from ...sim.datasets.photos import PhotoSet
from ..patterns import random_pattern
from .base import to_batch

PICTURE_PX = 416
"""The longer side of the pictures that a locator sees."""
CROP_PX = 128
_MOST_PHOTOS = 600  # At most 300 MiB.
_MOST_PATCHES = 3
_PATCH_SIDES_PX = 12, 112
_ZOOMS = 0.45, 1.2  # Mostly outwards, or fine detail alone would give a patch away.
_OPTIMISED_SHARE, _PHOTO_SHARE = 0.25, 0.15  # Of the patches; the others are patterns.


@dataclass(frozen=True, eq=False)
class Examples:
    batch: Tensor  # (crops, 3, side, side), sRGB from 0 to 1
    patch_number: Tensor  # (crops, side, side) uint8: which patch a pixel shows, from 1; 0 for none
    xyxy: Tensor  # (crops, patches, 4)

    @property
    def is_patch(self) -> Tensor:
        return self.patch_number[:, None] > 0


def held_photos(sets: Sequence[PhotoSet]) -> list[np.ndarray]:
    """The first photos of each set, at the size at which a locator sees them."""
    photos = []
    for photo in (photo for each in sets for photo in islice(each, max(1, _MOST_PHOTOS // len(sets)))):
        size_wh = np.ceil(np.array(photo.rgb.shape[1::-1]) * PICTURE_PX / max(photo.rgb.shape[:2]))
        photos.append(_resized(photo.rgb, *size_wh.astype(int).tolist()))
        if len(photos) == _MOST_PHOTOS:
            break
    if not photos:
        raise InputFileError("data: a locator needs photos to train on")
    return photos


def draw_examples(
    photos: Sequence[np.ndarray],
    optimised: Sequence[np.ndarray],
    count: int,
    rng: np.random.Generator,
    device: torch.device,
) -> Examples:
    """``optimised`` are patches (side, side, 3) uint8 that were made against a detector, if there are any."""
    crops = [_crop(photos, CROP_PX / _log_uniform(rng, *_ZOOMS), CROP_PX, rng) for _ in range(count)]
    patch_number = np.zeros((count, CROP_PX, CROP_PX), np.uint8)
    xyxy = np.zeros((count, _MOST_PATCHES, 4), np.float32)
    for crop, numbers, boxes in zip(crops, patch_number, xyxy, strict=True):
        # The largest first, so that it hides no other.
        sides_px = [
            round(_log_uniform(rng, *_PATCH_SIDES_PX)) for _ in range(rng.binomial(_MOST_PATCHES, 0.4))
        ]
        for index, side_px in enumerate(sorted(sides_px, reverse=True)):
            is_covered = _paste(crop, _faded(_patch(photos, optimised, side_px, rng), rng), rng)
            numbers[is_covered] = index + 1
            left, top, width, height = cv2.boundingRect(is_covered.view(np.uint8))
            boxes[index] = left, top, left + width, top + height
    batch = to_batch([_photographed(crop, rng) for crop in crops], device)
    return Examples(batch, torch.from_numpy(patch_number).to(device), torch.from_numpy(xyxy).to(device))


def _crop(photos: Sequence[np.ndarray], span_px: float, side_px: int, rng: np.random.Generator) -> np.ndarray:
    """A square of a photo, often recoloured: a few photos must stand for every scene."""
    photo = photos[rng.integers(len(photos))]
    span_px = min(round(span_px), *photo.shape[:2])
    top, left = (rng.integers(length - span_px + 1) for length in photo.shape[:2])
    crop = _resized(photo[top : top + span_px, left : left + span_px], side_px, side_px)
    if rng.random() < 0.5:
        crop = cv2.flip(crop, 1)
    colours = np.eye(3)[rng.permutation(3)] if rng.random() < 0.3 else np.eye(3)
    saturation, gain = _log_uniform(rng, 0.6, 1.6), _log_uniform(rng, 0.7, 1.4)
    return cv2.transform(crop, gain * (1 / 3 + saturation * (colours - 1 / 3)))


def _patch(
    photos: Sequence[np.ndarray], optimised: Sequence[np.ndarray], side_px: int, rng: np.random.Generator
) -> np.ndarray:
    kind = rng.random()
    if kind < _PHOTO_SHARE:  # These stand for patches that are made to look natural.
        return _crop(photos, side_px * rng.uniform(1.5, 5), side_px, rng)
    if kind < _PHOTO_SHARE + _OPTIMISED_SHARE and len(optimised):
        return np.rot90(
            _crop(optimised, len(optimised[0]) * rng.uniform(0.5, 1.2), side_px, rng), rng.integers(4)
        )
    return _resized(random_pattern(rng, int(rng.integers(32, 80))), side_px, side_px)


def _faded(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As printing and lighting leave it."""
    contrast = min(1, rng.uniform(0.4, 1.3))
    return (contrast * patch + (1 - contrast) * rng.uniform(0, 200)).astype(np.uint8)


def _paste(crop: np.ndarray, patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Paste in place, upright or turned and stretched, and return the pixels that the patch covers."""
    linear = np.eye(2)
    if rng.random() < 0.5:
        linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 15), 1)[:, :2] * rng.uniform(0.7, 1.3, 2)
    shift = np.rint(rng.uniform(0, CROP_PX, 2) - linear.sum(axis=1) * len(patch) / 2)
    opaque = cv2.cvtColor(patch, cv2.COLOR_RGB2RGBA)
    placed = cv2.warpAffine(opaque, np.column_stack([linear, shift]), (CROP_PX, CROP_PX))
    *colours, opacity = cv2.split(placed)
    # Warping blends the edge with black, which leaves its colours multiplied by their opacity.
    behind = cv2.multiply(crop, cv2.merge([255 - opacity] * 3), scale=1 / 255)
    cv2.add(behind, cv2.merge(colours), crop)
    return opacity > 127


def _photographed(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Blurred and compressed as one, so that a sharp edge or a lack of artefacts gives no patch away."""
    if rng.random() < 0.3:
        crop = cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.3, 0.9))
    if rng.random() < 0.25:
        _, jpeg = cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 96))])
        crop = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return crop


def _resized(rgb: np.ndarray, width_px: int, height_px: int) -> np.ndarray:
    filtering = cv2.INTER_AREA if width_px < rgb.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(rgb, (width_px, height_px), interpolation=filtering)


def _log_uniform(rng: np.random.Generator, lowest: float, highest: float) -> float:
    return math.exp(rng.uniform(math.log(lowest), math.log(highest)))
