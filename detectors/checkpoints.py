"""Opening weight files without running code from them.

A pickle may call anything that it is allowed to name, and some models' constructors evaluate text. So each
class in a checkpoint is read as an inert stand-in, and layers are given their real classes afterwards.
"""

from __future__ import annotations

import re
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.torch_version import TorchVersion

from ..errors import InputFileError, WeightsUnavailableError
from ..storage import PathLike, existing_file, write_atomically

_EXPECTED = re.compile(
    r"(torch\.nn|torch\.optim|models|ultralytics|mmengine|mmdet|numpy|pathlib|argparse)\.[\w.]+"
    r"|builtins\.(getattr|dict|list|slice)"
)
"""What training leaves in a checkpoint. A file that names anything else is refused."""

Layers = Callable[[str], type[nn.Module] | None]
"""From the dotted name in a checkpoint to a layer's class, if it is one that a family knows."""


class _StandIn:
    dotted_name: str

    def __init__(self, *_: Any) -> None: ...

    def __setstate__(self, state: Any) -> None:
        self.state = state


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    content: Any

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        try:
            if path.suffix.lower() == ".safetensors":
                return cls(path, safetensors.torch.load_file(path))
            return cls(path, _unpickle(path))
        except WeightsUnavailableError:
            raise
        except Exception as error:  # A damaged file can raise anything.
            if named := re.search(r"GLOBAL (\S+)", str(error)):
                raise _refusal(path, named[1]) from error
            raise WeightsUnavailableError(
                f"detector.weights: {path} is not a readable checkpoint: it is damaged or of another format"
            ) from error

    @property
    def model_class(self) -> str | None:
        """The dotted name of the pickled model's class, if there is such a model."""
        return getattr(self._pickled_model, "dotted_name", None)

    def model(self, layers: Layers) -> Any:
        """The pickled model, in float32 and in evaluation mode."""
        if self.model_class is None:
            raise WeightsUnavailableError(f"detector.weights: {self.path} holds no model of this family")
        return self._revived(self._pickled_model, layers, {}).float().eval()

    @property
    def tensors(self) -> dict[str, Tensor]:
        """The state dict, wherever training scripts usually put it."""
        places = ("state_dict", "model_state_dict", "model")
        nested = [self.content.get(key) for key in places] if isinstance(self.content, dict) else []
        for state in (*nested, self.content):
            if isinstance(state, dict) and state and all(isinstance(each, Tensor) for each in state.values()):
                return {str(key).removeprefix("module."): tensor for key, tensor in state.items()}
        raise WeightsUnavailableError(f"detector.weights: {self.path} holds no state dict")

    def load_into(self, model: nn.Module) -> None:
        """Load every tensor. A partial load would leave random weights, and is an error."""
        # MMDetection's training stores a second copy of the weights under this prefix.
        state = {key: tensor for key, tensor in self.tensors.items() if not key.startswith("ema_")}
        try:
            model.load_state_dict(state)
        except RuntimeError as error:
            cause = str(error).splitlines()[1].strip()[:200]
            raise WeightsUnavailableError(
                f"detector.weights: {self.path} does not fit {type(model).__name__}: {cause}"
            ) from error

    @property
    def _pickled_model(self) -> Any:
        return (
            self.content.get("ema") or self.content.get("model") if isinstance(self.content, dict) else None
        )

    def _revived(self, stand_in: _StandIn, layers: Layers, done: dict[int, nn.Module]) -> nn.Module:
        if id(stand_in) not in done:
            kind = layers(stand_in.dotted_name) or layer_within("torch.nn.modules.", stand_in.dotted_name)
            if kind is None:
                raise WeightsUnavailableError(
                    f"detector.weights: {self.path} has a layer that is not supported: {stand_in.dotted_name}"
                )
            state = {key: value for key, value in stand_in.state.items() if not isinstance(value, _StandIn)}
            state["_modules"] = {
                name: child and self._revived(child, layers, done)
                for name, child in state["_modules"].items()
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


def convert_checkpoint(source: PathLike, target: PathLike) -> None:
    """Save a checkpoint's state dict as safetensors, for a torch that is too old to open pickles safely."""
    if Path(target).suffix != ".safetensors" or Path(target).exists():
        raise InputFileError(f"{target} must be a new file that ends in .safetensors")
    tensors = Checkpoint.read(existing_file(source, "checkpoint")).tensors
    write_atomically(target, safetensors.torch.save({k: v.contiguous().clone() for k, v in tensors.items()}))


def _unpickle(path: Path) -> Any:
    if TorchVersion(torch.__version__) < "2.6":
        raise WeightsUnavailableError(
            f"detector.weights: torch {torch.__version__} cannot open {path} safely; "
            "under torch 2.6 or newer, turn it into safetensors with 'camoloop convert'"
        )
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
    if foreign := sorted(name for name in names if not _EXPECTED.fullmatch(name)):
        raise _refusal(path, foreign[0])
    stand_ins: list[Any] = [(type("StandIn", (_StandIn,), {"dotted_name": name}), name) for name in names]
    with torch.serialization.safe_globals(stand_ins):
        return torch.load(path, map_location="cpu", weights_only=True)


def _refusal(path: Path, dotted_name: str) -> WeightsUnavailableError:
    return WeightsUnavailableError(
        f"detector.weights: {path} is refused, since opening it would run {dotted_name}"
    )
