"""Detectors whose gradients, training loss and features can be reached."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import SettingError
from .base import Detector
from .devices import pick_dtype
from .freezing import frozen_copy
from .letterbox import Letterbox
from .results import Candidates, Detections, Labels
from .selection import Boxes, to_detections


class Input(NamedTuple):
    """A batch as the network takes it, and how it got there."""

    batch: Tensor
    letterbox: Letterbox


class WhiteBox(Detector):
    """A detector with gradients.

    Batches are sRGB tensors (pictures, 3, height, width) from 0 to 1, of any size. In the methods that a
    family supplies, boxes are in the pixels of the network's input.
    """

    lower_precision: Literal["cast", "autocast"] | None = "autocast"
    """How the network runs in bfloat16, if it can."""
    scores_every_class = True
    """Whether candidates come before suppression, each with a score for every class."""

    def __init__(self, name: str, model: nn.Module, class_names: Sequence[str], size_px: int) -> None:
        super().__init__(name, class_names, size_px, next(model.parameters()).device)
        self.model = model
        self._networks: dict[torch.dtype, nn.Module] = {}

    @cached_property
    def weights_sha256(self) -> str:  # type: ignore[override]
        digest = hashlib.sha256()
        for tensor in self.model.state_dict().values():
            digest.update(tensor.float().cpu().numpy().tobytes())
        return digest.hexdigest()

    def dtype_for(self, precision: str) -> torch.dtype:
        """The type in which the network runs for a value of ``attack.precision``."""
        return pick_dtype(precision, self.device) if self.lower_precision else torch.float32

    def network(self, dtype: torch.dtype = torch.float32) -> nn.Module:
        """The frozen copy of ``model`` that runs at this precision."""
        dtype = dtype if self.lower_precision == "cast" else torch.float32
        if dtype not in self._networks:
            self._networks[dtype] = self._freeze(dtype)
        return self._networks[dtype]

    def candidates(
        self, batch: Tensor, region_xyxy: Tensor, class_index: Tensor, dtype: torch.dtype = torch.float32
    ) -> Candidates:
        """Every candidate that can have its centre in its picture's region (pictures, 4), and maybe more.

        Only the listed classes are scored: decoding all of thousands of candidates would rival the network.
        """
        given = self._input(batch, dtype)
        with self._running(dtype) as network:
            found = self._candidates(network, given, given.letterbox.to_input(region_xyxy), class_index)
        return replace(found, xyxy=given.letterbox.to_source(found.xyxy))

    def loss(self, batch: Tensor, labels: Labels, dtype: torch.dtype = torch.float32) -> Tensor:
        """The loss that the detector was trained with, for each picture on average."""
        given = self._input(batch, dtype)
        with self._running(dtype) as network:
            return self._loss(network, given, replace(labels, xyxy=given.letterbox.to_input(labels.xyxy)))

    def feature_maps(self, batch: Tensor) -> list[Tensor]:
        """The maps (pictures, channels, rows, columns) that the head reads. Each spans the padded input."""
        with self.recording_features() as maps:
            self._infer(self._input(batch, torch.float32), 1.0)
        return maps

    @contextmanager
    def recording_features(self) -> Iterator[list[Tensor]]:
        """Collect the feature maps of the float32 calls that are made inside."""
        maps: list[Tensor] = []
        with ExitStack() as hooks:
            for layer in self._feature_layers(self.network()):
                hooks.enter_context(layer.register_forward_hook(lambda *call: maps.extend(_maps_in(call[2]))))
            yield maps

    @abstractmethod
    def letterbox(self, source_hw: tuple[int, ...]) -> Letterbox:
        """How a picture of this size reaches the network."""

    @abstractmethod
    def _predict(self, network: nn.Module, given: Input, confidence: float) -> Any:
        """The forward pass."""

    @abstractmethod
    def _boxes(self, output: Any, letterbox: Letterbox, confidence: float) -> list[Boxes]:
        """What the family's own library would report for each picture."""

    @abstractmethod
    def _candidates(
        self, network: nn.Module, given: Input, region_xyxy: Tensor, class_index: Tensor
    ) -> Candidates: ...

    @abstractmethod
    def _loss(self, network: nn.Module, given: Input, labels: Labels) -> Tensor: ...

    @abstractmethod
    def _feature_layers(self, network: nn.Module) -> Sequence[nn.Module]:
        """The layers whose outputs are the feature maps."""

    def _freeze(self, dtype: torch.dtype) -> nn.Module:
        return frozen_copy(self.model, dtype)

    def _preprocess(self, pictures: Sequence[np.ndarray]) -> Input:
        letterbox = self.letterbox(pictures[0].shape[:2])
        return Input(letterbox.of_pictures(pictures, self.device).mul_(1 / 255), letterbox)

    def _infer(self, prepared: Input, confidence: float) -> Any:
        return self._predict(self.network(), prepared, confidence)

    def _postprocess(self, prepared: Input, output: Any, confidence: float) -> list[Detections]:
        found = self._boxes(output, prepared.letterbox, confidence)
        return [to_detections(boxes, prepared.letterbox, self._names, confidence) for boxes in found]

    def _input(self, batch: Tensor, dtype: torch.dtype) -> Input:
        letterbox = self.letterbox((batch.shape[2], batch.shape[3]))
        batch = letterbox(batch).to(dtype if self.lower_precision == "cast" else torch.float32)
        return Input(batch.contiguous(memory_format=torch.channels_last), letterbox)

    @contextmanager
    def _running(self, dtype: torch.dtype) -> Iterator[nn.Module]:
        autocasts = self.lower_precision == "autocast" and dtype != torch.float32
        network = self.network(dtype)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=autocasts):
            yield network


def with_gradients(detector: Detector) -> WhiteBox:
    """Refuse a black box where gradients are needed."""
    if not isinstance(detector, WhiteBox):
        raise SettingError(
            f"detector.weights: {detector.name} is a black box, with no gradients to attack; "
            "attack another detector and score this one through evaluate.detectors, or set attack.recipe=er"
        )
    return detector


def _maps_in(output: Any) -> Iterator[Tensor]:
    if isinstance(output, Tensor):
        if output.ndim == 4 and output.is_floating_point():
            yield output
    elif isinstance(output, dict | list | tuple):
        for part in output.values() if isinstance(output, dict) else output:
            yield from _maps_in(part)
