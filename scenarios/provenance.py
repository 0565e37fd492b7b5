"""What a run's figures were measured on: as data for results.json, and in words for the report."""

import platform
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import torch

from .. import __version__
from ..attack.budget import image_budget
from ..attack.optimiser import dtype_for, objective_name
from ..detectors.base import CONFIDENCE, MATCH_IOU
from ..detectors.classes import canonical_name
from ..evaluation.average_precision import LEAST_CONFIDENCE
from ..sim.render.rasterise import describe_renderer
from ..sim.settings import GAITS, ActorSettings
from .inputs import Inputs
from .loading import resolved
from .schema import Scenario

_MOST_NAMED = 8


def provenance_of(scenario: Scenario, inputs: Inputs) -> dict[str, Any]:
    attack, first = scenario.attack, inputs.detectors[0]
    labelled = {canonical_name(name) for each in inputs.photos or [] for name in each.class_names}
    return {
        "camoloop": __version__,
        "torch": torch.__version__,
        "python": platform.python_version(),
        "started": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "device": str(first.device),
        "renderer": None if scenario.photos else describe_renderer(scenario.renderer, scenario.device),
        "detectors": [
            {
                "name": each.name,
                "size_px": each.size_px,
                "sha256": each.weights_sha256,
                "lacks_classes": sorted(labelled - set(each.class_names)),
            }
            for each in inputs.detectors
        ],
        "thresholds": {"confidence": CONFIDENCE, "iou": MATCH_IOU, "ap_confidence": LEAST_CONFIDENCE},
        "attack": attack
        and {
            **asdict(attack.resolved_recipe()),
            "objective": objective_name(attack, first),
            "dtype": str(dtype_for(attack, first)),
            "images": image_budget(attack, inputs.detectors[: attack.surrogates]),
        },
        "actor_layout": inputs.vehicle and inputs.vehicle.layout_id,
        "data": inputs.data_notes,
        "backgrounds": getattr(inputs.source, "notes", None),
        "settings": resolved(scenario),
    }


def methods_in_words(scenario: Scenario, provenance: dict[str, Any]) -> list[tuple[str, str]]:
    """Headings and their text. A report gets passed on, so it names files without their folders."""
    return [
        *(("Detector", _on_detector(each, provenance["device"])) for each in provenance["detectors"]),
        *(_on_photos if scenario.photos else _on_simulation)(scenario, provenance),
        ("Run", f"camoloop {__version__}, seed {scenario.seed}, {provenance['started']}"),
    ]


def _on_detector(detector: dict[str, Any], device: str) -> str:
    text = f"{detector['name']} at {detector['size_px']} px on {device}"
    if detector["sha256"]:
        text += f"; weights {detector['sha256'][:12]}"
    if lacking := detector["lacks_classes"]:
        named = ", ".join(lacking[:_MOST_NAMED]) + (", ..." if len(lacking) > _MOST_NAMED else "")
        text += f". It lacks {len(lacking)} of the data's classes, whose objects it misses: {named}"
    return text


def _on_photos(scenario: Scenario, provenance: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield from (("Data", _on_data_set(notes)) for notes in provenance["data"]["sets"])
    yield "Labels", "the data's own annotations, not a detector's output, in the pixels of each picture"
    if scenario.photos and scenario.photos.patch_size:
        yield (
            "Patches",
            f"digital; a square of {scenario.photos.patch_size:g} box diagonals at each box's centre",
        )


def _on_data_set(notes: dict[str, Any]) -> str:
    text = (
        f"{notes['name']}: {notes['photos']} pictures, {notes['format']}, split '{notes.get('split', 'all')}'"
    )
    if notes.get("unlabelled"):
        text += f"; {notes['unlabelled']} with no label file count as empty"
    return text


def _on_actor(actor: ActorSettings) -> tuple[str, str]:
    if not actor.is_person:
        return "Vehicle", Path(actor.mesh).name if actor.mesh else f"built-in {actor.style}"
    motions = [*(actor.gaits or ([] if actor.bvh else GAITS)), *(Path(path).name for path in actor.bvh or ())]
    return "People", (
        f"a new adult in each view and drive ({', '.join(motions)}); on shirt and trousers, a picture "
        f"repeats every {actor.tile_m:g} m unless it was made at another size"
    )


def _on_simulation(scenario: Scenario, provenance: dict[str, Any]) -> Iterator[tuple[str, str]]:
    camera, actor = scenario.camera, scenario.actor
    subject = "person" if actor.is_person else "vehicle"
    street = f"the built-in street, {camera.width_px} x {camera.height_px} px, {camera.fov_deg:g}° lens"
    photos = scenario.backgrounds and f"the photos of {Path(scenario.backgrounds).name}"
    yield _on_actor(actor)
    if notes := provenance["backgrounds"]:
        yield "Backgrounds", "; ".join(f"{key.replace('_', ' ')}: {value}" for key, value in notes.items())
    if attack := scenario.attack:
        method = f"{attack.recipe} recipe, {provenance['attack']['objective']} objective"
        aim = f"target '{attack.target}'" if attack.resolved_recipe().is_targeted else "no target"
        yield "Attack", f"{aim}, {method}, {provenance['attack']['images']:,} images"
        for notes in provenance["data"]["sets"] if scenario.data and actor.is_person else ():
            yield "Also pasted on", _on_data_set(notes)
    if scenario.defence:
        samples = provenance["defence"]["samples"]
        yield "Defence", scenario.defence.method + (f", {samples:,} training pictures" if samples else "")
        yield from (("Trained on", _on_data_set(notes)) for notes in provenance["data"]["sets"] if samples)
        yield from (("Photos", _on_data_set(notes)) for notes in provenance["data"]["held_out"])
    if scenario.data and scenario.has_recorded_frames:
        overlap = (
            f"the mesh overlaps every mask with IoU {provenance['data']['least_silhouette_iou']:.3f} or more"
        )
        yield "Views", f"recorded test frames of {Path(scenario.data[0]).name}, repainted; {overlap}"
    elif scenario.evaluate:
        near_m, far_m = scenario.views.distance_m
        yield "Views", f"{scenario.views.layout} from {near_m:g} to {far_m:g} m in {photos or street}"
    if scenario.evaluate:
        ignored = "; real people are ignored, as annotated or else as the first detector finds them"
        labels = f"the box around the {subject}'s own mask, not a detector's output"
        yield "Labels", labels + (ignored if photos else "")
    if drive := scenario.drive:
        (slow_kmh, fast_kmh), driver = scenario.case.speed_kmh, drive.driver
        braking = (
            f"brakes {driver.delay_s:g} s after the time to collision falls below {driver.brake_ttc_s:g} s"
        )
        obstacles = f"{', '.join(driver.obstacle_classes)} at confidence {driver.confidence:g} or more"
        place = f"a replay of {photos}" if scenario.backend.name == "nuscenes" else street
        motion = "moving" if scenario.case.actor_moves else "standing"
        yield "Drives", f"{slow_kmh:g} to {fast_kmh:g} km/h towards the {motion} {subject} in {place}"
        yield "Driver", f"sees at {drive.perception_hz} Hz; {braking}, for {obstacles}"
