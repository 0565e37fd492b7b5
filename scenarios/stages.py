"""The stages of one run, and the files that they leave."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..attack.running import optimise_texture
from ..detectors.base import Detector
from ..evaluation.closed_loop import ClosedLoopResult, evaluate_drives
from ..evaluation.conditions import (
    ATTACK_CONDITION,
    FRESH_CONDITION,
    Condition,
    with_controls,
    with_patch_controls,
)
from ..evaluation.diagnostics import evaluate_features
from ..evaluation.metrics import Row
from ..evaluation.open_loop import OpenLoopResult, evaluate_photos, evaluate_views
from ..evaluation.report.page import DefenceResult, render_report
from ..evaluation.settings import PhotoSettings
from ..progress_bars import Progress
from ..sim.textures import Texture
from ..sim.vehicles.export import export_painted
from .defending import Defended, defend
from .inputs import open_inputs
from .provenance import methods_in_words, provenance_of
from .run_folder import FRESH_TEXTURE, MESHES, REPORT, RESULTS, TEXTURE, RunFolder
from .schema import Scenario

RESULTS_FORMAT = 1
_FEATURE_VIEWS = 48


@dataclass(frozen=True)
class Run:
    """A finished run, as its ``results.json`` has it."""

    folder: Path
    rows: list[Row]
    breakdowns: list[Row]
    latency: list[Row]
    provenance: dict[str, Any]
    similarities: list[Row]  # This and the next are empty without a defence.
    timeline: list[Row]

    @property
    def report(self) -> Path:
        return self.folder / REPORT


def run_stages(scenario: Scenario, stage: str | None, progress: Progress) -> Run:
    return _Stages(scenario, stage, progress).run()


class _Stages:
    def __init__(self, scenario: Scenario, stage: str | None, progress: Progress) -> None:
        self._started_s, self._inputs = time.perf_counter(), open_inputs(scenario)
        self._scenario, self._stage, self._progress = scenario, stage, progress
        self._folder, self._provenance = RunFolder(scenario), provenance_of(scenario, self._inputs)
        self._defended: Defended | None = None

    def run(self) -> Run:
        scenario, textures = self._scenario, self._optimised() | self._inputs.textures
        conditions = _conditions(scenario, textures)
        stills, drives = self._stills(conditions, textures), self._drives(conditions)
        defence = self._diagnostics(stills, textures)
        rows = [{"stage": self._stage or "evaluate", **row} for result in stills for row in result.rows]
        rows += [{"stage": "drive", **row} for result in drives for row in result.rows]
        if self._defended and scenario.defence:
            method_of = {self._defended.detector.name: scenario.defence.method}
            rows = [row | {"defence": method_of.get(row["detector"])} for row in rows]

        self._provenance["textures"] = {name: texture.sha256 for name, texture in textures.items()}
        self._provenance["duration_s"] = round(time.perf_counter() - self._started_s, 1)
        views = stills[0] if stills else None
        run = Run(
            self._folder.path,
            rows,
            views.breakdowns if views else [],
            views.latency if views else [],
            self._provenance,
            defence.features.rows if defence else [],
            defence.timeline if defence else [],
        )
        results = {key: value for key, value in vars(run).items() if key != "folder"}
        text = json.dumps({"format": RESULTS_FORMAT, **results}, indent=1, allow_nan=False)
        self._folder.write(RESULTS, text.encode())
        methods = methods_in_words(scenario, self._provenance)
        page = render_report(
            scenario.name, conditions, views, drives[-1] if drives else None, methods, defence, rows
        )
        self._folder.write(REPORT, page.encode(errors="replace"))
        return run

    @property
    def _detectors(self) -> list[Detector]:
        first, *others = self._inputs.detectors
        return [first, *([self._defended.detector] if self._defended else []), *others]

    def _optimised(self) -> dict[str, Texture]:
        """Defend and attack. Files are written once both are done, so that a stopped run can go on."""
        scenario, inputs, files = self._scenario, self._inputs, dict[str, bytes]()
        if not ((attack := scenario.attack) and (source := inputs.source)):
            return {}
        first, *more = inputs.detectors[: attack.surrogates]
        attacked, textures = {ATTACK_CONDITION: first}, {}
        with self._folder.for_checkpoints() as checkpoints:
            if scenario.defence:
                self._defended = defend(scenario, scenario.defence, inputs, checkpoints, self._progress)
                attacked[FRESH_CONDITION], files = self._defended.detector, self._defended.files
            photos = () if inputs.vehicle else inputs.training_photos
            for name, detector in attacked.items():
                textures[name] = optimise_texture(
                    source, [detector, *more], attack, scenario.seed, self._progress, checkpoints, photos
                )
        if inputs.vehicle:
            meshes = export_painted(inputs.vehicle, textures[ATTACK_CONDITION])
            files = files | {f"{MESHES}/{name}": content for name, content in meshes.items()}
        # What is scored is the file that the user gets.
        for name, file_name in zip(attacked, (TEXTURE, FRESH_TEXTURE), strict=False):
            textures[name] = Texture.load(self._folder.write(file_name, textures[name].to_png()))
        for name, content in files.items():
            self._folder.write(name, content)
        if self._defended:
            self._provenance["defence"] = self._defended.notes
            self._defended.remove_checkpoint()
        return textures

    def _stills(self, conditions: Sequence[Condition], textures: dict[str, Texture]) -> list[OpenLoopResult]:
        """Views or photos; or for a defence, views and then photos."""
        scenario, inputs, results = self._scenario, self._inputs, []
        settings, photos, detectors = scenario.evaluate, scenario.photos, self._detectors
        if settings and inputs.source and inputs.model:
            results.append(evaluate_views(inputs.source, detectors, conditions, settings, self._progress))
            photos = PhotoSettings(category=inputs.model.category)
            conditions = with_patch_controls(textures, scenario.seed)
        if inputs.photos:
            results.append(
                evaluate_photos(
                    inputs.photos, detectors, conditions, settings, photos, scenario.seed, self._progress
                )
            )
        return results

    def _drives(self, conditions: Sequence[Condition]) -> list[ClosedLoopResult]:
        """With the scenario's own detector, and then with the defended one."""
        scenario, model = self._scenario, self._inputs.model
        if not scenario.drive:
            return []
        results = [
            evaluate_drives(
                scenario.world, detector, conditions, scenario.drive, scenario.seed, model, self._progress
            )
            for detector in self._detectors[: 2 if self._defended else 1]
        ]
        self._provenance["drive_seeds"] = results[0].seeds
        return results

    def _diagnostics(
        self, stills: Sequence[OpenLoopResult], textures: dict[str, Texture]
    ) -> DefenceResult | None:
        if not (self._defended and self._inputs.source):
            return None
        shown = [texture for name, texture in textures.items() if name != FRESH_CONDITION]
        count, hardening = min(_FEATURE_VIEWS, max(1, stills[0].rows[0]["n"])), self._defended.hardening
        features = evaluate_features(
            self._inputs.source, self._detectors, shown, count, self._scenario.seed, self._progress
        )
        return DefenceResult(features, hardening.timeline if hardening else [], stills[1])


def _conditions(scenario: Scenario, textures: dict[str, Texture]) -> list[Condition]:
    if scenario.photos is None:
        return with_controls(textures, scenario.seed, scenario.actor.is_person)
    return (
        with_patch_controls(textures, scenario.seed) if scenario.photos.patch_size else [Condition("clean")]
    )
