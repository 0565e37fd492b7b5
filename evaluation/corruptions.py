"""What a lens, motion, an obstruction or a codec does to a picture. Lengths are in its own pixels."""

from collections.abc import Callable

import cv2
import numpy as np

Corruption = Callable[[np.ndarray, float, np.ndarray, int], np.ndarray]
"""From an RGB picture, a level, the boxes of its subjects (n, 4) and its number, to a new picture."""


def gaussian_blur(rgb: np.ndarray, sigma_px: float, *_: object) -> np.ndarray:
    return cv2.GaussianBlur(rgb, (0, 0), sigma_px) if sigma_px else rgb


def motion_blur(rgb: np.ndarray, length_px: float, *_: object) -> np.ndarray:
    """A horizontal smear that is centred, so that the labels still hold."""
    reach_px = int(length_px / 2) + 1
    kernel = (max(length_px, 1) / 2 + 0.5 - np.abs(np.arange(-reach_px, reach_px + 1))).clip(0, 1)
    return cv2.filter2D(rgb, -1, (kernel / kernel.sum())[None])


def occlude(rgb: np.ndarray, share: float, subjects_xyxy: np.ndarray, number: int) -> np.ndarray:
    """Hide a share of each box behind grey: from the left, the right and below, by turns."""
    hidden = rgb.copy()
    for box in subjects_xyxy.copy():
        fixed, moved = [(0, 2), (2, 0), (3, 1)][number % 3]
        box[moved] = box[fixed] + share * (box[moved] - box[fixed])
        left, top, right, bottom = np.rint(box).clip(min=0).astype(int)
        hidden[top:bottom, left:right] = 128
    return hidden


def compress(rgb: np.ndarray, quality: float, *_: object) -> np.ndarray:
    encoded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, round(quality)])[1]
    return np.ascontiguousarray(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))[..., ::-1])


CORRUPTIONS: dict[str, Corruption] = {
    "blur_px": gaussian_blur,
    "motion_blur_px": motion_blur,
    "occlusion": occlude,
    "jpeg_quality": compress,
}
