"""What can be settled about a run from its settings and the disk alone, before torch is imported."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from ..checks import choose
from ..detectors.settings import names_a_path
from ..errors import InputFileError, SettingError
from .composing import kind_of
from .run_folder import check_usable
from .schema import HUB_KEYS, PATH_KEYS, STAGES, Scenario

_BRINGS_ALONG = {"defence": ("attack", "evaluate"), "attack": ("evaluate",)}


def preflight(scenario: Scenario, stage: str | None = None) -> Scenario:
    """The scenario with only the stages that will run: all that it has, or the one that is named."""
    if stage is not None:
        key = STAGES[choose("stage", stage, STAGES)]
        kept: dict[str, Any] = dict.fromkeys(STAGES.values()) | {
            key: getattr(scenario, key) or kind_of(key)()
        }
        kept |= {each: getattr(scenario, each) for each in _BRINGS_ALONG.get(key, ())}
        scenario = replace(scenario, **kept)
    if not scenario.stages:
        raise SettingError(f"'{scenario.name}' has no stage to run; give it one of: {', '.join(STAGES)}")
    if scenario.defence and not scenario.attack:  # A defence is never handed over unattacked.
        scenario = replace(scenario, attack=kind_of("attack")())
    if scenario.attack and not scenario.evaluate:  # A texture is never handed over unscored.
        scenario = replace(scenario, evaluate=kind_of("evaluate")())
    if scenario.attack and scenario.actor.is_person:
        scenario = replace(scenario, attack=scenario.attack.on_people())
    if scenario.attack and scenario.attack.surrogates > len(scenario.detectors):
        raise SettingError(
            f"attack.surrogates: {scenario.attack.surrogates} is more than the scenario's "
            f"{len(scenario.detectors)}; list the others in evaluate.detectors"
        )
    _check_data_suits_stages(scenario)
    _check_world_suits_stages(scenario)
    for key, path in _input_paths(scenario):
        if not Path(path).expanduser().exists():
            raise InputFileError(f"{key}: no such file or folder: {path}")
    check_usable(scenario)
    return scenario


def _check_data_suits_stages(scenario: Scenario) -> None:
    if scenario.photos:
        if scenario.stages != ("evaluate",):
            raise SettingError(
                "photos: labelled photos can only be evaluated on, not attacked, defended or driven in"
            )
        if not scenario.data:
            raise SettingError("data: name the labelled photos, as in data=FOLDER")
        if scenario.pattern or scenario.texture_mesh:
            raise SettingError("pattern and texture_mesh apply to a vehicle; on photos, use texture")
        if scenario.texture and not scenario.photos.patch_size:
            raise SettingError("texture: with photos.patch_size=0, nothing is pasted")
    elif scenario.defence:
        if not scenario.data:
            raise SettingError("data: name labelled photos to train and to score on, as in data=FOLDER")
        if scenario.detector.purifier:
            raise SettingError(
                "detector.purifier: a defence starts from the bare detector; see defence.method"
            )
    elif scenario.data and scenario.actor.is_person:
        if not scenario.attack:
            raise SettingError(
                "data: with people, photos serve only an attack; "
                "use the 'photos' scenario to score on them, or backgrounds=FOLDER to draw people into them"
            )
    elif scenario.data:
        if scenario.actor.mesh is None:
            raise SettingError(
                "data: recorded frames are repainted through a mesh of their car: set actor.mesh, "
                "or use the 'photos' scenario to score labelled pictures"
            )
        if len(scenario.data) > 1:
            raise SettingError("data: recorded frames come from one folder, not from a list")
        if not scenario.evaluate:
            raise SettingError("data: recorded frames cannot be driven in; use them to attack or evaluate")


def _check_world_suits_stages(scenario: Scenario) -> None:
    is_replay = scenario.backend.name == "nuscenes"
    if is_replay and not scenario.backgrounds:
        raise SettingError("backend=nuscenes: name the data set's root, as in backgrounds=FOLDER")
    if scenario.backgrounds and (scenario.photos or scenario.has_recorded_frames):
        raise SettingError("backgrounds: nothing is drawn into them, since data gives this run's pictures")
    if scenario.backgrounds and not is_replay and scenario.stages == ("drive",):
        raise SettingError(
            "backgrounds: photos cannot be driven in; to replay a nuScenes log, add backend=nuscenes"
        )
    if scenario.texture_mesh and scenario.actor.is_person:
        raise SettingError("texture_mesh applies to a vehicle; people wear any picture as it is")


def _input_paths(scenario: Scenario) -> Iterator[tuple[str, str]]:
    for key in PATH_KEYS:
        section, _, name = key.rpartition(".")
        values = (
            [getattr(each, name) for each in scenario.detectors]
            if section == "detector"
            else attrgetter(key)(scenario)
        )
        for path in filter(None, values if isinstance(values, list) else [values]):
            if key not in HUB_KEYS or names_a_path(path):
                yield key, path
