"""Opening and checking all that a scenario names, before any long work."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..attack.optimiser import dtype_for
from ..defence.examples import set_aside
from ..defence.purifiers import load_purifier, purified
from ..detectors.base import Detector
from ..detectors.loading import load_detector
from ..detectors.settings import DetectorSettings
from ..detectors.white_box import WhiteBox
from ..envs.drivers import check_obstacle_classes
from ..errors import SettingError
from ..evaluation.conditions import ATTACK_CONDITION, CONTROLS, FRESH_CONDITION
from ..evaluation.open_loop import category_of
from ..evaluation.settings import RENDERED_VIEWS
from ..sim.backend import FrameSource, Split
from ..sim.cast import Cast
from ..sim.das import DasFrames
from ..sim.datasets.opening import open_photos, open_training_photos, split_photos
from ..sim.datasets.photos import PhotoSet
from ..sim.mesh import ActorModel
from ..sim.opening import load_actor, open_backend
from ..sim.render.rasterise import describe_renderer
from ..sim.textures import Texture
from ..sim.vehicles.importing import load_pattern, load_texture, texture_files
from .schema import Scenario

MOST_TEXTURES = 100


@dataclass(frozen=True)
class Inputs:
    textures: dict[str, Texture]  # By condition.
    detectors: list[Detector]  # The first is attacked and driven with.
    data_notes: dict[str, Any] | None = None  # What is used of the data, and how well it fits the mesh.
    # There are photos, or a model and a source of its views; a defence has both.
    photos: list[PhotoSet] | None = None
    model: ActorModel | Cast | None = None
    source: FrameSource | None = None
    training_photos: Sequence[PhotoSet] = ()  # For a defence, and for an attack on people to paste on.

    @property
    def vehicle(self) -> ActorModel | None:
        return self.model if isinstance(self.model, ActorModel) else None


def open_inputs(scenario: Scenario) -> Inputs:
    if scenario.photos:
        photos = [each for path in scenario.data or [] for each in open_photos(path, scenario.photos.split)]
        textures, detectors = _load_textures(scenario, None), _load_detectors(scenario)
        category_of(photos, detectors, scenario.photos)
        return Inputs(textures, detectors, _notes_on(photos), photos)
    describe_renderer(scenario.renderer, scenario.device)  # It raises if the renderer cannot work here.
    model = load_actor(scenario.actor)
    vehicle = model if isinstance(model, ActorModel) else None
    textures, detectors = _load_textures(scenario, vehicle), _load_detectors(scenario)
    for detector in detectors if scenario.evaluate else ():
        detector.class_index(model.category, "the actor's class")
    if scenario.data and scenario.has_recorded_frames and vehicle:
        frames = DasFrames(scenario.data[0], vehicle, scenario.seed, scenario.renderer, scenario.device)
        return Inputs(textures, detectors, _check_alignment(scenario, frames), model=model, source=frames)
    source = open_backend(scenario.world, model, scenario.seed)
    if scenario.defence:
        train, test = map(
            list,
            zip(
                *(split_photos(each, scenario.defence.held_out) for each in scenario.data or []), strict=True
            ),
        )
        set_aside(train, model.category)  # It raises if there is nothing to learn from.
        notes = _notes_on(train) | {"held_out": _notes_on(test)["sets"]}
        return Inputs(textures, detectors, notes, test, model, source, train)
    photos = [each for path in scenario.data or [] for each in open_training_photos(path)]
    return Inputs(textures, detectors, _notes_on(photos) if photos else None, None, model, source, photos)


def _notes_on(photos: Sequence[PhotoSet]) -> dict[str, Any]:
    return {
        "labels": "annotations",
        "sets": [{"name": each.name, "photos": each.count, **each.notes} for each in photos],
    }


def _load_detectors(scenario: Scenario) -> list[Detector]:
    detectors = [_load_detector(each, scenario.device) for each in scenario.detectors]
    if scenario.defence and scenario.defence.trains and not isinstance(detectors[0], WhiteBox):
        raise SettingError(
            f"detector.weights: {detectors[0].name} is a black box, with no weights to train; "
            "set defence.method to a purifier, and attack.recipe=er"
        )
    if attack := scenario.attack:
        for detector in detectors[: attack.surrogates]:
            dtype_for(attack, detector)
            if attack.resolved_recipe().is_targeted:
                detector.class_index(attack.target, "attack.target")
    if scenario.evaluate and scenario.evaluate.target:
        detectors[0].class_index(scenario.evaluate.target, "evaluate.target")
    if scenario.drive:
        check_obstacle_classes(detectors[0], scenario.drive.driver)
    names = Counter[str]()
    for detector in detectors:  # Every training run calls its weights best.pt.
        names[detector.name] += 1
        detector.name += f" ({names[detector.name]})" if names[detector.name] > 1 else ""
    return detectors


def _load_detector(settings: DetectorSettings, device: str) -> Detector:
    arguments = asdict(settings)
    name, weights = arguments.pop("purifier"), arguments.pop("purifier_weights")
    detector = load_detector(**arguments, device=device)
    return purified(detector, load_purifier(name, weights, device)) if name else detector


def _load_textures(scenario: Scenario, model: ActorModel | None) -> dict[str, Texture]:
    files = [
        (key, path)
        for key, place in (("texture", scenario.texture), ("pattern", scenario.pattern))
        for path in (texture_files(place, key, model is None or key == "pattern") if place else [])
    ]
    if len(files) > MOST_TEXTURES:
        raise SettingError(f"{files[-1][0]}: there are {len(files)} textures; the limit is {MOST_TEXTURES}")
    textures: dict[str, Texture] = {}
    for key, path in files:
        if path.stem in (*CONTROLS, *textures) or (
            scenario.attack and path.stem in (ATTACK_CONDITION, FRESH_CONDITION)
        ):
            raise SettingError(f"{key}: another condition is already called '{path.stem}'; rename {path}")
        if key == "pattern":
            textures[path.stem] = load_pattern(path, scenario.pattern_m)
        else:
            textures[path.stem] = (
                load_texture(path, model, scenario.texture_mesh) if model else Texture.load(path)
            )
    return textures


def _check_alignment(scenario: Scenario, frames: DasFrames) -> dict[str, Any]:
    wanted: dict[Split, int] = {}
    if scenario.attack:
        wanted["train"] = scenario.attack.views
    if scenario.evaluate:
        wanted["test"] = scenario.evaluate.views or RENDERED_VIEWS
    overlaps = {split: frames.check_alignment(split, most) for split, most in wanted.items()}
    return {
        **{f"{split}_frames": len(each) for split, each in overlaps.items()},
        "least_silhouette_iou": min(map(min, overlaps.values())),
    }
