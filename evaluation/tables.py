"""Results as tables of text, for the report and the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from .before_and_after import compared_detectors, figures_of, is_defence
from .conditions import is_given
from .metrics import Row

_TARGET_COLUMNS = {"target_rate": "Reads as target", "tasr": "TASR", "tcer": "TCER"}
_TABLES: list[tuple[str | None, str, dict[str, str]]] = [
    (
        None,
        "Drives",
        {
            "n": "n",
            "collision_rate": "Crashes",
            "impact_speed_m_s": "Impact speed",
            "braking_gap_m": "Gap at braking",
            "final_gap_m": "Gap at rest",
        },
    ),
    (
        "views",
        "Unseen views",
        {"n": "n", "recall": "Recognised", "vehicle_rate": "Any vehicle box", "undetected_rate": "No box"}
        | _TARGET_COLUMNS
        | {"reads_mostly_as": "Mostly reads as"},
    ),
    (
        "views",
        "Boxes on the {subject}",
        {"ap50": "AP50", "ap": "AP50:95", "p50": "P@0.5", "miss_rate": "Miss rate"},
    ),
    (
        "photos",
        "Average precision",
        {
            "n": "Photos",
            "ap50": "AP50",
            "ap": "AP50:95",
            "category_ap50": "{category} AP50",
            "category_ap": "{category} AP50:95",
            "texture_fpr": "Texture FPR",
        },
    ),
    (
        "photos",
        "Each {category} at confidence 0.25",
        {"objects": "n", "precision": "Precision", "recall": "Recall", "f1": "F1", "asr": "ASR", "fpr": "FPR"}
        | {"p50": "P@0.5"}
        | _TARGET_COLUMNS
        | {"mistaken_for": "Mistaken for"},
    ),
]
"""The kind of pictures that a table is for, its title, and the heading of each column."""
_IN_POINTS = ("ap", "ap50", "category_ap", "category_ap50")


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""  # A figure's 95% interval, or the detector's role for a condition.
    shade: float | None = None  # From 0 to 1, in a heat map.


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[Cell]]


def tables_of(rows: Sequence[Row]) -> list[Table]:
    """The tables of each detector, after a matrix of them all if there are several, and for clothes."""
    detectors = list(dict.fromkeys(row["detector"] for row in rows))
    stills = [row for row in rows if "pictures" in row]
    if is_defence(rows):
        kinds = {kind: [row for row in stills if row["pictures"] == kind] for kind in ("views", "photos")}
        return [
            *(_matrix(each, detectors, f"{kind.title()}: ") for kind, each in kinds.items()),
            _changes(rows),
        ]
    are_clothes = stills and stills[0]["pictures"] == "views" and is_about_people(rows)
    tables = [_matrix(stills, detectors)] if len(detectors) > 1 or are_clothes else []
    for detector in detectors:
        for kind, title, columns in _TABLES:
            if chosen := [row for row in rows if (row["detector"], row.get("pictures")) == (detector, kind)]:
                suffix = f": {detector}" if len(detectors) > 1 else ""
                tables.append(
                    _table(title.format(**chosen[0], subject=subject_of(rows)) + suffix, columns, chosen)
                )
    return tables


def is_about_people(rows: Sequence[Row]) -> bool:
    return rows[0].get("category") == "person"  # The drives of stored runs may not say.


def subject_of(rows: Sequence[Row]) -> str:
    return "person" if is_about_people(rows) else "vehicle"


def leads_with_ap(rows: Sequence[Row]) -> bool:
    """As the papers do: InsCAT for people and photos, where TACT counts how a vehicle is read."""
    return rows[0]["pictures"] == "photos" or is_about_people(rows)


def latency_table(rows: Sequence[Row]) -> Table:
    columns = {
        "preprocessing_s": "Preprocessing",
        "inference_s": "Inference",
        "postprocessing_s": "Selection",
    }
    cells = [[Cell(row["detector"]), *(cell(row, key) for key in columns)] for row in rows]
    return Table("Time for a picture", ["Detector", *columns.values()], cells)


def cell(row: Row, key: str) -> Cell:
    value, low, high = row.get(key), row.get(f"{key}_low"), row.get(f"{key}_high")
    if value is None:
        return Cell("no box" if key == "reads_mostly_as" and row.get("objects") else "-")
    if key.endswith("_m_s"):
        return Cell(f"{value * 3.6:.0f} km/h")
    if key.endswith("_m"):
        return Cell(f"{value:.1f} m")
    if low is None or high is None:
        return Cell(str(value))
    if key.endswith("_s"):
        return Cell(f"{1000 * value:.1f} ms", f"{1000 * low:.1f} to {1000 * high:.1f}")
    if key in _IN_POINTS:
        return Cell(f"{100 * value:.1f}", f"{100 * low:.1f} to {100 * high:.1f}")
    text = "<1%" if 0 < value <= 0.005 else ">99%" if 0.995 <= value < 1 else f"{value:.0%}"
    return Cell(text, f"{100 * low:.0f} to {high:.0%}")


def _table(title: str, columns: Mapping[str, str], rows: Sequence[Row]) -> Table:
    keys = [key for key in columns if any(key in row for row in rows)]
    cells = [[Cell(row["condition"], _role(row)), *(cell(row, key) for key in keys)] for row in rows]
    return Table(title, ["Condition", *(columns[key].format_map(rows[0]) for key in keys)], cells)


def _matrix(rows: Sequence[Row], detectors: Sequence[str], prefix: str = "") -> Table:
    """The headline figure of every condition for every detector."""
    key, title = ("category_ap50", "{category} AP50") if leads_with_ap(rows) else ("recall", "Recognised")
    if all("target_rate" in row for row in rows) and rows[0]["pictures"] == "views":
        key, title = "target_rate", "Reads as target"
    by_condition: dict[str, list[Cell]] = {}
    for row in rows:
        figure = cell(row, key)
        marked = Cell(
            figure.text + (" *" if row["detector_role"] == "surrogate" else ""), figure.note, row[key]
        )
        by_condition.setdefault(row["condition"], [Cell(row["condition"])]).append(marked)
    lines = list(by_condition.values())
    given = [row for row in rows if is_given(row["condition"])]
    if key == "category_ap50" and len(given) > len(detectors) and given[0][key] is not None:
        means = [fmean(row[key] for row in given if row["detector"] == each) for each in detectors]
        name = Cell(f"mean of {len(given) // len(detectors)} files")
        lines.append([name, *(Cell(f"{100 * mean:.1f}", shade=mean) for mean in means)])
    legend = " (* surrogate)" if any(row["detector_role"] == "surrogate" for row in rows) else ""
    return Table(
        f"{prefix}{title.format_map(rows[0])}, by detector{legend}",
        ["Condition", *detectors],
        lines,
    )


def _changes(rows: Sequence[Row]) -> Table:
    lines = [
        [Cell(each.label), Cell(each.text(each.before)), Cell(each.text(each.after))]
        for each in figures_of(rows).values()
    ]
    return Table("Before and after", ["", *compared_detectors(rows)], lines)


def _role(row: Row) -> str:
    return f"{row['detector_role']} detector" if row["detector_role"] else ""
