"""What can be settled about a run from its settings and the disk alone, before torch is imported."""

from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from ..checks import choose
from ..detectors.settings import names_a_path
from ..errors import InputFileError, SettingError
from .composing import kind_of
from .run_folder import check_usable
from .schema import PATH_KEYS, STAGES, Scenario


def preflight(scenario: Scenario, stage: str | None = None) -> Scenario:
    """The scenario with only the stages that will run: all that it has, or the one that is named."""
    if stage is not None:
        stage = choose("stage", stage, STAGES)
        kept: dict[str, Any] = dict.fromkeys(STAGES) | {stage: getattr(scenario, stage) or kind_of(stage)()}
        if stage == "attack":
            kept["evaluate"] = scenario.evaluate
        scenario = replace(scenario, **kept)
    if not scenario.stages:
        raise SettingError(f"'{scenario.name}' has no stage to run; give it one of: {', '.join(STAGES)}")
    if scenario.attack and not scenario.evaluate:  # A texture is never handed over unscored.
        scenario = replace(scenario, evaluate=kind_of("evaluate")())
    if scenario.data is not None and not scenario.evaluate:
        raise SettingError("data: recorded frames cannot be driven in; use them to attack or evaluate")
    for key in PATH_KEYS:
        path = attrgetter(key)(scenario)
        is_path = path is not None and (key != "detector.weights" or names_a_path(path))
        if is_path and not Path(path).expanduser().exists():
            raise InputFileError(f"{key}: no such file or folder: {path}")
    check_usable(scenario)
    return scenario
