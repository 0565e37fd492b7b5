"""Guessing where a photo shows free ground, from its colours and edges alone."""

import cv2
import numpy as np

from ..geometry import Camera

_NEAR_GROUND_SHARE = 0.3  # Of the picture's rows, at its bottom.
_BLOCKING_SHARE = 0.15  # So many odd rows before a place count as much as its being odd itself.
_CHROMA_SPREAD = 7.0  # In CIELAB's units, as are the next two.
_LIGHTNESS_SPREAD = 22.0
_EDGE_SPREAD = 5.0


def near_ground(camera: Camera) -> np.ndarray:
    """The pixels (height, width) that are most likely road. The lowest may show the camera's own vehicle."""
    is_ground = np.zeros((camera.height_px, camera.width_px), bool)
    first_row = int(camera.height_px * (1 - _NEAR_GROUND_SHARE))
    is_ground[first_row : max(first_row + 1, int(camera.height_px * 0.92))] = True
    return is_ground


def clutter(thumbnail: np.ndarray, is_ground: np.ndarray) -> np.ndarray:
    """For each pixel, how unlikely it is that one could stand there in full view: 0 on an empty road.

    Ground has the colour of the near road and few upright edges, and so has all that lies before it.
    """
    lab = cv2.cvtColor(thumbnail.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    difference = (lab - np.median(lab[is_ground], axis=0)) / [
        _LIGHTNESS_SPREAD,
        _CHROMA_SPREAD,
        _CHROMA_SPREAD,
    ]
    # Blurring down the columns keeps poles, wheels and door frames, and wipes out slanting road marks.
    edges = np.abs(cv2.Sobel(cv2.blur(lab[..., 0], (1, 5)), cv2.CV_32F, 1, 0, ksize=1)) / _EDGE_SPREAD
    oddness = cv2.blur((difference**2).sum(axis=2).clip(max=0.6) + (edges**2).clip(max=2), (5, 3))
    on_the_way = oddness[::-1].cumsum(axis=0)[::-1] / (_BLOCKING_SHARE * len(oddness))
    return ((oddness + on_the_way) / 2).astype(np.float32)
