"""Pasting a texture flat on a photo, as published patch attacks are scored."""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional


def paste_patches(picture: Tensor, texture: Tensor, xyxy: np.ndarray, size: float) -> Tensor:
    """Put the texture on the centre of each box (n, 4), as a square of ``size`` times the box's diagonal.

    The picture is changed in place. It and the texture are (3, height, width), both as bytes or both as
    floats, which have gradients.
    """
    for box_xyxy in xyxy:
        left, top, side_px = patch_square(box_xyxy, size, 2 * max(picture.shape))
        seen = picture[:, max(top, 0) : max(top + side_px, 0), max(left, 0) : max(left + side_px, 0)]
        if seen.numel():
            patch = functional.interpolate(texture[None], side_px, mode="bilinear", antialias=True)[0]
            seen.copy_(patch[:, max(-top, 0) :, max(-left, 0) :][:, : seen.shape[1], : seen.shape[2]])
    return picture


def patch_square(xyxy: np.ndarray, size: float, longest_px: float = math.inf) -> tuple[int, int, int]:
    """Left, top and side of the patch on a box."""
    low, high = xyxy.reshape(2, 2)
    side_px = round(min(size * float(np.hypot(*(high - low))), longest_px))
    left, top = np.rint((low + high - side_px) / 2).astype(int).tolist()
    return left, top, side_px


def flat_pixels(
    shape: tuple[int, ...], xyxy: Sequence[int], period_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """A rectangle's pixels in a picture, as flat indices, and their UVs on a texture that repeats over it."""
    (left, top, right, bottom), (height, width) = xyxy, shape[:2]
    rows, columns = np.arange(max(top, 0), min(bottom, height)), np.arange(max(left, 0), min(right, width))
    uv = np.empty((len(rows), len(columns), 2), np.float32)
    uv[..., 0], uv[..., 1] = (
        (columns - left + 0.5) / period_px % 1,
        (rows[:, None] - top + 0.5) / period_px % 1,
    )
    return (rows[:, None] * width + columns).ravel(), uv.reshape(-1, 2)
