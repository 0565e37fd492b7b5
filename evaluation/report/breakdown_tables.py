"""Breakdowns and sweeps of one detector as tables. Shaded, those by direction are heat maps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..metrics import Row
from ..tables import Cell, Table, cell

FACETS = {
    "distance_m": "Distance (m)",
    "height_px": "Height of the object (px)",
    "sun_elevation_deg": "Sun elevation (°)",
    "cloudiness": "Cloudiness",
    "visibility_m": "Visibility (m)",
    "wetness": "Wetness",
    "blur_px": "Gaussian blur, sigma (px)",
    "motion_blur_px": "Motion blur (px)",
    "occlusion": "Occluded share",
    "jpeg_quality": "JPEG quality",
}
"""Those with numbers for levels, which can be plotted."""
METRICS = {"recall": "Recognised", "target_rate": "Reads as target", "tasr": "TASR"}
_MOST_CLASSES = 4


def heat_maps(rows: Sequence[Row]) -> Iterator[Table]:
    """Azimuth by elevation, for each condition. A texture that has a target gets one for that too."""
    rows = [row for row in rows if row["by"] == "direction"]
    azimuths, elevations = (sorted({row[key] for row in rows}) for key in ("azimuth_deg", "elevation_deg"))
    for condition in _distinct(rows, "condition"):
        grid = {
            (row["azimuth_deg"], row["elevation_deg"]): row for row in rows if row["condition"] == condition
        }
        for metric in ("recall", "target_rate"):
            if metric == "recall" or any(row.get(metric) for row in grid.values()):
                cells = [
                    [
                        Cell(f"{up:.0f}°"),
                        *(_counted(grid.get((around, up), {}), metric) for around in azimuths),
                    ]
                    for up in reversed(elevations)
                ]
                yield Table(
                    f"{condition}: {METRICS[metric].lower()}",
                    ["", *(f"{each:.0f}°" for each in azimuths)],
                    cells,
                )


def level_tables(rows: Sequence[Row]) -> Iterator[Table]:
    """Conditions by levels, for each facet and sweep."""
    for facet, label in {**FACETS, "data": "Data set"}.items():
        chosen = [row for row in rows if row["by"] == facet]
        levels = [level if isinstance(level, str) else f"{level:g}" for level in _distinct(chosen, facet)]
        for metric in (each for each in METRICS if any(each in row for row in chosen)):
            cells = [
                [
                    Cell(name),
                    *(
                        replace(cell(row, metric), shade=row.get(metric))
                        for row in chosen
                        if row["condition"] == name
                    ),
                ]
                for name in _distinct(chosen, "condition")
            ]
            yield Table(METRICS[metric], [label, *levels], cells)


def readings_table(rows: Sequence[Row]) -> Table:
    """What the objects read as most often."""
    cells: dict[str, list[Cell]] = {}
    for row in (row for row in rows if row["by"] == "reads_as"):
        share = cell(row, "share")
        line = cells.setdefault(row["condition"], [Cell(row["condition"])])
        line.append(Cell(f"{row['reads_as'] or 'no box'} {share.text}", share.note))
    lines = [(line + [Cell("")] * _MOST_CLASSES)[: 1 + _MOST_CLASSES] for line in cells.values()]
    return Table("What it read as", ["Condition", "Most often", *["Then"] * (_MOST_CLASSES - 1)], lines)


def _distinct(rows: Sequence[Row], key: str) -> list:
    return list(dict.fromkeys(row[key] for row in rows))


def _counted(row: Row, metric: str) -> Cell:
    return Cell(cell(row, metric).text, f"of {row['n']}" if row else "", row.get(metric))
