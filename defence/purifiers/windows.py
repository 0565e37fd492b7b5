"""Entropy and mutual information of grey levels, in windows that overlap by half.

A picture is cut into cells of half a window's side. Each has one value: that of the window around it.
"""

import math

import numpy as np
from numba import njit


def window_side_px(shape: tuple[int, ...]) -> int:
    """A hundredth of the longer side, rounded up to an even number, and at least 8."""
    return max(8, 2 * math.ceil(max(shape[:2]) / 200))


def local_entropy(grey: np.ndarray, side_px: int, cell_px: int) -> np.ndarray:
    """In bits, for each cell."""
    return _entropy(_padded(grey, side_px, cell_px), side_px, cell_px)


def neighbour_information(grey: np.ndarray, side_px: int) -> np.ndarray:
    """For each cell, the mean mutual information in bits of its window and the four that adjoin it."""
    cell_px = side_px // 2
    padded = _padded(grey, side_px, cell_px)
    entropy = _entropy(padded, side_px, cell_px)
    total, neighbours = np.zeros_like(entropy), np.zeros_like(entropy)
    # The second pass is the first on transposed views.
    for levels, own, sums, counts in (
        (padded, entropy, total, neighbours),
        (padded.T, entropy.T, total.T, neighbours.T),
    ):
        if len(own) > 2:
            pairs = np.ascontiguousarray(levels[:-side_px] << 8 | levels[side_px:])
            shared = own[:-2] + own[2:] - _entropy(pairs, side_px, cell_px)
            for either in (np.s_[:-2], np.s_[2:]):
                sums[either] += shared
                counts[either] += 1
    return total / np.maximum(neighbours, 1)


def by_pixel(cells: np.ndarray, cell_px: int, shape: tuple[int, ...]) -> np.ndarray:
    """Each cell's value on its pixels, in a picture of this shape."""
    return cells.repeat(cell_px, axis=0).repeat(cell_px, axis=1)[: shape[0], : shape[1]]


def _padded(grey: np.ndarray, side_px: int, cell_px: int) -> np.ndarray:
    before_px = (side_px - cell_px) // 2
    widths = [(before_px, side_px - cell_px - before_px + -length % cell_px) for length in grey.shape]
    return np.pad(grey, widths, mode="symmetric").astype(np.uint16, order="C")


@njit(cache=True, nogil=True)
def _entropy(symbols: np.ndarray, side_px: int, stride_px: int) -> np.ndarray:
    pixels = side_px * side_px
    # What one more of a symbol adds to the sum of count * log2(count), so that no histogram is ever scanned.
    gain = np.zeros(pixels)
    for count in range(1, pixels):
        gain[count] = (count + 1) * math.log2(count + 1) - count * math.log2(count)
    height, width = symbols.shape
    entropy = np.empty(((height - side_px) // stride_px + 1, (width - side_px) // stride_px + 1))
    counts = np.zeros(2**16, np.int32)
    for row in range(entropy.shape[0]):
        for column in range(entropy.shape[1]):
            top, left, total = row * stride_px, column * stride_px, 0.0
            for y in range(top, top + side_px):
                for x in range(left, left + side_px):
                    total += gain[counts[symbols[y, x]]]
                    counts[symbols[y, x]] += 1
            for y in range(top, top + side_px):
                for x in range(left, left + side_px):
                    counts[symbols[y, x]] = 0
            entropy[row, column] = math.log2(pixels) - total / pixels
    return entropy
