"""The user's own detector, from one function."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..errors import SettingError
from .base import Detector
from .results import Detections

Find = Callable[[np.ndarray], tuple[ArrayLike, ArrayLike, ArrayLike]]
"""From RGB (height, width, 3) uint8 to boxes (n, 4) in its pixels, confidences and class indices."""


class CustomDetector(Detector):
    """A black box. For AP, ``find`` should report boxes down to a confidence of 0.001."""

    weights_sha256 = None

    def __init__(self, name: str, class_names: Sequence[str], find: Find, size_px: int = 640) -> None:
        super().__init__(name, class_names, size_px, torch.device("cpu"))
        self._find = find

    def _preprocess(self, pictures: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [rgb.copy() for rgb in pictures]  # Other detectors must get them unchanged.

    def _infer(self, prepared: list[np.ndarray], confidence: float) -> list[Any]:
        return [self._find(rgb) for rgb in prepared]

    def _postprocess(self, prepared: Any, output: list[Any], confidence: float) -> list[Detections]:
        found = map(self._checked, output)
        return [each[each.confidence >= confidence] for each in found]

    def _checked(self, answer: Any) -> Detections:
        try:
            xyxy, confidence, index = (np.asarray(column, np.float32) for column in answer)
            xyxy, order = xyxy.reshape(len(confidence), 4), np.argsort(-confidence, kind="stable")
            is_valid = index.shape == confidence.shape == (len(xyxy),) and (xyxy[:, 2:] >= xyxy[:, :2]).all()
        except (TypeError, ValueError):
            is_valid = False
        if not (
            is_valid
            and np.isin(index, range(len(self._names))).all()
            and (abs(confidence - 0.5) <= 0.5).all()
        ):
            raise SettingError(
                f"{self.name} must return boxes (n, 4) as left, top, right and bottom, "
                f"n confidences from 0 to 1, and n class indices below {len(self._names)}"
            )
        return Detections(xyxy, confidence, self._names[index.astype(int)])[order]
