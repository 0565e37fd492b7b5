"""How far a detector's answer is from the one that its teacher gave to the clean picture."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor
from torch.nn import functional

from ..detectors.white_box import WhiteBox
from ..detectors.yolov5 import YoloV5Detector

_FEATURE_WEIGHT = 3.0
_LOGIT_WEIGHT = 0.01
_BOX_WEIGHT, _CLASS_WEIGHT = 2.0, 0.5
_LEAST_OBJECTNESS, _NEVER = 0.03, 1e-6

Answer = tuple[WhiteBox, Sequence[Tensor]]
"""A detector, and the feature maps that it computed."""


class Importance(NamedTuple):
    """What errors weigh at a place."""

    all_classes: float
    category: float  # For YOLOv5 alone.


def imitation_loss(
    student: Answer, teacher: Answer, importance: Tensor, dtype: torch.dtype, category: str
) -> Tensor:
    """On the feature maps, and for YOLOv5 also on what its head makes of them. It is a mean over pictures.

    ``importance`` is (the fields of ``Importance``, pictures, rows, columns), on a grid of any size.
    """
    terms = []
    for level, maps in enumerate(zip(student[1], teacher[1], strict=True)):
        rows, columns = maps[0].shape[2:]
        weights = functional.adaptive_avg_pool2d(importance, (rows, columns)).flatten(1)[..., None]
        own, wanted = cells = [each.permute(0, 2, 3, 1).flatten(0, 2) for each in maps]
        error = (own - wanted).square().mean(dim=1, keepdim=True).float() / wanted.square().mean().float()
        terms.append(_FEATURE_WEIGHT * (weights[0] * error).mean() / len(student[1]))
        if isinstance(student[0], YoloV5Detector):
            heads = [cast(Any, each[0].network(dtype)).model[-1] for each in (student, teacher)]
            error = _of_yolov5_level(heads, level, cells, 5 + student[0].class_index(category), weights)
            terms.append(_LOGIT_WEIGHT * error / len(maps[0]))
    return torch.stack(terms).sum()


def _of_yolov5_level(
    heads: Sequence[Any], level: int, cells: Sequence[Tensor], field: int, weights: Tensor
) -> Tensor:
    """The sum over cells and anchors. Boxes and classes count as far as the teacher sees something there."""

    def logits(who: int, features: Tensor, fields: slice | list[int]) -> Tensor:
        anchors, conv = heads[who].anchors.shape[1], heads[who].m[level]
        weight, bias = (each.unflatten(0, (anchors, -1))[:, fields] for each in (conv.weight, conv.bias))
        flat = functional.linear(features, weight.flatten(0, 1).flatten(1), bias.flatten())
        return flat.float().unflatten(1, (anchors, -1))

    own, wanted = (logits(who, cells[who], [4, field]).permute(2, 0, 1).contiguous() for who in (0, 1))
    own_confidence, confidence = (torch.mul(*each.sigmoid()) for each in (own, wanted))
    objectness = wanted[0].sigmoid()
    seen = (objectness.amax(dim=1) > _LEAST_OBJECTNESS).nonzero()[:, 0]
    own_fields, wanted_fields = (logits(who, cells[who][seen], slice(None)) for who in (0, 1))
    box_error = _BOX_WEIGHT * (own_fields[..., :4].sigmoid() - wanted_fields[..., :4].sigmoid()).abs().sum(
        dim=2
    )
    class_error = _CLASS_WEIGHT * _divergence(own_fields[..., 5:], wanted_fields[..., 5:]).sum(dim=2)
    of_all = _divergence(own[0], wanted[0]).index_add(0, seen, objectness[seen] * (box_error + class_error))
    of_category = _divergence(own_confidence.logit(_NEVER), confidence.logit(_NEVER))
    of_category = of_category.index_add(0, seen, confidence[seen] * box_error)
    return (weights[0] * of_all + weights[1] * of_category).sum()


def _divergence(logits: Tensor, wanted: Tensor) -> Tensor:
    """Kullback and Leibler's, of two Bernoulli distributions."""
    return functional.softplus(logits) - functional.softplus(wanted) - wanted.sigmoid() * (logits - wanted)
