"""Jedi (Tarchoun et al., 2023), without its autoencoder."""

from typing import NamedTuple

import cv2
import numpy as np

from .base import Purifier
from .windows import by_pixel, local_entropy, window_side_px

_SMALLEST_SHARE = 0.005  # Of the picture, for a region to count as a patch.
_INPAINTING_RADIUS_PX = 3


class _Scale(NamedTuple):
    """The entropy in bits that the authors measured in windows of one size."""

    relative_side: float
    patch_mean: float
    patch_spread: float
    clean_mean: float
    clean_spread: float

    def threshold(self, picture_mean: float) -> float:
        """Lower where patches stand out more, and higher in a busy picture."""
        contrast = 1 - self.clean_mean / self.patch_mean
        busyness = (picture_mean - self.clean_mean) / self.clean_spread
        return self.patch_mean + self.patch_spread * (1.5 - 2 * contrast + busyness)


_SCALES = (
    _Scale(1.0, 5.32, 0.32, 2.75, 1.16),
    _Scale(1.5, 6.06, 0.34, 3.19, 1.13),
    _Scale(2.0, 6.47, 0.35, 3.47, 1.07),
)


class Jedi(Purifier):
    """Paints over the regions whose grey levels have the highest entropy."""

    name = "jedi"

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        return cv2.inpaint(rgb, high_entropy(rgb).view(np.uint8), _INPAINTING_RADIUS_PX, cv2.INPAINT_TELEA)


def high_entropy(rgb: np.ndarray) -> np.ndarray:
    """The pixels (height, width) that Jedi takes for a patch."""
    grey, mask = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.zeros(rgb.shape[:2], bool)
    for scale in _SCALES:
        cell_px = int(np.ceil(scale.relative_side * window_side_px(rgb.shape) / 2))
        # The statistics are of windows that include both of their ends.
        entropy = local_entropy(grey, 2 * cell_px + 1, cell_px)
        mask |= by_pixel(entropy > scale.threshold(entropy.mean()), cell_px, rgb.shape)
    _, regions, measures, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return mask & (measures[:, cv2.CC_STAT_AREA] >= _SMALLEST_SHARE * mask.size)[regions]
