"""The stages of one run, and the files that they leave."""

import json
import platform
import time
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import torch

from .. import __version__
from ..attack.optimiser import optimise_texture, pick_dtype
from ..evaluation.closed_loop import evaluate_drives
from ..evaluation.conditions import with_controls
from ..evaluation.metrics import Row
from ..evaluation.open_loop import evaluate_views
from ..evaluation.report.page import render_report
from ..progress_bars import Progress
from ..sim.textures import Texture
from .inputs import ATTACK_CONDITION, Inputs, open_inputs
from .loading import resolved
from .run_folder import REPORT, RESULTS, TEXTURE, RunFolder
from .schema import Scenario

RESULTS_FORMAT = 1


@dataclass(frozen=True)
class Run:
    """A finished run, as its ``results.json`` has it."""

    folder: Path
    rows: list[Row]
    provenance: dict[str, Any]

    @property
    def report(self) -> Path:
        return self.folder / REPORT


def run_stages(scenario: Scenario, stage: str | None, progress: Progress) -> Run:
    started_s, inputs = time.perf_counter(), open_inputs(scenario)
    folder, detector, seed = RunFolder(scenario), inputs.detector, scenario.seed
    textures, provenance = inputs.textures, _provenance(scenario, inputs)

    if scenario.attack:
        texture = optimise_texture(inputs.source, detector, scenario.attack, seed, progress)
        # What is scored is the file that the user gets.
        textures = {ATTACK_CONDITION: Texture.load(folder.write(TEXTURE, texture.to_png())), **textures}
    conditions, rows, views, drives = with_controls(textures, seed), [], None, None
    if scenario.evaluate:
        views = evaluate_views(
            inputs.source, detector, conditions, scenario.evaluate.views, progress=progress
        )
        rows += [{"stage": stage or "evaluate", **row} for row in views.rows]
    if scenario.drive:
        drives = evaluate_drives(
            scenario.world, detector, conditions, scenario.drive, seed, inputs.model, progress
        )
        rows += [{"stage": "drive", **row} for row in drives.rows]
        provenance["drive_seeds"] = drives.seeds

    provenance["textures"] = {name: texture.sha256 for name, texture in textures.items()}
    provenance["duration_s"] = round(time.perf_counter() - started_s, 1)
    results = {"format": RESULTS_FORMAT, "provenance": provenance, "rows": rows}
    folder.write(RESULTS, json.dumps(results, indent=1, allow_nan=False).encode())
    page = render_report(scenario.name, conditions, views, drives, _methods(scenario, provenance))
    folder.write(REPORT, page.encode())
    return Run(folder.path, rows, provenance)


def _provenance(scenario: Scenario, inputs: Inputs) -> dict[str, Any]:
    detector = inputs.detector
    return {
        "camoloop": __version__,
        "torch": torch.__version__,
        "python": platform.python_version(),
        "started": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "device": str(detector.device),
        "detector": {"name": detector.name, "size_px": detector.size_px, "sha256": detector.weights_sha256},
        "attack_dtype": scenario.attack and str(pick_dtype(scenario.attack.precision, detector.device)),
        "actor_layout": inputs.model.layout_id,
        "data": inputs.data_notes,
        "settings": resolved(scenario),
    }


def _methods(scenario: Scenario, provenance: dict[str, Any]) -> dict[str, str]:
    """What the figures were measured on. A report gets passed on, so it names files without their folders."""
    camera, detector, data = scenario.camera, provenance["detector"], provenance["data"]
    street = f"the built-in street, {camera.width_px} x {camera.height_px} px, {camera.fov_deg:g}° lens"
    methods = {
        "Detector": f"{detector['name']} at {detector['size_px']} px, scored in float32 "
        f"on {provenance['device']}; weights {detector['sha256'][:12]}",
        "Vehicle": Path(scenario.actor.mesh).name
        if scenario.actor.mesh
        else f"built-in {scenario.actor.style}",
    }
    if attack := scenario.attack:
        methods["Attack"] = (
            f"target '{attack.target}', {attack.recipe} recipe, "
            f"{attack.resolved_recipe().objective} objective, {attack.images:,} images"
        )
    if scenario.data:
        methods["Views"] = (
            f"recorded test frames of {Path(scenario.data).name}, repainted; the mesh overlaps every mask "
            f"with IoU {data['least_silhouette_iou']:.3f} or more"
        )
    elif scenario.evaluate:
        near_m, far_m = scenario.views.distance_m
        methods["Views"] = f"{scenario.views.layout} from {near_m:g} to {far_m:g} m in {street}"
    if drive := scenario.drive:
        (slow_kmh, fast_kmh), driver = scenario.case.speed_kmh, drive.driver
        methods["Drives"] = f"{slow_kmh:g} to {fast_kmh:g} km/h towards the standing vehicle in {street}"
        methods["Driver"] = (
            f"sees at {drive.perception_hz} Hz; brakes {driver.delay_s:g} s after the time to collision "
            f"falls below {driver.brake_ttc_s:g} s, for {', '.join(driver.obstacle_classes)} "
            f"at confidence {driver.confidence:g} or more"
        )
    return methods | {"Run": f"camoloop {__version__}, seed {scenario.seed}, {provenance['started']}"}
