"""Running detectors over samples, and keeping count."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from ..detectors.base import CONFIDENCE, Detector
from ..detectors.classes import canonical_name
from ..detectors.results import Detections, Latency
from ..errors import SettingError
from .average_precision import LEAST_CONFIDENCE, AveragePrecision
from .breakdowns import class_shares, group_rates, groups_of
from .conditions import Condition
from .corruptions import CORRUPTIONS
from .matching import Reading, overlaps, read_objects
from .metrics import Z_95, Row, box_rates, reading_rates, with_interval
from .samples import Facets, Sample
from .shots import PICTURED_CONDITIONS, Shot

_BATCH = 4
_LEAST_IOU_WITH_ACTOR = 0.25


@dataclass
class _Tally:
    """Of one detector in one condition."""

    precision: AveragePrecision = field(default_factory=AveragePrecision)
    readings: list[Reading] = field(default_factory=list)
    false_boxes: int = 0
    swept: dict[tuple[str, float], list[Reading]] = field(default_factory=lambda: defaultdict(list))


class Scorer:
    """Shows each picture to every detector, and keeps only what the figures need.

    A texture's success is counted for the class that it was made for; ``target`` serves the others.
    """

    def __init__(
        self, detectors: Sequence[Detector], conditions: Sequence[Condition], target: str | None
    ) -> None:
        for kind, names in (
            ("detector", [d.name for d in detectors]),
            ("condition", [c.name for c in conditions]),
        ):
            if len(set(names)) < len(names):
                raise SettingError(f"each {kind} needs a name of its own, but they are: {', '.join(names)}")
        self.detectors, self.conditions, self.category = detectors, conditions, ""
        own_targets = (each.target for each in conditions if each.target)
        self._target = canonical_name(target) if target else next(own_targets, None)
        self._pictures, self._facets = 0, list[Facets]()
        self._tallies = {pair: _Tally() for pair in product(detectors, conditions)}
        self._latencies: dict[Detector, list[Latency]] = defaultdict(list)

    def target_of(self, condition: Condition) -> str | None:
        target = condition.target or self._target
        return None if target == self.category else target

    def add(self, sample: Sample, keep_shots: bool = False) -> dict[str, Shot]:
        """Score a sample in every condition. The shots, if asked for, show the first detector's boxes."""
        self.category, self._pictures, shots = sample.category, self._pictures + 1, {}
        self._facets += sample.facets
        for detector, condition, rgb, found in self.detect(sample.picture, LEAST_CONFIDENCE):
            if (
                keep_shots
                and detector is self.detectors[0]
                and condition in self.conditions[:PICTURED_CONDITIONS]
            ):
                shots[condition.name] = Shot.take(
                    rgb, found[found.confidence >= CONFIDENCE], sample.subjects_xyxy
                )
            tally, labelled = self._tallies[detector, condition], sample.labelled_classes or [sample.category]
            if sample.labelled_classes is None:
                found = found[overlaps(found.xyxy, sample.objects.xyxy)[:, 0] >= _LEAST_IOU_WITH_ACTOR]
            if sample.category in labelled:
                readings, false_boxes = read_objects(found, sample.objects, sample.category)
                tally.readings += readings
                tally.false_boxes += false_boxes
            tally.precision.add(found, sample.objects, labelled)
        return shots

    def add_corrupted(self, sample: Sample, sweep: str, level: float) -> None:
        def picture(condition: Condition) -> np.ndarray:
            return CORRUPTIONS[sweep](sample.picture(condition), level, sample.subjects_xyxy, self._pictures)

        for detector, condition, _, found in self.detect(picture, CONFIDENCE):
            readings, _ = read_objects(found, sample.objects, sample.category)
            self._tallies[detector, condition].swept[sweep, level] += readings

    def detect(
        self, picture: Callable[[Condition], np.ndarray], confidence: float
    ) -> Iterator[tuple[Detector, Condition, np.ndarray, Detections]]:
        """Every detector on every condition's picture. One that the first condition shares is run once."""
        first, first_found = picture(self.conditions[0]), dict[Detector, Detections]()
        for start in range(0, len(self.conditions), _BATCH):
            conditions = self.conditions[start : start + _BATCH]
            pictures = [first if each is self.conditions[0] else picture(each) for each in conditions]
            new = [rgb for index, rgb in enumerate(pictures, start) if not index or rgb is not first]
            for detector in self.detectors:
                results = iter(self._timed(detector, new, confidence) if new else [])
                for condition, rgb in zip(conditions, pictures, strict=True):
                    if detector not in first_found:
                        first_found[detector] = next(results)
                    yield detector, condition, rgb, first_found[detector] if rgb is first else next(results)

    def rows(self) -> list[Row]:
        return [
            {
                **condition.describe(detector),
                "n": self._pictures,
                "category": self.category,
                "objects": len(tally.readings),
                **tally.precision.row(self.category),
                **reading_rates(tally.readings, self.category, self.target_of(condition)),
                **box_rates(tally.readings, tally.false_boxes, self.category),
            }
            for (detector, condition), tally in self._tallies.items()
        ]

    def breakdowns(self) -> list[Row]:
        groups, rows = list(groups_of(self._facets)), []
        for (detector, condition), tally in self._tallies.items():
            parts = [(columns, [tally.readings[index] for index in members]) for columns, members in groups]
            parts += [
                ({"by": sweep, sweep: level}, readings) for (sweep, level), readings in tally.swept.items()
            ]
            figures = [
                columns | group_rates(readings, self.category, self.target_of(condition))
                for columns, readings in parts
            ]
            pair = {"detector": detector.name, "condition": condition.name}
            rows += [pair | each for each in (*figures, *class_shares(tally.readings))]
        return rows

    def latencies(self) -> list[Row]:
        """Means over batches. The first, which sets the network up, is left out if there are others."""
        rows = []
        for detector, latencies in self._latencies.items():
            times_s = np.array(latencies[1:] or latencies)
            row: Row = {"detector": detector.name, "n": len(times_s)}
            margins_s = Z_95 * times_s.std(axis=0) / np.sqrt(len(times_s))
            for name, mean_s, margin_s in zip(
                Latency._fields, times_s.mean(axis=0).tolist(), margins_s.tolist(), strict=True
            ):
                row |= with_interval(name, mean_s, max(0.0, mean_s - margin_s), mean_s + margin_s)
            rows.append(row)
        return rows

    def _timed(self, detector: Detector, pictures: list[np.ndarray], confidence: float) -> list[Detections]:
        found, latency = detector.timed_detect(pictures, confidence)
        self._latencies[detector].append(latency)
        return found
