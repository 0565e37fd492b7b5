"""Pictures that are kept for the report."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..detectors.results import Detections

PICTURED_CONDITIONS = 12
"""Conditions after this many are scored, but no pictures or curves of them are kept."""
_LONGEST_SIDE_PX = 640


@dataclass(frozen=True, eq=False)
class Shot:
    """A picture with what the detector found in it."""

    rgb: np.ndarray
    detections: Detections
    subjects_xyxy: np.ndarray  # (n, 4), of the objects that wear the texture
    caption: str = ""

    @classmethod
    def take(
        cls, rgb: np.ndarray, detections: Detections, subjects_xyxy: np.ndarray, caption: str = ""
    ) -> "Shot":
        """Keep a picture and its boxes at the size that the report shows."""
        scale = _LONGEST_SIDE_PX / max(rgb.shape)
        scaled = replace(detections, xyxy=detections.xyxy * scale)
        return cls(resized(rgb, _LONGEST_SIDE_PX), scaled, subjects_xyxy.reshape(-1, 4) * scale, caption)

    @classmethod
    def of_heat(cls, rgb: np.ndarray, heat: np.ndarray, caption: str) -> "Shot":
        """A picture under a map from 0 to 1."""
        colours = cv2.applyColorMap(
            (resized(heat, _LONGEST_SIDE_PX).clip(0, 1) * 255).astype(np.uint8), cv2.COLORMAP_TURBO
        )
        blended = cv2.addWeighted(resized(rgb, _LONGEST_SIDE_PX), 0.5, colours[..., ::-1], 0.5, 0)
        return cls(blended, Detections.empty(), np.zeros((0, 4)), caption)


def resized(picture: np.ndarray, longest_side_px: int) -> np.ndarray:
    scale = longest_side_px / max(picture.shape[:2])
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
