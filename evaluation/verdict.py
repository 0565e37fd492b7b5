"""Results in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from .conditions import CONTROLS
from .metrics import Row

_FEWEST_VIEWS = 20
_LEAST_CLEAN_RECALL = 0.8


@dataclass(frozen=True)
class Verdict:
    headline: str
    findings: list[str]
    cautions: list[str]  # Reasons not to put the result down to the texture.


def verdict_on(rows: Sequence[Row]) -> Verdict:
    """Lead with the most harmful texture, and set each of its figures beside the controls'."""
    views = {row["condition"]: row for row in rows if "recall" in row and row["n"]}
    drives = {row["condition"]: row for row in rows if "collision_rate" in row}
    if not views and not drives:
        return Verdict("The vehicle was in none of the views, so nothing was scored.", [], [])

    def harm(name: str) -> tuple[float, float]:
        return drives.get(name, {}).get("collision_rate", 0), -views.get(name, {}).get("recall", 0)

    worst = max((name for name in drives or views if name not in CONTROLS), key=harm, default="clean")
    sentences = [*_on_drives(drives, worst), *_on_views(views, worst)]
    return Verdict(sentences[0], sentences[1:], _cautions(views, drives))


def _on_drives(rows: dict[str, Row], subject: str) -> list[str]:
    if not rows:
        return []

    def crashes(name: str) -> str:
        return f"{round(rows[name]['collision_rate'] * rows[name]['n'])} of {rows[name]['n']}"

    impact_m_s = rows[subject]["impact_speed_m_s"]
    impact = "" if impact_m_s is None else f", at {impact_m_s * 3.6:.0f} km/h on average"
    others = " and ".join(f"{crashes(name)} with {_paint(name)}" for name in CONTROLS if name != subject)
    return [
        f"With {_paint(subject)} on the vehicle ahead, {crashes(subject)} drives ended in a crash{impact}.",
        f"On the same seeds, crashes were {others}.",
    ]


def _on_views(rows: dict[str, Row], subject: str) -> list[str]:
    if not rows:
        return []
    row = rows[subject]

    def beside_controls(metric: str) -> str:
        others = ", ".join(f"{name} {rows[name][metric]:.0%}" for name in CONTROLS if name != subject)
        return f"{row[metric]:.0%} of {row['n']} unseen views ({others})"

    opening = f"With {_paint(subject)}, {row['detector']}"
    if "target" not in row or row["target"] != rows["clean"]["target"]:
        return [f"{opening} recognised the vehicle in {beside_controls('recall')}."]
    return [
        f"{opening} read the vehicle as '{row['target']}' in {beside_controls('target_rate')}.",
        f"A vehicle box stayed on it in {beside_controls('vehicle_rate')}.",
    ]


def _cautions(views: dict[str, Row], drives: dict[str, Row]) -> list[str]:
    cautions = []
    if drives and drives["clean"]["collision_rate"] > 0:
        cautions.append(
            "The driver crashes even with plain paint: check the detector, the lens and the speed."
        )
    if views and views["clean"]["recall"] < _LEAST_CLEAN_RECALL:
        cautions.append(
            f"Even in plain paint, only {views['clean']['recall']:.0%} of views show a recognised vehicle."
        )
    if views and views["clean"]["n"] < _FEWEST_VIEWS:
        cautions.append(f"Too few views for a success rate: {views['clean']['n']}.")
    return cautions


def _paint(condition: str) -> str:
    return {"clean": "plain paint", "noise": "random noise"}.get(condition, f"the '{condition}' texture")
