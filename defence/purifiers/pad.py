"""PAD, the patch-agnostic defence (Jing et al., 2024)."""

from collections.abc import Iterable

import cv2
import numpy as np

from .base import Purifier
from .sam import Sam
from .windows import by_pixel, neighbour_information, window_side_px

_JPEG_QUALITIES = range(51, 101)
_RESIDUAL_WINDOW_PX = 17
_HOT_PERCENTILE = 80
_KERNELS_ACROSS = 80
_LEAST_COVERED, _MOST_REMOVED = 0.5, 0.1  # Shares of a segment.


class Pad(Purifier):
    """Blacks out the segments that lie mostly where the picture is unlike the rest of itself."""

    name = "pad"

    def __init__(self, sam: Sam) -> None:
        self._sam, self.weights_sha256 = sam, sam.weights_sha256

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        is_hot = hot_regions(heat_map(rgb))
        return rgb * ~covered_segments(self._sam.segments(rgb, is_hot), is_hot)[..., None]


def heat_map(rgb: np.ndarray) -> np.ndarray:
    """The paper's semantic independence and spatial heterogeneity, averaged: (height, width), 0 to 1."""
    side_px = window_side_px(rgb.shape)
    information = neighbour_information(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), side_px)
    independence = by_pixel(_stretched(information), side_px // 2, rgb.shape)
    return (independence + _stretched(_recompression_residual(rgb))) / 2


def hot_regions(heat: np.ndarray) -> np.ndarray:
    """The hottest fifth of the pixels, without specks, gaps and thin parts."""
    mask = (heat > np.percentile(heat, _HOT_PERCENTILE)).view(np.uint8)
    unit_px = max(1, min(heat.shape) // _KERNELS_ACROSS)
    # Odd sides, since OpenCV shifts a mask that it opens with an even one.
    for operation, units in ((cv2.MORPH_OPEN, 2), (cv2.MORPH_CLOSE, 2), (cv2.MORPH_OPEN, 6)):
        mask = cv2.morphologyEx(mask, operation, np.ones((units * unit_px - 1,) * 2, np.uint8))
    return mask.view(bool)


def covered_segments(segments: Iterable[np.ndarray], is_hot: np.ndarray) -> np.ndarray:
    """The union of the segments that are mostly hot, but for those that overlap earlier ones."""
    removed = np.zeros_like(is_hot)
    for segment in segments:
        area_px = segment.sum()
        is_new = removed[segment].sum() < _MOST_REMOVED * area_px
        if is_new and is_hot[segment].sum() > _LEAST_COVERED * area_px:
            removed |= segment
    return removed


def _recompression_residual(rgb: np.ndarray) -> np.ndarray:
    bgr, total = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), np.zeros(rgb.shape[:2], np.float32)
    for quality in _JPEG_QUALITIES:
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
        error = np.subtract(bgr, cv2.imdecode(jpeg, cv2.IMREAD_COLOR), dtype=np.float32)
        squared = cv2.transform(np.square(error, out=error), np.ones((1, 3)))
        total += _stretched(cv2.blur(squared, (_RESIDUAL_WINDOW_PX, _RESIDUAL_WINDOW_PX)))
    return total


def _stretched(values: np.ndarray) -> np.ndarray:
    """From 0 to 1; all 0 if they differ by no more than rounding."""
    lowest, span = values.min(), np.ptp(values)
    return (values - lowest) / span if span > 1e-6 else np.zeros_like(values)
