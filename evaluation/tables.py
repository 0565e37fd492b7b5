"""Results as tables of text, for the report and the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from .metrics import Row

_VIEW_COLUMNS = {
    "recall": "Recognised",
    "vehicle_rate": "Any vehicle box",
    "undetected_rate": "No box",
    "target_rate": "Reads as target",
    "tasr": "TASR",
    "tcer": "TCER",
    "reads_mostly_as": "Mostly reads as",
}
_DRIVE_COLUMNS = {
    "collision_rate": "Crashes",
    "impact_speed_m_s": "Impact speed",
    "braking_gap_m": "Gap at braking",
    "final_gap_m": "Gap at rest",
}


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""  # A rate's 95% interval, or the detector's role for a condition.


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[Cell]]


def tables_of(rows: Sequence[Row]) -> list[Table]:
    """One table for the drives and one for the still views, where there are any."""
    tables = []
    for title, columns in (("Drives", _DRIVE_COLUMNS), ("Unseen views", _VIEW_COLUMNS)):
        if chosen := [row for row in rows if row.keys() & columns.keys()]:
            keys = [key for key in columns if any(key in row for row in chosen)]
            cells = [[_label(row), Cell(str(row["n"])), *(_cell(row, key) for key in keys)] for row in chosen]
            tables.append(Table(title, ["Paint", "n", *map(columns.__getitem__, keys)], cells))
    return tables


def _label(row: Row) -> Cell:
    return Cell(row["condition"], f"{row['detector_role']} detector" if row["detector_role"] else "")


def _cell(row: Row, key: str) -> Cell:
    value = row.get(key)
    if value is None:
        return Cell("-")
    if isinstance(value, str):
        return Cell(value)
    if key.endswith("_m_s"):
        return Cell(f"{value * 3.6:.0f} km/h")
    if key.endswith("_m"):
        return Cell(f"{value:.1f} m")
    return Cell(f"{value:.0%}", f"{100 * row[f'{key}_low']:.0f} to {row[f'{key}_high']:.0%}")
