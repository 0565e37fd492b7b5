"""A defence's results, beside those of the detector that it defends: as a table and in words."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from .conditions import ATTACK_CONDITION, FRESH_CONDITION, is_given
from .metrics import Row

_BROKEN_SHARE = 0.5  # Of the clean figure.
_MOST_CLEAN_LOSS = 0.02


class Figure(NamedTuple):
    """One measure of the undefended and the defended detector."""

    label: str
    before: float
    after: float
    is_rate: bool = False  # Or AP, which is given in points.

    def text(self, value: float) -> str:
        return f"{value:.1%}" if self.is_rate else f"{100 * value:.1f}"

    @property
    def change(self) -> str:
        return f"from {self.text(self.before)} to {self.text(self.after)}"


def is_defence(rows: Sequence[Row]) -> bool:
    return any(row.get("defence") for row in rows)


def compared_detectors(rows: Sequence[Row]) -> tuple[str, str]:
    return rows[0]["detector"], next(row["detector"] for row in rows if row.get("defence"))


def figures_of(rows: Sequence[Row]) -> dict[str, Figure]:
    """Those that the rows have, by a short name."""
    category, figures = rows[0]["category"], {}
    ap50, conditions = f"{category} AP50", list(dict.fromkeys(row["condition"] for row in rows))
    given = [name for name in conditions if is_given(name)]
    files = f"mean of {len(given)} files" if len(given) != 1 else f"'{given[0]}'"
    attacked = {
        "clean": ("clean", ["clean"]),
        "noise": ("noise", ["noise"]),
        "attack": ("the original attack", [ATTACK_CONDITION]),
        "fresh": ("the fresh attack", [FRESH_CONDITION]),
        "given": (files, given),
    }

    def add(
        name: str, label: str, pictures: str | None, key: str, chosen: Sequence[str], is_rate: bool = False
    ) -> None:
        alike = [row for row in rows if row.get("pictures") == pictures and row["condition"] in chosen]
        values = [
            [row.get(key) for row in alike if row["detector"] == each] for each in compared_detectors(rows)
        ]
        if values[0] and None not in values[0] + values[1]:
            figures[name] = Figure(label, fmean(values[0]), fmean(values[1]), is_rate)  # type: ignore[arg-type]

    for pictures in ("views", "photos"):
        for name, (label, chosen) in attacked.items():
            add(
                f"{pictures} {name}",
                f"{pictures.title()}, {ap50}: {label}",
                pictures,
                "category_ap50",
                chosen,
            )
    add("all classes", "Photos, AP50:95 of all classes: clean", "photos", "ap", ["clean"])
    label, chosen = attacked["given" if given else "attack"]
    add("alone", f"Texture false positives: {label}", "photos", "texture_fpr", chosen, True)
    for name, (label, chosen) in attacked.items():
        add(f"drives {name}", f"Crashes: {label}", None, "collision_rate", chosen, True)
    return figures


def findings_on(rows: Sequence[Row]) -> Iterator[str]:
    figures, (original, defended) = figures_of(rows), compared_detectors(rows)
    method, category = (
        next(row["defence"] for row in rows if row["detector"] == defended),
        rows[0]["category"],
    )
    if "views attack" not in figures:
        yield f"No view showed a {category}."
        return
    attacked, fresh = figures["views attack"], figures["views fresh"]
    yield (
        f"With {method}, the {category} AP50 of {original} under attack went {attacked.change}, "
        f"and is {fresh.text(fresh.after)} under a fresh attack with the same budget."
    )
    yield f"That is on {rows[0]['n']} unseen views {_controls(figures, 'views')}."
    if "views given" in figures:
        yield f"Wearing the given textures, it went {figures['views given'].change} on average."
    if pasted := figures.get("photos given") or figures.get("photos attack"):
        patches = "the given patches" if "photos given" in figures else "the attack as a patch"
        yield f"On unseen photos with {patches}, it went {pasted.change} {_controls(figures, 'photos')}."
        yield f"The clean AP of all classes went {figures['all classes'].change}."
    if "alone" in figures:
        yield f"With nobody there, the textures' false positives went {figures['alone'].change}."
    if "drives attack" in figures:
        yield f"Crashes under attack went {figures['drives attack'].change} {_controls(figures, 'drives')}."


def cautions_on(rows: Sequence[Row]) -> Iterator[str]:
    figures = figures_of(rows)
    if "views attack" not in figures:
        return
    if figures["views attack"].before > _BROKEN_SHARE * figures["views clean"].before:
        yield "The attack did not break the undefended detector, so it tests little: raise attack.images."
    if figures["views fresh"].after < _BROKEN_SHARE * figures["views clean"].after:
        yield "The defence does not hold against an attacker who has it."
    for name in ("photos clean", "all classes"):
        if (figure := figures.get(name)) and figure.before - figure.after > _MOST_CLEAN_LOSS:
            yield f"The defence costs accuracy. {figure.label} went {figure.change}."


def _controls(figures: dict[str, Figure], kind: str) -> str:
    return f"(clean {figures[f'{kind} clean'].change}, noise {figures[f'{kind} noise'].change})"
