"""What detectors return. Boxes are (left, top, right, bottom) in the pixels of the caller's picture."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects found in one picture, most confident first."""

    xyxy: np.ndarray  # (n, 4)
    confidence: np.ndarray  # (n,)
    class_name: np.ndarray  # (n,) of str, as ``canonical_name`` spells them

    @classmethod
    def empty(cls) -> Detections:
        return cls(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, str))

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, selection: np.ndarray | slice) -> Detections:
        return Detections(self.xyxy[selection], self.confidence[selection], self.class_name[selection])


@dataclass(frozen=True, eq=False)
class Candidates:
    """Boxes that a detector weighs for a batch, before thresholds and suppression, with gradients."""

    picture_index: Tensor  # (n,)
    xyxy: Tensor  # (n, 4)
    confidence: Tensor  # (n, classes)

    @classmethod
    def overlapping(
        cls, xyxy: Tensor, confidence: Tensor, region_xyxy: Tensor, class_index: Tensor
    ) -> Candidates:
        """Of boxes (pictures, n, 4) with scores (pictures, n, classes), those that touch their region."""
        region = region_xyxy[:, None]
        touches = ((xyxy[..., :2] <= region[..., 2:]) & (xyxy[..., 2:] >= region[..., :2])).all(dim=2)
        scores = confidence.index_select(2, class_index)[touches]
        return cls(touches.nonzero()[:, 0], xyxy[touches].float(), scores.float())


@dataclass(frozen=True, eq=False)
class Labels:
    """The objects that a loss should find in a batch."""

    picture_index: Tensor  # (n,)
    xyxy: Tensor  # (n, 4)
    class_index: Tensor  # (n,), into Detector.class_names

    def by_picture(self, pictures: int) -> list[tuple[Tensor, Tensor]]:
        """The boxes and class indices of each picture."""
        in_picture = (self.picture_index == index for index in range(pictures))
        return [(self.xyxy[kept], self.class_index[kept]) for kept in in_picture]


class Latency(NamedTuple):
    """The time that one picture takes."""

    preprocessing_s: float
    inference_s: float
    postprocessing_s: float
