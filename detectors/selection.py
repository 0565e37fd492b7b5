"""From a network's many boxes to the few that are reported."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import nms

from .letterbox import Letterbox
from .results import Detections

MOST_DETECTIONS = 300


class Boxes(NamedTuple):
    """One picture's boxes, in the pixels of the network's input."""

    xyxy: Tensor
    confidence: Tensor
    class_index: Tensor


def best_class(xyxy: Tensor, confidences: Tensor, least: float, nms_iou: float | None = None) -> Boxes:
    """Give each box (n, 4) the best of its classes (n, classes), and suppress overlaps within a class."""
    passed = (confidences.amax(dim=1) >= least).nonzero()[:, 0]
    boxes = Boxes(xyxy[passed], *confidences[passed].max(dim=1))
    if nms_iou is None:
        return boxes
    kept = _survivors(boxes, nms_iou)
    return Boxes(*(column[kept] for column in boxes))


def best_pairs(xyxy: Tensor, confidences: Tensor, count: int) -> Boxes:
    """The best pairs of box and class, as set predictors with sigmoid heads report them."""
    confidence, pair = confidences.flatten().topk(min(count, confidences.numel()))
    return Boxes(xyxy[pair // confidences.shape[1]], confidence, pair % confidences.shape[1])


def to_detections(boxes: Boxes, letterbox: Letterbox, class_names: np.ndarray, least: float) -> Detections:
    xyxy, confidence = letterbox.to_source(boxes.xyxy).cpu().numpy(), boxes.confidence.cpu().numpy()
    kept = np.argsort(-confidence, kind="stable")[: min(MOST_DETECTIONS, int((confidence >= least).sum()))]
    limits = np.array(letterbox.source_hw[::-1] * 2, np.float32)
    return Detections(
        xyxy[kept].clip(0, limits), confidence[kept], class_names[boxes.class_index.cpu().numpy()[kept]]
    )


def _survivors(boxes: Boxes, iou: float) -> Tensor:
    """Suppression is quadratic, so it looks only as far down the ranking as it must to fill the list."""
    apart = boxes.xyxy.double().clamp(-1e5, 1e5) + 1e6 * boxes.class_index[:, None].double()
    ranking, depth = torch.argsort(boxes.confidence, descending=True, stable=True), 3 * MOST_DETECTIONS
    while True:
        first = ranking[:depth]
        kept = first[nms(apart[first], boxes.confidence[first].double(), iou)]
        if len(kept) >= MOST_DETECTIONS or depth >= len(ranking):
            return kept
        depth *= 2
