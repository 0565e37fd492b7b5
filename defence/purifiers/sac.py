"""Segment and Complete (Liu et al., 2022)."""

import math
from collections.abc import Iterable

import cv2
import numpy as np
from torch import Tensor, nn

from .locator import Locator, labelled_pixels
from .network import LocatorNetwork

_STRICTNESS = tuple(0.9 * 0.7**attempt for attempt in range(15))
_RELATIVE_SIDES = 0.9, 1.0, 1.1  # Of the square that has a region's area.
_SMALLEST_COMPLETED_PX = 8


class Sac(Locator):
    """Blacks out the pixels that a U-Net labels, and the squares that they nearly make."""

    name = "sac"

    @staticmethod
    def new_network() -> nn.Module:
        return LocatorNetwork(outputs=1, stride_px=4)

    def _mask(self, output: Tensor, shape: tuple[int, int]) -> np.ndarray:
        mask = labelled_pixels(output, shape)
        _, regions, measures, _ = cv2.connectedComponentsWithStats(mask)
        # One at a time: no square is near a mask that holds several people's patches.
        for index, (left, top, width, height, area_px) in enumerate(measures[1:].tolist(), 1):
            if area_px >= _SMALLEST_COMPLETED_PX**2:
                sides_px = [round(share * math.sqrt(area_px)) for share in _RELATIVE_SIDES]
                reach_px = max(sides_px)
                near = np.s_[
                    max(0, top - reach_px) : top + height + reach_px,
                    max(0, left - reach_px) : left + width + reach_px,
                ]
                mask[near] |= nearest_squares(regions[near] == index, sides_px)
        return mask


def nearest_squares(mask: np.ndarray, sides_px: Iterable[int]) -> np.ndarray:
    """The union of the squares that match a mask, at the first strictness at which any does.

    A square's match is 1, less its Hamming distance from the mask over its area.
    """
    sums, matches = cv2.integral(mask.astype(np.uint8)), {}
    for side in sides_px:
        if side <= min(mask.shape):
            inside = sums[side:, side:] - sums[:-side, side:] - sums[side:, :-side] + sums[:-side, :-side]
            matches[side] = (2 * inside - sums[-1, -1]) / side**2
    best = max((match.max() for match in matches.values()), default=0)
    strictness = next((each for each in _STRICTNESS if best > each), math.inf)
    union = np.zeros(mask.shape, bool)
    for side, match in matches.items():
        corners = np.pad(match > strictness, (0, side - 1)).view(np.uint8)
        union |= cv2.dilate(corners, np.ones((side, side), np.uint8), anchor=(side - 1, side - 1)) > 0
    return union
