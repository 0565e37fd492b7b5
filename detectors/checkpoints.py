"""Opening weight files without running code from them.

A pickle may call anything that it is allowed to name, and some models' constructors evaluate text. So each
class in a checkpoint is read as an inert stand-in, and layers are given their real classes afterwards.
"""

from __future__ import annotations

import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.torch_version import TorchVersion

from ..errors import InputFileError, WeightsUnavailableError
from ..storage import PathLike, existing_file, write_atomically
from .descriptions import Description
from .stand_ins import Layers, StandIn, UnsupportedLayerError, from_tree, revived

_EXPECTED = re.compile(
    r"(torch\.nn|torch\.optim|models|ultralytics|mmengine|mmdet|numpy|pathlib|argparse)\.[\w.]+"
    r"|builtins\.(getattr|dict|list|slice)"
)
"""What training leaves in a checkpoint. A file that names anything else is refused."""


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    content: Any
    description: Description | None = None  # Only in the files that camoloop writes after training.

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        try:
            if path.suffix.lower() == ".safetensors":
                with safetensors.safe_open(path, "pt") as file:
                    description = Description.from_metadata(file.metadata(), path)
                return cls(path, safetensors.torch.load_file(path), description)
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
        """The pickled or described model, in float32 and in evaluation mode."""
        if not self.description and self.model_class is None:
            raise WeightsUnavailableError(f"detector.weights: {self.path} holds no model of this family")
        tree = self.description and self.description.model["layers"]
        try:
            model = revived(from_tree(tree, self.content) if tree else self._pickled_model, layers)
        except UnsupportedLayerError as error:
            raise WeightsUnavailableError(
                f"detector.weights: {self.path} has a layer that is not supported: {error}"
            ) from error
        if tree:
            self.load_into(model)  # No tensor may be left over.
        return model.float().eval()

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


def convert_checkpoint(source: PathLike, target: PathLike) -> None:
    """Save a checkpoint's state dict as safetensors, for a torch that is too old to open pickles safely."""
    if Path(target).suffix != ".safetensors" or Path(target).exists():
        raise InputFileError(f"{target} must be a new file that ends in .safetensors")
    tensors = Checkpoint.read(existing_file(source, "checkpoint")).tensors
    write_atomically(target, safetensors.torch.save(stored_tensors(tensors)))


def stored_tensors(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """As safetensors takes them: tied weights are stored under each of their keys."""
    return {key: tensor.cpu().clone(memory_format=torch.contiguous_format) for key, tensor in state.items()}


def _unpickle(path: Path) -> Any:
    if TorchVersion(torch.__version__) < "2.6":
        raise WeightsUnavailableError(
            f"detector.weights: torch {torch.__version__} cannot open {path} safely; "
            "under torch 2.6 or newer, turn it into safetensors with 'camoloop convert'"
        )
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
    if foreign := sorted(name for name in names if not _EXPECTED.fullmatch(name)):
        raise _refusal(path, foreign[0])
    stand_ins: list[Any] = [(type("StandIn", (StandIn,), {"dotted_name": name}), name) for name in names]
    with torch.serialization.safe_globals(stand_ins):
        return torch.load(path, map_location="cpu", weights_only=True)


def _refusal(path: Path, dotted_name: str) -> WeightsUnavailableError:
    return WeightsUnavailableError(
        f"detector.weights: {path} is refused, since opening it would run {dotted_name}"
    )
