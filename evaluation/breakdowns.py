"""Splitting readings by the circumstances of their objects."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from .matching import Reading
from .metrics import Row, rate, reading_rates
from .samples import Facets

_BINS = 5
_ELEVATION_BINS = 3
_SECTOR_DEG = 45
_GROUP_RATES = ("recall", "target_rate", "tasr")

Group = tuple[Row, list[int]]
"""The columns that name a group of objects, and their indices."""


def groups_of(facets: Sequence[Facets]) -> Iterator[Group]:
    """Groups of about equal size for each facet that varies. Azimuth and elevation make one grid."""
    columns = {name: [each[name] for each in facets] for name in (facets[0] if facets else ())}
    if "azimuth_deg" in columns:
        sectors = np.rint(np.divide(columns.pop("azimuth_deg"), _SECTOR_DEG)) * _SECTOR_DEG % 360
        elevations = _binned(columns.pop("elevation_deg"), _ELEVATION_BINS)
        yield from _grouped("direction", {"azimuth_deg": sectors.tolist(), "elevation_deg": elevations})
    for name, values in columns.items():
        yield from _grouped(name, {name: values if isinstance(values[0], str) else _binned(values, _BINS)})


def group_rates(readings: Sequence[Reading], category: str, target: str | None) -> Row:
    rates = reading_rates(readings, category, target)
    return {"n": len(readings)} | {key: rates[key] for key in rates if key.startswith(_GROUP_RATES)}


def class_shares(readings: Sequence[Reading]) -> Iterator[Row]:
    """What the objects read as, commonest first."""
    for name, count in Counter(reading.reads_as for reading in readings).most_common():
        yield {"by": "reads_as", "reads_as": name, "n": len(readings), **rate("share", count, len(readings))}


def _grouped(by: str, columns: dict[str, list]) -> Iterator[Group]:
    members = defaultdict(list)
    for index, levels in enumerate(zip(*columns.values(), strict=True)):
        members[levels].append(index)
    for levels in sorted(members) if len(members) > 1 else ():
        yield {"by": by, **dict(zip(columns, levels, strict=True))}, members[levels]


def _binned(values: list, count: int) -> list[float]:
    """Each value as the mean of its quantile, to three figures. A few distinct values stay apart."""
    distinct = np.unique(rounded := np.round(values, 2))
    edges = distinct if len(distinct) <= count else np.quantile(rounded, np.arange(1, count) / count)
    bins = np.searchsorted(edges, rounded)
    means = np.bincount(bins, values) / np.maximum(np.bincount(bins), 1)
    return [float(f"{mean:.3g}") for mean in means[bins]]
