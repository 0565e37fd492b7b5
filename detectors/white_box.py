"""Detectors whose gradients, training loss and features can be reached."""

from __future__ import annotations

import copy
import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import SettingError
from .base import Detector
from .devices import pick_dtype
from .features import level_names, maps_of, watching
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

    family: ClassVar[str]
    lower_precision: Literal["cast", "autocast"] | None = "autocast"
    """How the network runs in bfloat16, if it can."""
    scores_every_class = True
    """Whether candidates come before suppression, each with a score for every class."""

    chosen_size_px: int | None = None
    """``detector.size``, if it was set."""

    def __init__(self, name: str, model: nn.Module, class_names: Sequence[str], size_px: int) -> None:
        super().__init__(name, class_names, size_px, next(model.parameters()).device)
        self.model = model
        self.origin = name  # Copies and their saved weights keep it.
        self._networks: dict[torch.dtype, nn.Module] = {}

    @cached_property
    def weights_sha256(self) -> str:  # type: ignore[override]
        digest = hashlib.sha256()
        for tensor in self.model.state_dict().values():
            digest.update(tensor.float().cpu().numpy().tobytes())
        return digest.hexdigest()

    @cached_property
    @torch.no_grad()
    def feature_levels(self) -> list[str]:
        """A name for each feature map, from its stride: ``p3`` for 8 pixels, ``p4`` for 16, and so on."""
        batch = self.blank_batch()
        return level_names(self.feature_maps(batch), self.letterbox(batch.shape[2:]).input_hw[1])

    def blank_batch(self) -> Tensor:
        """One grey picture, with which to find out how the network is wired."""
        return torch.full((1, 3, self.size_px, self.size_px), 0.5, device=self.device)

    def copy(self, name: str) -> WhiteBox:
        """A detector like this one that shares no weights with it."""
        twin = copy.copy(self)
        twin.name, twin.model = name, copy.deepcopy(self.model)
        twin.forget_weights()
        return twin

    def forget_weights(self, except_at: torch.dtype | None = None) -> None:
        """Drop all that was derived from the model's weights, except for the network at one precision."""
        kept = except_at and self._supported(except_at)
        self._networks = {dtype: network for dtype, network in self._networks.items() if dtype == kept}
        vars(self).pop("weights_sha256", None)

    def dtype_for(self, precision: str) -> torch.dtype:
        """The type in which the network runs for a value of ``attack.precision``."""
        return self._supported(pick_dtype(precision, self.device))

    def network(self, dtype: torch.dtype = torch.float32) -> nn.Module:
        """The frozen copy of ``model`` that runs at this precision."""
        dtype = self._supported(dtype)
        if dtype not in self._networks:
            self._networks[dtype] = self._freeze(self._stored_as(dtype))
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

    def feature_maps(self, batch: Tensor, dtype: torch.dtype = torch.float32) -> list[Tensor]:
        """The maps (pictures, channels, rows, columns) that the head reads, finest first, with gradients.

        Each spans the padded input. The head is not run.
        """
        given = self._input(batch, dtype)
        with self._running(dtype) as network:
            return maps_of(self._feature_layers(network), lambda: self._predict(network, given, 1.0))

    @contextmanager
    def recording_features(self, dtype: torch.dtype = torch.float32) -> Iterator[list[Tensor]]:
        """Collect the feature maps of the calls at this precision that are made inside, call after call."""
        maps: list[Tensor] = []
        with watching(self._feature_layers(self.network(dtype)), maps.extend):
            yield maps

    def describe_model(self) -> dict[str, Any]:
        """JSON from which the family can build ``model`` again, given its state dict."""
        return {}

    def own_library_files(self) -> dict[str, bytes]:
        """The files that the family's own loader takes, by relative path, if a state dict will not do."""
        return {}

    @abstractmethod
    def backbone_parameters(self) -> Iterable[nn.Parameter]:
        """Those of ``model`` that its own library counts as the backbone's."""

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
        """The layers whose outputs are the feature maps, finest first."""

    def _freeze(self, dtype: torch.dtype) -> nn.Module:
        return frozen_copy(self.model, dtype)

    def _supported(self, dtype: torch.dtype) -> torch.dtype:
        return dtype if self.lower_precision else torch.float32

    def _stored_as(self, dtype: torch.dtype) -> torch.dtype:
        """The type of the weights and the input, when the network runs at this precision."""
        return dtype if self.lower_precision == "cast" else torch.float32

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
        batch = letterbox(batch).to(self._stored_as(dtype))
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
