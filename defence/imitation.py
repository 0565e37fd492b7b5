"""How far a detector's answer is from the one that its teacher gave to the clean picture."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..detectors.white_box import WhiteBox
from ..detectors.yolov5 import YoloV5Detector

_FEATURE_WEIGHT = 1.0
_LOGIT_WEIGHT = 0.01
_BOX_WEIGHT, _CLASS_WEIGHT, _CATEGORY_WEIGHT = 2.0, 0.5, 2.0
_LEAST_OBJECTNESS = 0.03

Answer = tuple[WhiteBox, Sequence[Tensor]]
"""A detector, and the feature maps that it computed."""


def imitation_loss(student: Answer, teacher: Answer, dtype: torch.dtype, category: str) -> Tensor:
    """On the feature maps, and for YOLOv5 also on what its head makes of them. It is a mean over pictures."""
    pairs = list(zip(student[1], teacher[1], strict=True))
    errors = [
        functional.mse_loss(own, wanted).float() / wanted.square().mean().float() for own, wanted in pairs
    ]
    loss = _FEATURE_WEIGHT * torch.stack(errors).mean()
    if isinstance(student[0], YoloV5Detector):
        networks: list[Any] = [each[0].network(dtype) for each in (student, teacher)]
        field = 5 + student[0].class_index(category)
        for level, maps in enumerate(pairs):
            heads = [network.model[-1] for network in networks]
            loss = loss + _LOGIT_WEIGHT * _of_yolov5_level(heads, level, maps, field) / len(maps[0])
    return loss


def _of_yolov5_level(heads: Sequence[Any], level: int, maps: Sequence[Tensor], field: int) -> Tensor:
    """Objectness in every cell, and boxes and classes where the teacher sees something."""
    cells = [each.permute(0, 2, 3, 1).flatten(0, 2) for each in maps]

    def logits(who: int, features: Tensor, fields: slice | list[int]) -> Tensor:
        anchors, conv = heads[who].anchors.shape[1], heads[who].m[level]
        weight, bias = (each.unflatten(0, (anchors, -1))[:, fields] for each in (conv.weight, conv.bias))
        return (
            functional.linear(features, weight.flatten(0, 1).flatten(1), bias.flatten())
            .float()
            .unflatten(1, (anchors, -1))
        )

    (own, own_class), (wanted, wanted_class) = (
        logits(who, cells[who], [4, field]).unbind(2) for who in (0, 1)
    )
    objectness = wanted.sigmoid()
    with torch.no_grad():
        of_category = torch.maximum(own.sigmoid() * own_class.sigmoid(), objectness * wanted_class.sigmoid())
        emphasis = 1 + _CATEGORY_WEIGHT * (of_category / 0.1).clamp(max=1)
    seen = (objectness.amax(dim=1) > _LEAST_OBJECTNESS).nonzero()[:, 0]
    own_fields, wanted_fields = (logits(who, cells[who][seen], slice(None)) for who in (0, 1))
    box_error = (own_fields[..., :4].sigmoid() - wanted_fields[..., :4].sigmoid()).abs().sum(dim=2)
    class_error = _divergence(own_fields[..., 5:], wanted_fields[..., 5:]).sum(dim=2)
    on_objects = (objectness * emphasis)[seen] * (_BOX_WEIGHT * box_error + _CLASS_WEIGHT * class_error)
    return (emphasis * _divergence(own, wanted)).sum() + on_objects.sum()


def _divergence(logits: Tensor, wanted: Tensor) -> Tensor:
    """Kullback and Leibler's, of two Bernoulli distributions."""
    return functional.softplus(logits) - functional.softplus(wanted) - wanted.sigmoid() * (logits - wanted)
