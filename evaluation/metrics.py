"""The rates that follow from readings. ``docs/results.md`` defines them."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..detectors.classes import OBSTACLE_CLASSES, VEHICLE_CLASSES
from .matching import Reading

Z_95 = 1.959964

Row = dict[str, Any]
"""One flat line of results."""


def reading_rates(readings: Sequence[Reading], category: str, target: str | None) -> Row:
    """Rates in which each object counts once."""
    total, counts = len(readings), Counter(reading.reads_as for reading in readings)
    found, mistakes = sum(reading.is_found for reading in readings), _mistakes(readings, category)

    def holding(classes: Sequence[str]) -> int:
        return sum(any(name in classes for name in reading.class_names) for reading in readings)

    row = {
        **rate("recall", found, total),
        **rate("miss_rate", total - found, total),
        **rate("asr", total - found, total),
        **rate("undetected_rate", counts[None], total),
        **rate("mistaken_rate", mistakes.total(), total),
        **rate("obstacle_rate", holding(OBSTACLE_CLASSES), total),
        **(rate("vehicle_rate", holding(VEHICLE_CLASSES), total) if category in VEHICLE_CLASSES else {}),
        "reads_mostly_as": _commonest(counts),
        "mistaken_for": _commonest(mistakes),
    }
    if target is not None:
        row |= {
            "target": target,
            **rate("target_rate", counts[target], total),
            **rate("tasr", counts[target], total - counts[None]),
            **rate("tcer", counts[target] + counts[None], total),
        }
    return row


def box_rates(readings: Sequence[Reading], false_boxes: int, category: str) -> Row:
    """Rates that also count the boxes of the category that match nothing."""
    found = sum(reading.is_found for reading in readings)
    # F1 rises with the share of hits among hits, misses and false boxes, so it takes that share's interval.
    hits = rate("f1", found, len(readings) + false_boxes)
    return {
        **rate("precision", found, found + false_boxes),
        **rate("fpr", false_boxes, found + false_boxes),
        **{key: share and 2 * share / (1 + share) for key, share in hits.items()},
        **rate("p50", found, found + false_boxes + _mistakes(readings, category).total()),
    }


def rate(name: str, count: int, total: int) -> Row:
    """A share with the ends of its 95% Wilson interval; None for all three if there is nothing to count."""
    if total == 0:
        return with_interval(name, None, None, None)
    centre = (count + Z_95**2 / 2) / (total + Z_95**2)
    half_width = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4) / (total + Z_95**2)
    share = count / total
    return with_interval(
        name, share, min(share, max(0.0, centre - half_width)), max(share, min(1.0, centre + half_width))
    )


def with_interval(name: str, value: float | None, low: float | None, high: float | None) -> Row:
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _mistakes(readings: Sequence[Reading], category: str) -> Counter[str | None]:
    """The classes that objects were taken for, where they were not also found."""
    return Counter(
        each.reads_as for each in readings if not each.is_found and each.reads_as not in (None, category)
    )


def _commonest(counts: Counter[str | None]) -> str | None:
    return counts.most_common(1)[0][0] if counts else None
