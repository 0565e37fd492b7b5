"""The stages of one run, and the files that they leave."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..attack.running import optimise_texture
from ..evaluation.closed_loop import evaluate_drives
from ..evaluation.conditions import ATTACK_CONDITION, Condition, with_controls, with_patch_controls
from ..evaluation.metrics import Row
from ..evaluation.open_loop import evaluate_photos, evaluate_views
from ..evaluation.report.page import render_report
from ..progress_bars import Progress
from ..sim.textures import Texture
from ..sim.vehicles.export import export_painted
from .inputs import open_inputs
from .provenance import methods_in_words, provenance_of
from .run_folder import MESHES, REPORT, RESULTS, TEXTURE, RunFolder
from .schema import Scenario

RESULTS_FORMAT = 1


@dataclass(frozen=True)
class Run:
    """A finished run, as its ``results.json`` has it."""

    folder: Path
    rows: list[Row]
    breakdowns: list[Row]
    latency: list[Row]
    provenance: dict[str, Any]

    @property
    def report(self) -> Path:
        return self.folder / REPORT


def run_stages(scenario: Scenario, stage: str | None, progress: Progress) -> Run:
    started_s, inputs = time.perf_counter(), open_inputs(scenario)
    folder, detector, seed = RunFolder(scenario), inputs.detectors[0], scenario.seed
    textures, provenance = inputs.textures, provenance_of(scenario, inputs)

    if (attack := scenario.attack) and inputs.source:
        with folder.for_checkpoints() as checkpoints:
            surrogates = inputs.detectors[: attack.surrogates]
            texture = optimise_texture(
                inputs.source, surrogates, attack, seed, progress, checkpoints, inputs.pasted_on
            )
        # What is scored is the file that the user gets.
        textures = {ATTACK_CONDITION: Texture.load(folder.write(TEXTURE, texture.to_png())), **textures}
        for name, content in export_painted(inputs.vehicle, texture).items() if inputs.vehicle else ():
            folder.write(f"{MESHES}/{name}", content)
    conditions, views, drives = _conditions(scenario, textures), None, None
    if inputs.photos:
        views = evaluate_photos(
            inputs.photos, inputs.detectors, conditions, scenario.evaluate, scenario.photos, seed, progress
        )
    elif scenario.evaluate and inputs.source:
        views = evaluate_views(inputs.source, inputs.detectors, conditions, scenario.evaluate, progress)
    rows = [{"stage": stage or "evaluate", **row} for row in (views.rows if views else [])]
    if scenario.drive:
        drives = evaluate_drives(
            scenario.world, detector, conditions, scenario.drive, seed, inputs.model, progress
        )
        rows += [{"stage": "drive", **row} for row in drives.rows]
        provenance["drive_seeds"] = drives.seeds

    provenance["textures"] = {name: texture.sha256 for name, texture in textures.items()}
    provenance["duration_s"] = round(time.perf_counter() - started_s, 1)
    run = Run(
        folder.path, rows, views.breakdowns if views else [], views.latency if views else [], provenance
    )
    results = {key: getattr(run, key) for key in ("provenance", "rows", "latency", "breakdowns")}
    folder.write(
        RESULTS, json.dumps({"format": RESULTS_FORMAT, **results}, indent=1, allow_nan=False).encode()
    )
    page = render_report(scenario.name, conditions, views, drives, methods_in_words(scenario, provenance))
    folder.write(REPORT, page.encode(errors="replace"))
    return run


def _conditions(scenario: Scenario, textures: dict[str, Texture]) -> list[Condition]:
    if scenario.photos is None:
        return with_controls(textures, scenario.seed, scenario.actor.is_person)
    return (
        with_patch_controls(textures, scenario.seed) if scenario.photos.patch_size else [Condition("clean")]
    )
