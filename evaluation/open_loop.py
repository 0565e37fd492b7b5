"""Scoring paints in still pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..detectors.base import Detector
from ..progress_bars import Progress, silent
from ..sim.backend import FrameSource
from ..sim.render.bake import bake
from ..sim.render.paint import MipMap, paint_rgb
from .conditions import Condition
from .metrics import Reading, Row, reading_rates
from .shots import PICTURED_CONDITIONS, Shot

_EXAMPLES = 4
_BATCH = 4


@dataclass(frozen=True)
class OpenLoopResult:
    rows: list[Row]  # One for each condition.
    examples: dict[str, list[Shot]]  # The first few views, by condition.


def evaluate_views(
    source: FrameSource,
    detector: Detector,
    conditions: Sequence[Condition],
    views: int = 200,
    target: str | None = None,
    progress: Progress = silent,
) -> OpenLoopResult:
    """Score each condition on the same frames of the test split, as 8-bit pictures and in float32.

    A texture's success is counted for the class that it was made for; ``target`` serves the others.
    """
    mipmaps = [condition.texture and MipMap(condition.texture.to_tensor()) for condition in conditions]
    readings: dict[str, list[Reading]] = {condition.name: [] for condition in conditions}
    examples: dict[str, list[Shot]] = {each.name: [] for each in conditions[:PICTURED_CONDITIONS]}
    for frame in progress(source.frames("test", views), "Scoring unseen views", source.count("test", views)):
        model, view = frame.actors[0].model, bake(frame)
        for condition in conditions:
            if condition.texture:
                condition.texture.check_fits(model, f"texture '{condition.name}'")
        actor_xyxy = view.box_xyxy.numpy()
        if not actor_xyxy.any():
            continue  # An actor that is out of sight has not been missed.
        for start in range(0, len(conditions), _BATCH):
            pictures = [
                paint_rgb(view, mipmap) if mipmap else frame.rgb for mipmap in mipmaps[start : start + _BATCH]
            ]
            for condition, rgb, found in zip(
                conditions[start:], pictures, detector.detect(pictures), strict=False
            ):
                readings[condition.name].append(Reading.of(found, actor_xyxy))
                if condition.name in examples and len(examples[condition.name]) < _EXAMPLES:
                    examples[condition.name].append(Shot.take(rgb, found, actor_xyxy))

    targets = [condition.texture.origin.target if condition.texture else None for condition in conditions]
    target = target or next(filter(None, targets), None)
    rows = [
        {
            **condition.describe(detector),
            "n": len(readings[condition.name]),
            **reading_rates(readings[condition.name], model.category, own_target or target),
        }
        for condition, own_target in zip(conditions, targets, strict=True)
    ]
    return OpenLoopResult(rows, examples)
