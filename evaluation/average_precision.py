"""AP by the COCO rule. pycocotools gives the figure; resampling its matches by picture gives the interval."""

import contextlib
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ..detectors.base import MATCH_IOU, Detector
from ..detectors.results import Detections
from ..sim.datasets.photos import Objects, Photo
from .matching import overlaps, xywh
from .metrics import Z_95, Row, with_interval

LEAST_CONFIDENCE = 0.001
_MOST_BOXES = 100  # Of a class in a picture.
_RESAMPLES = 200
_NOWHERE = -1
"""A picture with no objects, to which boxes that match nothing are moved. That changes no figure."""

_RANKED = np.dtype([("picture", "i4"), ("kind", "i4"), ("confidence", "f4"), ("is_near", "?")])
_Box = tuple[int, list[float], bool]  # Its picture; left, top, width and height; whether it is a crowd.


class AveragePrecision:
    """Takes one picture at a time. Of the boxes that can match nothing, it keeps 13 bytes each."""

    def __init__(self) -> None:
        self._kinds: dict[str, int] = {}
        self._objects: dict[int, list[_Box]] = defaultdict(list)
        self._pictures = 0
        # Small arrays that outlived each picture would split the heap, and memory would grow with the data.
        self._boxes, self._near_xywh = bytearray(), bytearray()

    def add(self, found: Detections, objects: Objects, labelled_classes: Sequence[str]) -> None:
        """Detections come most confident first. Those of a class that nobody labelled are passed over."""
        picture, self._pictures = self._pictures, self._pictures + 1
        kinds = {name: self._kinds.setdefault(name, len(self._kinds)) for name in labelled_classes}
        kind, object_kind = (
            np.array([kinds.get(name, -1) for name in each.class_name.tolist()], int)
            for each in (found, objects)
        )
        for each, box, is_crowd in zip(
            object_kind.tolist(), xywh(objects.xyxy).tolist(), objects.is_crowd, strict=True
        ):
            self._objects[each].append((picture, box, bool(is_crowd)))
        is_kept = kind >= 0
        for crowded in np.flatnonzero(np.bincount(kind[is_kept]) > _MOST_BOXES):
            is_kept[np.flatnonzero(kind == crowded)[_MOST_BOXES:]] = False
        xyxy, boxes = found.xyxy[is_kept], np.empty(is_kept.sum(), _RANKED)
        boxes["picture"], boxes["kind"] = picture, kind[is_kept]
        boxes["confidence"] = found.confidence[is_kept]
        fits = overlaps(xyxy, objects.xyxy, objects.is_crowd) >= MATCH_IOU
        boxes["is_near"] = (fits & (boxes["kind"][:, None] == object_kind)).any(axis=1)
        self._boxes += boxes.tobytes()
        self._near_xywh += xywh(xyxy[boxes["is_near"]]).tobytes()

    def row(self, category: str) -> Row:
        """``ap`` and ``ap50`` over the classes that have objects, and the same for one category."""
        by_class = self._by_class() if self._pictures else {}
        chosen = {
            "": list(by_class.values()),
            "category_": [by_class[category]] if category in by_class else [],
        }
        row: Row = {}
        for prefix, classes in chosen.items():
            for name, thresholds in (("ap", slice(None)), ("ap50", slice(1))):
                row |= _summary(prefix + name, [each[thresholds].mean(axis=0) for each in classes])
        return row

    def _by_class(self) -> dict[str, np.ndarray]:
        """AP (IoU thresholds, 1 + resamples) of each class that has objects. Column 0 is the real one."""
        boxes, near_xywh = np.frombuffer(self._boxes, _RANKED), np.frombuffer(self._near_xywh).reshape(-1, 4)
        is_near, place, pictures = boxes["is_near"], boxes["is_near"].cumsum() - 1, self._pictures
        draws = np.random.default_rng(0).integers(pictures, size=(_RESAMPLES, pictures))
        weights = np.stack([np.bincount(each, minlength=pictures).astype(np.uint8) for each in draws], axis=1)
        by_class = {}
        for name, kind in self._kinds.items():
            objects = self._objects[kind]
            if counted := [picture for picture, _, is_crowd in objects if not is_crowd]:
                own = np.flatnonzero(boxes["kind"] == kind)
                own = own[np.argsort(-boxes["confidence"][own], kind="stable")]
                # Boxes that rank below the last that can match have no bearing.
                own = own[: 1 + np.flatnonzero(is_near[own]).max(initial=-1)]
                ap, is_hit, is_ignored = _evaluate(
                    objects, boxes["picture"][own], is_near[own], near_xywh[place[own[is_near[own]]]]
                )
                resampled = _resampled(
                    weights[boxes["picture"][own]], is_hit, is_ignored, weights[counted].sum(axis=0)
                )
                by_class[name] = np.column_stack([ap, resampled])
        return by_class


