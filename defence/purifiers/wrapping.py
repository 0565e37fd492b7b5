"""A detector with a purifier in front of it, as one detector."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, overload

import numpy as np
import torch
from torch import Tensor, nn

from ...detectors.base import Detector
from ...detectors.letterbox import Letterbox
from ...detectors.results import Candidates, Detections, Labels
from ...detectors.selection import Boxes
from ...detectors.white_box import Input, WhiteBox
from .base import Purifier


@overload
def purified(detector: WhiteBox, purifier: Purifier) -> WhiteBox: ...
@overload
def purified(detector: Detector, purifier: Purifier) -> Detector: ...
def purified(detector: Detector, purifier: Purifier) -> Detector:
    """The detector as it is when every picture passes the purifier first. A white box stays one."""
    if isinstance(detector, WhiteBox):
        return _PurifiedWhiteBox(detector, purifier)
    return _Purified(detector, purifier)


class _Purified(Detector):
    def __init__(self, detector: Detector, purifier: Purifier) -> None:
        name = f"{detector.name} + {purifier.name}"
        Detector.__init__(self, name, detector.class_names, detector.size_px, detector.device)
        self._detector, self._purifier = detector, purifier

    @property
    def weights_sha256(self) -> str:  # type: ignore[override]
        detector, purifier = self._detector, self._purifier
        parts = detector.weights_sha256 or detector.name, purifier.name, purifier.weights_sha256
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def _preprocess(self, pictures: Sequence[np.ndarray]) -> Any:
        return self._detector._preprocess([self._purifier(rgb) for rgb in pictures])

    def _infer(self, prepared: Any, confidence: float) -> Any:
        return self._detector._infer(prepared, confidence)

    def _postprocess(self, prepared: Any, output: Any, confidence: float) -> list[Detections]:
        return self._detector._postprocess(prepared, output, confidence)


class _PurifiedWhiteBox(_Purified, WhiteBox):
    """Every batch reaches a network through ``_input``. All else is the wrapped detector's own."""

    _detector: WhiteBox

    def __init__(self, detector: WhiteBox, purifier: Purifier) -> None:
        super().__init__(detector, purifier)
        self.model, self.origin, self.chosen_size_px = (
            detector.model,
            detector.origin,
            detector.chosen_size_px,
        )
        self.lower_precision, self.scores_every_class = detector.lower_precision, detector.scores_every_class

    @property
    def family(self) -> str:  # type: ignore[override]
        return self._detector.family

    def _input(self, batch: Tensor, dtype: torch.dtype) -> Input:
        return self._detector._input(self._purifier.of_batch(batch), dtype)

    def copy(self, name: str) -> WhiteBox:
        twin = purified(self._detector.copy(name), self._purifier)
        twin.name = name
        return twin

    def forget_weights(self, except_at: torch.dtype | None = None) -> None:
        self._detector.forget_weights(except_at)

    def network(self, dtype: torch.dtype = torch.float32) -> nn.Module:
        return self._detector.network(dtype)

    def describe_model(self) -> dict[str, Any]:
        return self._detector.describe_model()

    def own_library_files(self) -> dict[str, bytes]:
        return self._detector.own_library_files()

    def backbone_parameters(self) -> Iterable[nn.Parameter]:
        return self._detector.backbone_parameters()

    def letterbox(self, source_hw: tuple[int, ...]) -> Letterbox:
        return self._detector.letterbox(source_hw)

    def _predict(self, network: nn.Module, given: Input, confidence: float) -> Any:
        return self._detector._predict(network, given, confidence)

    def _boxes(self, output: Any, letterbox: Letterbox, confidence: float) -> list[Boxes]:
        return self._detector._boxes(output, letterbox, confidence)

    def _candidates(
        self, network: nn.Module, given: Input, region_xyxy: Tensor, class_index: Tensor
    ) -> Candidates:
        return self._detector._candidates(network, given, region_xyxy, class_index)

    def _loss(self, network: nn.Module, given: Input, labels: Labels) -> Tensor:
        return self._detector._loss(network, given, labels)

    def _feature_layers(self, network: nn.Module) -> Sequence[nn.Module]:
        return self._detector._feature_layers(network)

    def _freeze(self, dtype: torch.dtype) -> nn.Module:
        return self._detector._freeze(dtype)
