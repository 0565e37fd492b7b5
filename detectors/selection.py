"""From a network's many boxes to the few that are reported."""

from typing import NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from .letterbox import Letterbox
from .results import Detections

MOST_DETECTIONS = 300


class Boxes(NamedTuple):
    """One picture's boxes, in the pixels of the network's input."""

    xyxy: Tensor
    confidence: Tensor
    class_index: Tensor


def best_class(xyxy: Tensor, confidences: Tensor, least: float) -> Boxes:
    """Give each box (n, 4) the best of its classes (n, classes)."""
    passed = (confidences.amax(dim=1) >= least).nonzero()[:, 0]
    return Boxes(xyxy.index_select(0, passed), *row_maxima(confidences.index_select(0, passed)))


def row_maxima(rows: Tensor) -> tuple[Tensor, Tensor]:
    """As ``rows.max(dim=1)``, which on a CPU is several times slower."""
    index = rows.argmax(dim=1) if rows.is_cuda else torch.from_numpy(rows.numpy().argmax(axis=1))
    return rows.gather(1, index[:, None])[:, 0], index


def suppressed(boxes: Boxes, least: float, iou: float) -> Boxes:
    """The best boxes that no better one of their class overlaps by more than this IoU."""
    xyxy, confidence, class_index = columns = [column.cpu().contiguous().numpy() for column in boxes]
    passed = np.flatnonzero(confidence >= least)
    kept = _survivors(xyxy, class_index, passed[np.argsort(-confidence[passed], kind="stable")], iou)
    return Boxes(*(torch.from_numpy(column[kept]) for column in columns))


def best_pairs(xyxy: Tensor, confidences: Tensor, count: int) -> Boxes:
    """The best pairs of box and class, as set predictors with sigmoid heads report them."""
    confidence, pair = confidences.flatten().topk(min(count, confidences.numel()))
    return Boxes(xyxy[pair // confidences.shape[1]], confidence, pair % confidences.shape[1])


def to_detections(boxes: Boxes, letterbox: Letterbox, class_names: np.ndarray, least: float) -> Detections:
    xyxy, confidence = letterbox.to_source(boxes.xyxy.cpu()).numpy(), boxes.confidence.cpu().numpy()
    kept = np.argsort(-confidence, kind="stable")[: min(MOST_DETECTIONS, int((confidence >= least).sum()))]
    limits = np.array(letterbox.source_hw[::-1] * 2, np.float32)
    return Detections(
        xyxy[kept].clip(0, limits), confidence[kept], class_names[boxes.class_index.cpu().numpy()[kept]]
    )


@numba.njit(cache=True)
def _survivors(xyxy: np.ndarray, class_index: np.ndarray, ranking: np.ndarray, iou: float) -> np.ndarray:
    """torchvision's suppression compares all pairs, which costs a tenth of a small network's forward pass."""
    kept, count = np.empty(MOST_DETECTIONS, np.int64), 0
    for box in ranking:
        for better in kept[:count]:
            if class_index[better] == class_index[box] and _overlap_exceeds(xyxy[better], xyxy[box], iou):
                break
        else:
            kept[count], count = box, count + 1
            if count == MOST_DETECTIONS:
                break
    return kept[:count]


@numba.njit(inline="always")
def _overlap_exceeds(one: np.ndarray, other: np.ndarray, iou: float) -> bool:
    width = max(min(one[2], other[2]) - max(one[0], other[0]), 0)
    height = max(min(one[3], other[3]) - max(one[1], other[1]), 0)
    areas = (one[2] - one[0]) * (one[3] - one[1]) + (other[2] - other[0]) * (other[3] - other[1])
    return width * height > iou * (areas - width * height)
