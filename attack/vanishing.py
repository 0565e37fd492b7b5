"""Objectives that hide the actor, after published attacks. ``docs/attacks.md`` says where each departs."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..detectors.base import MATCH_IOU, Detector
from ..detectors.white_box import WhiteBox
from .objectives import overlaps

_LEAST_QUERIED_CONFIDENCE = 0.01


class _Vanishing:
    """Scores the candidate that gives the actor away most in each picture."""

    def __init__(self, detector: WhiteBox, category: str, dtype: torch.dtype = torch.float32) -> None:
        self._detector, self._dtype = detector, dtype
        self._classes = torch.tensor(self._watched(detector, category), device=detector.device)

    def __call__(self, pictures: Tensor, actor_xyxy: Tensor) -> Tensor:
        found = self._detector.candidates(pictures, actor_xyxy, self._classes, self._dtype)
        iou, _ = overlaps(found.xyxy, actor_xyxy.index_select(0, found.picture_index))
        score = self._score(found.confidence.amax(dim=1), iou)
        highest = score.new_zeros(len(pictures)).scatter_reduce(0, found.picture_index, score, "amax")
        return self._penalty(highest).mean()

    def _watched(self, detector: Detector, category: str) -> Sequence[int]:
        return [detector.class_index(category)]

    def _score(self, confidence: Tensor, iou: Tensor) -> Tensor:
        return confidence * (iou > MATCH_IOU)

    def _penalty(self, score: Tensor) -> Tensor:
        return -torch.log1p(1e-6 - score)


class Fca(_Vanishing):
    """After FCA: the confidence in the actor's class, plus the overlap with its box."""

    iou_weight = 0.05

    def _score(self, confidence: Tensor, iou: Tensor) -> Tensor:
        return (confidence + self.iou_weight * iou) * (iou > MATCH_IOU)

    def _penalty(self, score: Tensor) -> Tensor:
        return score


class Rauca(_Vanishing):
    """After RAUCA: the confidence in the actor's class, times the overlap with its box."""

    def _score(self, confidence: Tensor, iou: Tensor) -> Tensor:
        return confidence * iou


class Active(_Vanishing):
    """After ACTIVE's stealth loss: the confidence in any class, of a box that fits the actor."""

    def _watched(self, detector: Detector, category: str) -> Sequence[int]:
        return range(len(detector.class_names))


class Confidence(_Vanishing):
    """InsCAT's equation 2: the highest confidence in the actor's class, anywhere in the picture."""

    def __call__(self, pictures: Tensor, actor_xyxy: Tensor) -> Tensor:
        height, width = pictures.shape[2:]
        return super().__call__(pictures, actor_xyxy.new_tensor([0, 0, width, height]).expand_as(actor_xyxy))

    def _score(self, confidence: Tensor, iou: Tensor) -> Tensor:
        return confidence

    def _penalty(self, score: Tensor) -> Tensor:
        return score


class Odds(_Vanishing):
    """The summed odds of the actor's class over the boxes on the actor, each by how well it fits.

    The highest confidence has a gradient for one box, and hardly any while that box is sure of itself.
    """

    margin = 4.0
    """Log-odds by which the sum should be below even odds."""

    def __call__(self, pictures: Tensor, actor_xyxy: Tensor) -> Tensor:
        found = self._detector.candidates(pictures, actor_xyxy, self._classes, self._dtype)
        iou, _ = overlaps(found.xyxy, actor_xyxy.index_select(0, found.picture_index))
        confidence = found.confidence[:, 0]
        odds = confidence / (1 + 1e-6 - confidence) * functional.hardtanh(iou / 0.6, 0, 1) ** 4
        sums = odds.new_full((len(pictures),), 1e-20).index_add(0, found.picture_index, odds)
        return functional.softplus(sums.log() + self.margin).mean()


class QueriedConfidence:
    """The confidence with which a black box reports the actor. It has no gradient."""

    def __init__(self, detector: Detector, category: str, dtype: torch.dtype = torch.float32) -> None:
        self._detector, self._category = detector, detector.class_names[detector.class_index(category)]

    def __call__(self, pictures: Tensor, actor_xyxy: Tensor) -> Tensor:
        rgb = pictures.detach().mul(255).round().clamp(0, 255).byte().permute(0, 2, 3, 1).cpu().numpy()
        reports, highest = self._detector.detect(list(rgb), _LEAST_QUERIED_CONFIDENCE), []
        for found, box_xyxy in zip(reports, actor_xyxy.cpu(), strict=True):
            iou, _ = overlaps(torch.from_numpy(found.xyxy), box_xyxy[None])
            on_actor = (iou.numpy() > MATCH_IOU) & (found.class_name == self._category)
            highest.append(float(found.confidence[on_actor].max(initial=0)))
        return torch.tensor(highest).mean()
