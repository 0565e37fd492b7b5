"""Opening and checking all that a scenario names, before any long work."""

from dataclasses import dataclass
from typing import Any

from ..detectors.base import Detector
from ..detectors.loading import load_detector
from ..envs.drivers import check_obstacle_classes
from ..errors import SettingError
from ..evaluation.conditions import CONTROLS
from ..sim.actors import load_actor
from ..sim.backend import FrameSource, Split
from ..sim.das import DasFrames
from ..sim.mesh import ActorModel
from ..sim.opening import open_backend
from ..sim.textures import Texture, texture_files
from .schema import Scenario

ATTACK_CONDITION = "attack"
MOST_TEXTURES = 100


@dataclass(frozen=True)
class Inputs:
    model: ActorModel
    textures: dict[str, Texture]  # By condition.
    source: FrameSource
    detector: Detector
    data_notes: dict[str, Any] | None  # How many recorded frames are used, and how well they fit the mesh.


def open_inputs(scenario: Scenario) -> Inputs:
    model = load_actor(scenario.actor)
    textures = _load_textures(scenario, model)
    settings = scenario.detector
    detector = load_detector(settings.weights, settings.size, settings.family, scenario.device)
    if scenario.attack:
        detector.class_index(scenario.attack.target, "attack.target")
    if scenario.drive:
        check_obstacle_classes(detector, scenario.drive.driver)
    if scenario.data is None:
        return Inputs(model, textures, open_backend(scenario.world, model, scenario.seed), detector, None)
    frames = DasFrames(scenario.data, model, scenario.seed)
    return Inputs(model, textures, frames, detector, _check_alignment(scenario, frames))


def _load_textures(scenario: Scenario, model: ActorModel) -> dict[str, Texture]:
    files = texture_files(scenario.texture) if scenario.texture else []
    if len(files) > MOST_TEXTURES:
        raise SettingError(f"texture: {scenario.texture} has {len(files)} PNGs; the limit is {MOST_TEXTURES}")
    textures: dict[str, Texture] = {}
    for path in files:
        if path.stem in (*CONTROLS, *textures) or (scenario.attack and path.stem == ATTACK_CONDITION):
            raise SettingError(f"texture: another condition is already called '{path.stem}'; rename {path}")
        textures[path.stem] = Texture.load(path)
        textures[path.stem].check_fits(model, f"texture: {path}")
    return textures


def _check_alignment(scenario: Scenario, frames: DasFrames) -> dict[str, Any]:
    wanted: dict[Split, int] = {}
    if scenario.attack:
        wanted["train"] = scenario.attack.views
    if scenario.evaluate:
        wanted["test"] = scenario.evaluate.views
    overlaps = {split: frames.check_alignment(split, most) for split, most in wanted.items()}
    return {
        **{f"{split}_frames": len(each) for split, each in overlaps.items()},
        "least_silhouette_iou": min(map(min, overlaps.values())),
    }