def category_ap50(detector: Detector, photos: Iterable[Photo], category: str) -> float:
    """The one figure by which training is validated."""
    precision = AveragePrecision()
    for photo in photos:
        precision.add(detector.detect([photo.rgb], LEAST_CONFIDENCE)[0], photo.objects, [category])
    return precision.row(category)["category_ap50"] or 0.0


def _evaluate(
    objects: Sequence[_Box], picture: np.ndarray, is_near: np.ndarray, near_xywh: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For one class's ranked boxes: AP (thresholds,), and which hit or are ignored (thresholds, boxes)."""
    ranks, near = np.arange(len(picture)), np.flatnonzero(is_near)
    with contextlib.redirect_stdout(io.StringIO()):
        # Ranks stand in for confidences, so that setting boxes apart cannot reorder ties.
        found = _coco(near.tolist(), zip(picture[near].tolist(), near_xywh.tolist(), repeat(False)))
        evaluation = COCOeval(_coco(range(len(objects)), objects), found, "bbox")
        settings = evaluation.params
        settings.imgIds, settings.catIds = [_NOWHERE, *settings.imgIds], [1]
        settings.areaRng, settings.areaRngLbl, settings.maxDets = [[0, np.inf]], ["all"], [len(ranks) + 1]
        evaluation.evaluate()
        is_hit, is_ignored = np.zeros((2, len(settings.iouThrs), len(ranks)), bool)
        for matches in evaluation.evalImgs[1:]:
            own = np.array(matches["dtIds"], int) - 1
            is_hit[:, own], is_ignored[:, own] = matches["dtMatches"] > 0, matches["dtIgnore"]
        never = is_hit[:, ~is_near]
        evaluation.evalImgs[0] = {
            "dtScores": -ranks[~is_near],
            "dtMatches": never,
            "dtIgnore": never,
            "gtIgnore": [],
        }
        evaluation.accumulate()
    return evaluation.eval["precision"].mean(axis=(1, 2, 3, 4)), is_hit & ~is_ignored, is_ignored


def _coco(ranks: Iterable[int], boxes: Iterable[_Box]) -> Any:
    annotations = [
        {"id": rank + 1, "score": -rank, "image_id": picture, "bbox": bbox, "iscrowd": is_crowd}
        | {"category_id": 1, "area": 1}
        for rank, (picture, bbox, is_crowd) in zip(ranks, boxes, strict=True)
    ]
    coco, images = COCO(), [{"id": each["image_id"]} for each in annotations]
    coco.dataset = {"categories": [{"id": 1}], "images": images, "annotations": annotations}
    coco.createIndex()
    return coco


def _resampled(
    weights: np.ndarray, is_hit: np.ndarray, is_ignored: np.ndarray, objects: np.ndarray
) -> np.ndarray:
    """The area under the precision envelope (thresholds, resamples), with each box counted by its weights."""
    areas = np.zeros((len(is_hit), len(objects)), np.float32)
    if len(marked := np.flatnonzero((is_hit | is_ignored).any(axis=0))):
        starts = np.concatenate([[0], marked[:-1] + 1])
        ranked = np.add.reduceat(weights[: marked[-1] + 1], starts, dtype=np.float32).cumsum(axis=0)
        weights = weights[marked].astype(np.float32)
        for area, hit, ignored in zip(areas, is_hit[:, marked], is_ignored[:, marked], strict=True):
            counted = (ranked - (weights * ignored[:, None]).cumsum(axis=0) if ignored.any() else ranked)[hit]
            precision = weights[hit].cumsum(axis=0) / np.maximum(counted, 1)
            area += (np.maximum.accumulate(precision[::-1])[::-1] * weights[hit]).sum(axis=0)
    return areas / np.where(objects > 0, objects, np.nan)


def _summary(name: str, classes: Sequence[np.ndarray]) -> Row:
    """The mean over classes. A resample leaves out those of which it drew no object."""
    if not classes:
        return with_interval(name, None, None, None)
    means = np.ma.masked_invalid(classes).mean(axis=0).compressed()
    value, half_width = float(means[0]), Z_95 * float(means[1:].std())
    return with_interval(name, value, max(0.0, value - half_width), min(1.0, value + half_width))
