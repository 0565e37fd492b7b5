"""From a scenario's name or file, and overrides, to checked settings. Nothing here imports torch."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, is_dataclass, replace
from itertools import chain, islice, product
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import QuotedString
from hydra.errors import HydraException

from ..checks import suggestion
from ..detectors.settings import names_a_path
from ..errors import InputFileError, SettingError
from ..storage import PathLike
from ..yaml_file import NULLS, read_yaml
from .composing import MORE_DETECTORS, Setting, compose, flattened, kind_of
from .schema import HUB_KEYS, PATH_KEYS, Scenario, check_format
from .shipped import shipped_scenarios

MOST_SWEEP_RUNS = 1000
_MOST_OVERRIDE_BRACKETS = 20


def load_scenario(scenario: PathLike, overrides: Iterable[str] = ()) -> Scenario:
    """Load a YAML file or a shipped scenario, and apply overrides such as ``attack.target=kite``."""
    chosen = [choices[0] for choices in (_parse_override(text, may_sweep=False) for text in overrides)]
    return compose(chain(_read_settings(scenario), *chosen))


def load_sweep(scenario: PathLike, overrides: Iterable[str] = ()) -> list[Scenario]:
    """One scenario for each combination of overrides such as ``seed=1,2,3``, in numbered run folders."""
    settings, axes = _read_settings(scenario), [_parse_override(text, may_sweep=True) for text in overrides]
    if math.prod(map(len, axes)) > MOST_SWEEP_RUNS:
        raise SettingError(f"a sweep may have at most {MOST_SWEEP_RUNS} runs")
    runs = [compose(chain(settings, *chosen)) for chosen in product(*axes)]
    return [replace(run, out=run.out and str(Path(run.out, str(index)))) for index, run in enumerate(runs)]


def to_yaml(scenario: Scenario) -> str:
    """Every setting, as a scenario file that repeats the run in a new folder."""
    settings = resolved(scenario)
    for detector in (settings["detector"], *settings.get("evaluate", {}).get("detectors", [])):
        del detector["config"]  # No file may name one.
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)


def resolved(scenario: Scenario) -> dict[str, Any]:
    """Every setting that bears on the results."""
    settings = {"format": scenario.format, "name": scenario.name} | asdict(scenario)
    del settings["out"], settings["overwrite"]
    return {key: value for key, value in settings.items() if value is not None}


def _read_settings(scenario: PathLike) -> list[Setting]:
    shipped = shipped_scenarios()
    path = Path(scenario).expanduser()
    if not path.is_file():
        if str(scenario).lower() not in shipped:
            hint = suggestion(path.stem, shipped)
            raise InputFileError(f"no scenario file or shipped scenario '{scenario}'; {hint}")
        path = shipped[str(scenario).lower()]
    document = read_yaml(path)
    check_format(document.get("format", Scenario.format))
    # A heading with nothing under it asks for that section's defaults.
    settings = [
        (key, {} if value is None and is_dataclass(kind_of(key)) else value)
        for key, value in flattened("", document)
    ]
    _check_stays_in_its_folder(dict(settings), path)
    _check_names_no_code(settings, path)
    return [("name", path.stem), *_anchored(settings, path.parent)]


def _check_stays_in_its_folder(settings: dict[str, Any], path: Path) -> None:
    """People pass scenarios around, so a file must not choose to write over anything."""
    if "overwrite" in settings:
        raise SettingError(f"overwrite: only an override may set this, not {path}")
    out = Path(str(settings.get("out")))
    if out.anchor or ".." in out.parts or str(out).startswith("~"):
        raise SettingError(f"out: {path} may only name a folder below the current one, not {out}")


def _check_names_no_code(settings: list[Setting], path: Path) -> None:
    for key, value in settings:
        configs = (
            [each.get("config") for each in value]
            if key == MORE_DETECTORS
            else [key == "detector.config" and value]
        )
        if any(configs):
            raise SettingError(
                f"detector.config: a config is Python, so only an override may name one, not {path}"
            )


def _parse_override(text: str, may_sweep: bool) -> list[list[Setting]]:
    """The settings of each value that an override in Hydra's grammar lists."""
    key, has_value, raw = text.partition("=")
    key = key.strip().lstrip("+").lower()
    if key.startswith("~"):
        return [[(key[1:], None)]]
    if not has_value:
        raise SettingError(f"'{text}' is not an override; write key=value, with no space around the =")
    values = _parse_values(key, raw.strip(), may_sweep)
    return [list(_anchored(flattened(key, value), Path())) for value in values]


def _parse_values(key: str, raw: str, may_sweep: bool) -> list[Any]:
    is_text = kind_of(key) in (str, list)
    if raw in NULLS:
        return [None]
    if sum(map(raw.count, "[{(")) > _MOST_OVERRIDE_BRACKETS:
        raise SettingError(f"{key}: an override may have at most {_MOST_OVERRIDE_BRACKETS} brackets")
    try:
        override = OverridesParser.create().parse_override(f"key={raw}")
        if not override.is_sweep_override():
            value = override.value()
            # Text keeps its spelling: out=007 is not out=7.
            return [raw if is_text and not isinstance(value, str | list | dict) else value]
        if may_sweep:
            values = islice(override.sweep_iterator(), MOST_SWEEP_RUNS + 1)
            return [each.text if isinstance(each, QuotedString) else each for each in values] or [raw]
    except HydraException:
        # Paths hold characters that the grammar does not allow.
        is_list = kind_of(key) is list and raw[0] + raw[-1] == "[]" and "{" not in raw
        return [[item.strip(" '\"") for item in raw[1:-1].split(",")] if is_list else raw]
    if is_text and Path(raw).exists():
        return [raw]
    raise SettingError(
        f"{key}: '{raw}' lists several values; add -m to sweep them, or write [{raw}] for a list"
    )


def _anchored(settings: Iterable[Setting], folder: Path) -> Iterator[Setting]:
    """Make input paths absolute, from the folder in which they were written."""
    return ((key, _anchored_value(key, value, folder)) for key, value in settings)


def _anchored_value(key: str, value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_anchored_value(key, item, folder) for item in value]
    if isinstance(value, dict) and key == MORE_DETECTORS:
        return {name: _anchored_value(f"detector.{name}", item, folder) for name, item in value.items()}
    is_path = key in PATH_KEYS and isinstance(value, str) and value and "${" not in value
    if is_path and (key not in HUB_KEYS or names_a_path(value, folder)):
        return os.path.realpath(folder / os.path.expanduser(value))  # noqa: PTH111 (Path's raises on ~typo)
    return value
