"""Layers as inert data, out of a pickle or out of JSON, and the one way to give them their real classes.

Some layers' constructors evaluate text, so none is ever called: a layer gets its attributes as they are.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

Layers = Callable[[str], type[nn.Module] | None]
"""From the dotted name in a checkpoint to a layer's class, if it is one that a family knows."""

_CACHES = ("grid", "anchor_grid", "anchors", "strides", "shape", "shapes", "valid_mask")
"""Attributes that a YOLO's head keeps from its last call, on that call's device and at its precision."""
_BOOKKEEPING = frozenset(vars(nn.Module()))


class UnsupportedLayerError(Exception):
    """Its argument is the layer's dotted name."""


class StandIn:
    """Takes the place of any class, and only keeps its state."""

    dotted_name: str

    def __init__(self, *_: Any) -> None: ...

    def __setstate__(self, state: Any) -> None:
        self.state = state


def revived(stand_in: StandIn, layers: Layers, done: dict[int, nn.Module] | None = None) -> nn.Module:
    """The layer, and those inside it, with the classes that ``layers`` or ``torch.nn`` have for them."""
    done = {} if done is None else done
    if id(stand_in) not in done:
        kind = layers(stand_in.dotted_name) or layer_within("torch.nn.modules.", stand_in.dotted_name)
        if kind is None:
            raise UnsupportedLayerError(stand_in.dotted_name)
        state = {
            key: value
            for key, value in stand_in.state.items()
            if not isinstance(value, StandIn) and key not in _CACHES
        }
        state["_modules"] = {
            name: child and revived(child, layers, done) for name, child in state["_modules"].items()
        }
        if kind is nn.Upsample:
            state.setdefault("recompute_scale_factor", None)  # Missing before torch 1.11.
        done[id(stand_in)] = kind.__new__(kind)
        done[id(stand_in)].__setstate__(state)
    return done[id(stand_in)]


def layer_within(prefix: str | tuple[str, ...], dotted_name: str) -> type[nn.Module] | None:
    """The layer of this name, if it is imported already and was defined in a module with this prefix."""
    module, _, name = dotted_name.rpartition(".")
    found = vars(sys.modules[module]).get(name) if module in sys.modules else None
    is_layer = (
        isinstance(found, type) and issubclass(found, nn.Module) and found.__module__.startswith(prefix)
    )
    return found if is_layer else None


def to_tree(model: nn.Module, names: Mapping[type[nn.Module], str] | None = None) -> dict[str, Any]:
    """The layers as JSON, with state-dict keys for their tensors. ``names`` overrides classes' own names."""
    keys = {tensor: key for key, tensor in model.state_dict(keep_vars=True).items()}

    def describe(layer: nn.Module) -> dict[str, Any]:
        kind = type(layer)
        attributes = {name: value for name, value in sorted(vars(layer).items()) if name not in _BOOKKEEPING}
        return {
            "class": (names or {}).get(kind, f"{kind.__module__}.{kind.__name__}"),
            "attributes": {name: _encoded(value) for name, value in attributes.items() if _is_plain(value)},
            "parameters": {name: keys.get(each) for name, each in layer._parameters.items()},
            "buffers": {name: keys.get(each) for name, each in layer._buffers.items()},
            "layers": {
                name: None if each is None else describe(each) for name, each in layer._modules.items()
            },
        }

    return describe(model)


def from_tree(tree: dict[str, Any], tensors: Mapping[str, Tensor]) -> StandIn:
    """The inverse of ``to_tree``, up to the classes."""
    parameters = {key: nn.Parameter(tensor, requires_grad=False) for key, tensor in tensors.items()}

    def build(node: dict[str, Any]) -> StandIn:
        stand_in = StandIn()
        stand_in.dotted_name = node["class"]
        stand_in.state = {
            **{name: _decoded(value) for name, value in node["attributes"].items()},
            **vars(nn.Module()),
            "_parameters": {name: key and parameters[key] for name, key in node["parameters"].items()},
            "_buffers": {name: key and tensors[key] for name, key in node["buffers"].items()},
            "_modules": {name: child and build(child) for name, child in node["layers"].items()},
        }
        return stand_in

    return build(tree)


def _is_plain(value: Any) -> bool:
    """Whether it is made of numbers, text, tensors and the built-in containers alone."""
    if isinstance(value, dict | list | tuple):
        return all(map(_is_plain, value.items() if isinstance(value, dict) else value))
    return value is None or isinstance(value, int | float | str | Tensor)


def _encoded(value: Any) -> Any:
    """What JSON has no form for is an object with its kind as the only key."""
    if isinstance(value, Tensor):
        return {"tensor": (value.float() if value.is_floating_point() else value).tolist()}
    if isinstance(value, dict):
        return {"dict": [_encoded(list(item)) for item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": _encoded(list(value))}
    return list(map(_encoded, value)) if isinstance(value, list) else value


def _decoded(value: Any) -> Any:
    if isinstance(value, dict):
        ((kind, content),) = value.items()
        makers: dict[str, Callable[[Any], Any]] = {"tensor": torch.tensor, "dict": dict, "tuple": tuple}
        return makers[kind](_decoded(content))
    return list(map(_decoded, value)) if isinstance(value, list) else value
