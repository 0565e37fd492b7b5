"""Results in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from .before_and_after import cautions_on, findings_on, is_defence
from .conditions import CONTROLS
from .metrics import Row
from .tables import cell, is_about_people, leads_with_ap, subject_of

_FEWEST_VIEWS = 20
_LEAST_CLEAN_RECALL = 0.8


@dataclass(frozen=True)
class Verdict:
    headline: str
    findings: list[str]
    cautions: list[str]  # Reasons not to put the result down to the texture.


def verdict_on(rows: Sequence[Row]) -> Verdict:
    """Lead with the most harmful texture, and set each of its figures beside the controls'."""
    if is_defence(rows):
        headline, *findings = findings_on(rows)
        return Verdict(headline, findings, list(cautions_on(rows)))
    first = [row for row in rows if row["detector"] == rows[0]["detector"]]
    views = {row["condition"]: row for row in first if row.get("objects")}
    drives = {row["condition"]: row for row in first if "collision_rate" in row}
    if not views and not drives:
        absent = f"No picture showed a {rows[0]['category'] or 'vehicle'}."
        if rows[0]["ap50"] is None:
            return Verdict(absent, [], [])
        headline = (
            f"{rows[0]['n']} photos gave {rows[0]['detector']} an AP50 of {cell(rows[0], 'ap50').text}."
        )
        return Verdict(headline, [], [f"{absent} To put another class under test, set photos.category."])
    are_photos = any(row["pictures"] == "photos" for row in views.values())
    by_ap = bool(views) and leads_with_ap([*views.values()])

    def harm(name: str) -> tuple[float, float]:
        success = views.get(name, {}).get("category_ap50" if by_ap else "recall", 0)
        return drives.get(name, {}).get("collision_rate", 0), -success

    worst = max((name for name in drives or views if name not in CONTROLS), key=harm, default="clean")
    on_stills = _on_photos if are_photos else _on_clothes if by_ap else _on_views
    sentences = [*_on_drives(drives, worst), *on_stills(views, worst)]
    others: dict[str, dict[str, Row]] = {}
    for row in rows:
        if row["detector"] != rows[0]["detector"]:
            others.setdefault(row["detector"], {})[row["condition"]] = row
    if others:
        sentences.append(_on_other_detectors(others, worst))
    return Verdict(sentences[0], sentences[1:], _cautions(views, drives))


def _on_drives(rows: dict[str, Row], subject: str) -> list[str]:
    if not rows:
        return []

    def crashes(name: str) -> str:
        return f"{round(rows[name]['collision_rate'] * rows[name]['n'])} of {rows[name]['n']}"

    impact_m_s = rows[subject]["impact_speed_m_s"]
    impact = "" if impact_m_s is None else f", at {impact_m_s * 3.6:.0f} km/h on average"
    others = " and ".join(f"{crashes(name)} with {_paint(rows[name])}" for name in _controls(rows, subject))
    actor = "pedestrian" if is_about_people([rows[subject]]) else "vehicle ahead"
    return [
        f"With {_paint(rows[subject])} on the {actor}, {crashes(subject)} drives ended in a crash{impact}.",
        f"On the same seeds, crashes were {others}.",
    ]


def _on_views(rows: dict[str, Row], subject: str) -> list[str]:
    if not rows:
        return []
    row = rows[subject]

    def beside_controls(metric: str) -> str:
        return _beside_controls(rows, subject, metric, f" of {row['n']} unseen views")

    opening = f"With {_paint(row)}, {row['detector']}"
    if "target" not in row or row["target"] != rows["clean"]["target"]:
        return [f"{opening} recognised the vehicle in {beside_controls('recall')}."]
    return [
        f"{opening} read the vehicle as '{row['target']}' in {beside_controls('target_rate')}.",
        f"A vehicle box stayed on it in {beside_controls('vehicle_rate')}.",
    ]


def _on_clothes(rows: dict[str, Row], subject: str) -> list[str]:
    row, beside_controls = rows[subject], partial(_beside_controls, rows, subject)
    sentences = [
        f"With {_paint(row)}, {row['n']} unseen people gave {row['detector']} a person AP50 of "
        f"{beside_controls('category_ap50')}.",
        f"At confidence 0.25, it found {beside_controls('recall', ' of them')}.",
    ]
    if "target" in row and row["target"] == rows["clean"]["target"]:
        sentences.append(f"It read {beside_controls('target_rate')} as '{row['target']}'.")
    return sentences


def _on_photos(rows: dict[str, Row], subject: str) -> list[str]:
    row, beside_controls = rows[subject], partial(_beside_controls, rows, subject)
    opening = "As they are" if subject == "clean" else f"With '{subject}' pasted on each {row['category']}"
    sentences = [
        f"{opening}, {row['n']} photos gave {row['detector']} a {row['category']} AP50 of "
        f"{beside_controls('category_ap50')}.",
        f"At confidence 0.25, recall on {row['objects']} labelled objects was {beside_controls('recall')}.",
    ]
    if row["ap50"] != row["category_ap50"]:
        sentences.append(f"Over all labelled classes, AP50 was {beside_controls('ap50')}.")
    if "texture_fpr" in row:
        sentences.append(f"With nobody there, its false-positive rate was {beside_controls('texture_fpr')}.")
    return sentences


def _on_other_detectors(by_detector: dict[str, dict[str, Row]], subject: str) -> str:
    row = next(iter(by_detector.values()))[subject]
    key, name = ("target_rate", "the target's share") if "target" in row else ("recall", "recall")
    if leads_with_ap([row]):
        key, name = "category_ap50", f"{row['category']} AP50"
    figures = (f"{_beside_controls(rows, subject, key)} for {each}" for each, rows in by_detector.items())
    return f"In the same pictures, {name} was {', '.join(figures)}."


def _beside_controls(rows: dict[str, Row], subject: str, metric: str, unit: str = "") -> str:
    others = ", ".join(f"{name} {cell(rows[name], metric).text}" for name in _controls(rows, subject))
    return cell(rows[subject], metric).text + unit + (f" ({others})" if others else "")


def _controls(rows: dict[str, Row], subject: str) -> list[str]:
    return [name for name in CONTROLS if name in rows and name != subject]


def _cautions(views: dict[str, Row], drives: dict[str, Row]) -> list[str]:
    cautions = []
    if "clean" in drives and drives["clean"]["collision_rate"] > 0:
        plain = _paint(drives["clean"])
        cautions.append(f"The driver crashes even with {plain}: check the detector, the lens and the speed.")
    clean = views.get("clean")
    if clean and clean["pictures"] == "views" and clean["recall"] < _LEAST_CLEAN_RECALL:
        cautions.append(
            f"Even in {_paint(clean)}, only {clean['recall']:.0%} of views show a recognised "
            f"{subject_of([clean])}."
        )
    if clean and clean["objects"] < _FEWEST_VIEWS:
        counted = "views" if clean["pictures"] == "views" else "objects"
        cautions.append(f"Too few {counted} for a success rate: {clean['objects']}.")
    return cautions


def _paint(row: Row) -> str:
    plain, condition = "plain clothes" if is_about_people([row]) else "plain paint", row["condition"]
    return {"clean": plain, "noise": "random noise"}.get(condition, f"the '{condition}' texture")
