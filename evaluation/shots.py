"""Pictures that are kept for the report."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..detectors.results import Detections

PICTURED_CONDITIONS = 8
"""Conditions after this many are scored, but no pictures of them are kept."""
_LONGEST_SIDE_PX = 640


@dataclass(frozen=True, eq=False)
class Shot:
    """A picture with what the detector found in it."""

    rgb: np.ndarray
    detections: Detections
    actor_xyxy: np.ndarray

    @classmethod
    def take(cls, rgb: np.ndarray, detections: Detections, actor_xyxy: np.ndarray) -> "Shot":
        """Keep a picture and its boxes at the size that the report shows."""
        scale = _LONGEST_SIDE_PX / max(rgb.shape)
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        resized = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=interpolation)
        return cls(resized, replace(detections, xyxy=detections.xyxy * scale), actor_xyxy * scale)
