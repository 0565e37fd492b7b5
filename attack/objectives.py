"""What the optimiser minimises. Each objective is written once for all detector families."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from ..detectors.base import Detector
from ..detectors.classes import OBSTACLE_CLASSES
from ..detectors.results import Labels

_ABSENT = -1e4  # Log-odds of a candidate that is left out. Finite, so that a picture may have none.


class Objective(Protocol):
    def __call__(self, pictures: Tensor, actor_xyxy: Tensor) -> Tensor:
        """The loss of painted pictures (n, 3, height, width) that show the actor in these boxes (n, 4)."""


class RedirectedSupervision:
    """TACT's algorithm 1: the detector's own training loss, with the actor labelled as the target."""

    def __init__(self, detector: Detector, target: str, dtype: torch.dtype = torch.float32) -> None:
        self._detector, self._target, self._dtype = detector, detector.class_index(target), dtype

    def __call__(self, pictures: Tensor, actor_xyxy: Tensor) -> Tensor:
        each = torch.arange(len(pictures), device=pictures.device)
        return self._detector.loss(
            pictures, Labels(each, actor_xyxy, torch.full_like(each, self._target)), self._dtype
        )


class Margin:
    """Push the target class up on a box that fits the actor, and obstacle classes down on all that touch it.

    A training loss is content once one candidate is right, but a driver brakes for any of the others.
    """

    margin = 2.0
    """Log-odds by which the target should be above even odds, and its rivals below."""

    def __init__(self, detector: Detector, target: str, dtype: torch.dtype = torch.float32) -> None:
        self._detector, self._dtype = detector, dtype
        target_index = detector.class_index(target)
        rivals = [
            i for i, name in enumerate(detector.class_names) if name in OBSTACLE_CLASSES and i != target_index
        ]
        self._classes = torch.tensor([target_index, *rivals], device=detector.device)

    def __call__(self, pictures: Tensor, actor_xyxy: Tensor) -> Tensor:
        candidates = self._detector.candidates(pictures, self._dtype)
        iou, share_on_actor = _overlaps(candidates.xyxy, actor_xyxy[:, None])
        picture, candidate = ((iou > 0.2) | (share_on_actor > 0.7)).nonzero().T
        xyxy, log_confidence = candidates.score(picture, candidate)
        log_confidence = log_confidence[:, self._classes].clamp(max=-1e-6)
        log_odds = log_confidence - (-log_confidence.expm1()).log()
        fit = _overlaps(xyxy, actor_xyxy[picture])[0]
        target = log_odds[:, 0] + 6 * (fit / 0.8).clamp(0.01, 1).log()

        is_in_picture = picture == torch.arange(len(pictures), device=picture.device)[:, None]
        scores = torch.stack([target, log_odds[:, 1:].logsumexp(dim=1).clamp(min=_ABSENT)])
        best_target, best_rival = (
            torch.where(is_in_picture, scores[:, None], _ABSENT).logsumexp(dim=2).clamp(min=-100)
        )
        return (
            functional.softplus(self.margin - best_target) + functional.softplus(self.margin + best_rival)
        ).mean()


OBJECTIVES: dict[str, Callable[[Detector, str, torch.dtype], Objective]] = {
    "native": RedirectedSupervision,
    "margin": Margin,
}


def _overlaps(xyxy: Tensor, actor_xyxy: Tensor) -> tuple[Tensor, Tensor]:
    """IoU of each box with its actor's, and the share of the box that lies inside the actor's."""
    left, top, right, bottom = xyxy.unbind(-1)
    actor_left, actor_top, actor_right, actor_bottom = actor_xyxy.unbind(-1)
    width = (torch.minimum(right, actor_right) - torch.maximum(left, actor_left)).clamp(min=0)
    height = (torch.minimum(bottom, actor_bottom) - torch.maximum(top, actor_top)).clamp(min=0)
    shared, area = width * height, (right - left) * (bottom - top) + 1e-6
    return shared / (area + (actor_right - actor_left) * (actor_bottom - actor_top) - shared), shared / area
