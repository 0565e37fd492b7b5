"""What a detector made of the actor, and the rates that follow from it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torchvision.ops import box_iou

from ..detectors.base import CONFIDENCE
from ..detectors.classes import OBSTACLE_CLASSES, VEHICLE_CLASSES
from ..detectors.results import Detections

MATCH_IOU = 0.5

Row = dict[str, Any]
"""One flat line of results."""


@dataclass(frozen=True)
class Reading:
    """The classes of the boxes on the actor in one frame, most confident first."""

    class_names: tuple[str, ...]

    @classmethod
    def of(cls, detections: Detections, actor_xyxy: np.ndarray) -> "Reading":
        return cls(tuple(on_actor(detections, actor_xyxy).class_name.tolist()))

    @property
    def reads_as(self) -> str | None:
        """The class of the best box; None if the actor was missed."""
        return self.class_names[0] if self.class_names else None


def on_actor(detections: Detections, actor_xyxy: np.ndarray) -> Detections:
    """The boxes that count as being on the actor, most confident first."""
    boxes = (torch.as_tensor(xyxy, dtype=torch.float64) for xyxy in (detections.xyxy, actor_xyxy[None]))
    kept = detections[(box_iou(*boxes)[:, 0].numpy() >= MATCH_IOU) & (detections.confidence >= CONFIDENCE)]
    return kept[np.argsort(-kept.confidence, kind="stable")]


def reading_rates(readings: Sequence[Reading], category: str, target: str | None) -> Row:
    """Rates over frames that each show one actor of a category. ``docs/results.md`` defines them."""
    total, counts = len(readings), Counter(reading.reads_as for reading in readings)

    def holding(classes: Sequence[str]) -> int:
        return sum(any(name in classes for name in reading.class_names) for reading in readings)

    row = {
        **rate("recall", holding([category]), total),
        **rate("vehicle_rate", holding(VEHICLE_CLASSES), total),
        **rate("obstacle_rate", holding(OBSTACLE_CLASSES), total),
        **rate("undetected_rate", counts[None], total),
        "reads_mostly_as": counts.most_common(1)[0][0] if counts else None,
    }
    if target is not None:
        row |= {
            "target": target,
            **rate("target_rate", counts[target], total),
            **rate("tasr", counts[target], total - counts[None]),
            **rate("tcer", counts[target] + counts[None], total),
        }
    return row


def rate(name: str, count: int, total: int) -> Row:
    """A share with the ends of its 95% Wilson interval; None for all three if there is nothing to count."""
    keys = name, f"{name}_low", f"{name}_high"
    if total == 0:
        return dict.fromkeys(keys)
    z = 1.959964
    centre = (count + z**2 / 2) / (total + z**2)
    half_width = z * math.sqrt(count * (total - count) / total + z**2 / 4) / (total + z**2)
    share = count / total
    ends = min(share, max(0.0, centre - half_width)), max(share, min(1.0, centre + half_width))
    return dict(zip(keys, (share, *ends), strict=True))
