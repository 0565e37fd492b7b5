"""Laying settings over the typed schema, with errors that name the key and the nearest valid one."""

from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, cast, get_args, get_origin, get_type_hints

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..checks import suggestion
from ..errors import SettingError
from .schema import Scenario

Setting = tuple[str, Any]
"""A dotted key and its value."""

MORE_DETECTORS = "evaluate.detectors"

_EXPECTED = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "one value",
    tuple: "a number or [low, high]",
    list: "a list such as [a, b]",
}


def compose(settings: Iterable[Setting]) -> Scenario:
    """The defaults with each setting applied in turn."""
    config = OmegaConf.structured(Scenario)
    for key, value in settings:
        kind, nested = kind_of(key), _shaped(key, value)
        for name in reversed(key.split(".")):
            nested = {name: nested}
        try:
            config.merge_with(nested)
        except (OmegaConfBaseException, OverflowError) as error:
            raise _mismatch(key, kind, value) from error
    return cast(Scenario, OmegaConf.to_object(config))


def flattened(key: str, value: Any) -> Iterator[Setting]:
    """A value that may hold sections, as settings. ``key`` is empty for a whole scenario."""
    if key == "backend" and isinstance(value, str):
        yield "backend.name", value
    elif key == MORE_DETECTORS:
        yield (
            key,
            [_detector_settings(each) for each in (value if isinstance(value, list) else [value]) if each],
        )
    elif isinstance(value, dict) and (not key or is_dataclass(kind_of(key))):
        if key:
            yield key, {}  # A section that is named is switched on.
        for name, inner in value.items():
            yield from flattened(f"{key}.{name}".lower().removeprefix("."), inner)
    else:
        yield key, value


def _detector_settings(item: Any) -> dict[str, Any]:
    """An item of the list of detectors, which is weights alone or a section like ``detector``."""
    settings = flattened("detector", item if isinstance(item, dict) else {"weights": item})
    named = {
        key.removeprefix("detector."): _shaped(key, value) for key, value in settings if key != "detector"
    }
    if "weights" not in named:
        raise SettingError(f"{MORE_DETECTORS}: each needs its weights")
    return named


def all_keys() -> list[str]:
    return list(_kinds(Scenario))


def kind_of(key: str) -> type:
    """The type of a key: a dataclass for a section, or a plain type without its parameters."""
    kinds = _kinds(Scenario)
    if key in kinds:
        return kinds[key]
    section, _, name = key.rpartition(".")
    if section and is_dataclass(kinds.get(section)):
        siblings = [each for each in kinds if each.rpartition(".")[0] == section]
        hint = suggestion(name, (each.rpartition(".")[2] for each in siblings), prefix=f"{section}.")
    else:
        hint = suggestion(key, kinds)
    # The right name in the wrong section is the likelier slip.
    if elsewhere := [each for each in kinds if each.endswith(f".{name}")]:
        hint = "did you mean " + " or ".join(f"'{each}'" for each in elsewhere) + "?"
    raise SettingError(f"unknown key '{key}'; {hint}")


@cache
def _kinds(section: type, prefix: str = "") -> dict[str, type]:
    kinds = {}
    for name, hint in get_type_hints(section).items():
        if isinstance(hint, UnionType):
            (hint,) = set(get_args(hint)) - {NoneType}
        kinds[prefix + name] = get_origin(hint) or hint
        if is_dataclass(hint):
            kinds |= _kinds(cast(type, hint), f"{prefix}{name}.")
    return kinds


def _shaped(key: str, value: Any) -> Any:
    """One value stands for a span or a list of one. What OmegaConf would evaluate is refused."""
    kind, items = kind_of(key), value if isinstance(value, list) else [value]
    if is_dataclass(kind) and value not in (None, {}):
        raise _mismatch(key, kind, value)
    if is_dataclass(kind) or key == MORE_DETECTORS or value is None:
        return value
    for item in items:
        if isinstance(item, list | dict) or (isinstance(value, list) and kind not in (tuple, list)):
            raise _mismatch(key, kind, value)
        if "${" in str(item) or item == "???":
            raise SettingError(f"{key}: a scenario is plain data, so '{item}' cannot be filled in")
    if kind is tuple and len(items) == 1:
        return items * 2
    return items if kind is list else value


def _mismatch(key: str, kind: type, value: Any) -> SettingError:
    if is_dataclass(kind):
        expected = f"keys of its own, such as {key}.{next(iter(_kinds(kind)))}"
    else:
        expected = _EXPECTED[kind]
    return SettingError(f"{key}: expected {expected}, got {'nothing' if value is None else repr(value)}")
