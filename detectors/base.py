"""The interface that every detector family implements."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import batched_nms, clip_boxes_to_image

from ..checks import suggestion
from ..errors import SettingError
from .classes import canonical_name
from .freezing import frozen_copy
from .letterbox import Letterbox
from .results import Candidates, Detections, Labels

CONFIDENCE = 0.25
_MOST_DETECTIONS = 300

Output = TypeVar("Output")


class Detector(ABC, Generic[Output]):
    """A detector with gradients.

    Batches are sRGB tensors (pictures, 3, height, width) from 0 to 1, of any size. A family supplies
    its letterbox, its forward pass, and how to read candidates and the loss from that pass's ``Output``.
    """

    nms_iou: float | None = None
    """Overlap above which the weaker of two boxes of a class is dropped; None for set predictors."""

    def __init__(self, name: str, model: nn.Module, class_names: Sequence[str], size_px: int) -> None:
        self.name, self.model, self.size_px = name, model, size_px
        self.class_names = tuple(canonical_name(class_name) for class_name in class_names)
        self._networks: dict[torch.dtype, nn.Module] = {}

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @cached_property
    def weights_sha256(self) -> str:
        digest = hashlib.sha256()
        for tensor in self.model.state_dict().values():
            digest.update(tensor.float().cpu().numpy().tobytes())
        return digest.hexdigest()

    def class_index(self, name: str, key: str = "class") -> int:
        """Look up a class; ``key`` names the setting in the error if there is no such class."""
        if canonical_name(name) not in self.class_names:
            raise SettingError(
                f"{key}: {self.name} has no class '{name}'; {suggestion(name, self.class_names)}"
            )
        return self.class_names.index(canonical_name(name))

    def network(self, dtype: torch.dtype = torch.float32) -> nn.Module:
        """The frozen copy of ``model`` that runs at this precision."""
        if dtype not in self._networks:
            self._networks[dtype] = frozen_copy(self.model, dtype)
        return self._networks[dtype]

    @torch.no_grad()
    def detect(self, pictures: Sequence[np.ndarray], confidence: float = CONFIDENCE) -> list[Detections]:
        """Find objects in RGB pictures (height, width, 3) uint8 of one size, in float32."""
        batch = torch.from_numpy(np.stack(pictures)).to(self.device).permute(0, 3, 1, 2) / 255
        output, letterbox = self._run(batch, torch.float32)
        classes = torch.arange(len(self.class_names), device=self.device)
        passed = self._candidates(output, letterbox, self._could_pass(output, confidence), classes)
        xyxy, confidences = letterbox.to_source(passed.xyxy), passed.confidence
        in_picture = [passed.picture_index == index for index in range(len(pictures))]
        return [self._select(xyxy[kept], confidences[kept], confidence, letterbox) for kept in in_picture]

    def candidates(
        self, batch: Tensor, region_xyxy: Tensor, class_index: Tensor, dtype: torch.dtype = torch.float32
    ) -> Candidates:
        """Every candidate that can have its centre in its picture's region (pictures, 4), and maybe more.

        Only the listed classes are scored: decoding all of thousands of candidates would rival the network.
        """
        output, letterbox = self._run(batch, dtype)
        chosen = self._could_centre_in(output, letterbox, letterbox.to_input(region_xyxy))
        on_input = self._candidates(output, letterbox, chosen, class_index)
        return replace(on_input, xyxy=letterbox.to_source(on_input.xyxy))

    def loss(self, batch: Tensor, labels: Labels, dtype: torch.dtype = torch.float32) -> Tensor:
        """The loss that the detector was trained with, for each picture on average."""
        output, letterbox = self._run(batch, dtype)
        return self._loss(output, replace(labels, xyxy=letterbox.to_input(labels.xyxy)), letterbox)

    @abstractmethod
    def letterbox(self, source_hw: tuple[int, int]) -> Letterbox:
        """How a picture of this size reaches the network."""

    @abstractmethod
    def _forward(self, network: nn.Module, batch: Tensor) -> Output: ...

    @abstractmethod
    def _candidates(
        self, output: Output, letterbox: Letterbox, chosen: Tensor, class_index: Tensor
    ) -> Candidates:
        """The chosen (pictures, candidates), in the pixels of the network's input."""

    @abstractmethod
    def _could_centre_in(self, output: Output, letterbox: Letterbox, region_xyxy: Tensor) -> Tensor:
        """A cheap test (pictures, candidates) that every candidate centred in its picture's region passes."""

    @abstractmethod
    def _could_pass(self, output: Output, confidence: float) -> Tensor:
        """A cheap test (pictures, candidates) that every candidate with this confidence passes."""

    @abstractmethod
    def _loss(self, output: Output, labels: Labels, letterbox: Letterbox) -> Tensor:
        """The native loss, for labels in the pixels of the network's input."""

    def _run(self, batch: Tensor, dtype: torch.dtype) -> tuple[Output, Letterbox]:
        letterbox = self.letterbox((batch.shape[2], batch.shape[3]))
        batch = letterbox(batch).to(dtype).contiguous(memory_format=torch.channels_last)
        return self._forward(self.network(dtype), batch), letterbox

    def _select(self, xyxy: Tensor, confidences: Tensor, least: float, letterbox: Letterbox) -> Detections:
        confidence, class_index = confidences.max(dim=1)
        kept = confidence.argsort(descending=True, stable=True)[: int((confidence >= least).sum())]
        if self.nms_iou is not None:
            kept = kept[batched_nms(xyxy[kept], confidence[kept], class_index[kept], self.nms_iou)]
        kept = kept[:_MOST_DETECTIONS]
        return Detections(
            clip_boxes_to_image(xyxy[kept], letterbox.source_hw).cpu().numpy(),
            confidence[kept].cpu().numpy(),
            np.array(self.class_names)[class_index[kept].cpu().numpy()],
        )
