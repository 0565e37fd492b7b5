"""The layers of an anchor-based YOLOv5, and opening its checkpoint without running code from it.

A checkpoint is a pickled model. Its layers arrive with their weights and wiring, so the classes here
only say how each computes, under the attribute names that the checkpoint uses.
"""

import pickle
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.torch_version import TorchVersion

from ..errors import WeightsUnavailableError


class Conv(nn.Module):
    conv: nn.Conv2d
    bn: nn.Module
    act: nn.Module

    def forward(self, features: Tensor) -> Tensor:
        return self.act(self.bn(self.conv(features)))


class Bottleneck(nn.Module):
    cv1: Conv
    cv2: Conv
    add: bool

    def forward(self, features: Tensor) -> Tensor:
        refined = self.cv2(self.cv1(features))
        return features + refined if self.add else refined


class C3(nn.Module):
    cv1: Conv
    cv2: Conv
    cv3: Conv
    m: nn.Sequential

    def forward(self, features: Tensor) -> Tensor:
        return self.cv3(torch.cat([self.m(self.cv1(features)), self.cv2(features)], dim=1))


class SPPF(nn.Module):
    cv1: Conv
    cv2: Conv
    m: nn.MaxPool2d

    def forward(self, features: Tensor) -> Tensor:
        scales = [self.cv1(features)]
        for _ in range(3):
            scales.append(self.m(scales[-1]))
        return self.cv2(torch.cat(scales, dim=1))


class Concat(nn.Module):
    d: int

    def forward(self, features: list[Tensor]) -> Tensor:
        return torch.cat(features, dim=self.d)


class Detect(nn.Module):
    m: nn.ModuleList
    anchors: Tensor  # (levels, anchors, 2), in cells
    stride: Tensor

    def forward(self, features: list[Tensor], fields: Tensor | slice = slice(None)) -> list[Tensor]:
        """Logits (pictures, rows, columns, anchors, fields) of each level.

        The fields are the box's four, objectness, and the classes. Asking for few saves memory traffic.
        """
        anchors, levels = self.anchors.shape[1], []
        for conv, level in zip(self.m, features, strict=True):
            weight, bias = (
                each.unflatten(0, (anchors, -1))[:, fields].flatten(0, 1) for each in conv.parameters()
            )
            levels.append(
                functional.conv2d(level, weight, bias).permute(0, 2, 3, 1).unflatten(3, (anchors, -1))
            )
        return levels


Head = Callable[..., list[Tensor]]
"""``Detect.forward`` with a batch's features filled in."""


class Model(nn.Module):
    model: Any  # A sequence of layers; each has in `f` the index or indices of its inputs.
    names: list[str] | dict[int, str]

    def forward(self, batch: Tensor) -> list[Tensor]:
        return self.up_to_head(batch)()

    def up_to_head(self, batch: Tensor) -> Head:
        *body, head = self.model
        outputs: list[Tensor] = []
        for layer in body:
            if isinstance(layer.f, list):
                outputs.append(layer([outputs[index] for index in layer.f]))
            else:
                outputs.append(layer(outputs[layer.f] if outputs else batch))
        return partial(head, [outputs[index] for index in head.f])


_ALLOWED: list[Any] = [
    *((layer, f"models.common.{layer.__name__}") for layer in (Conv, Bottleneck, C3, SPPF, Concat)),
    (Detect, "models.yolo.Detect"),
    (Model, "models.yolo.Model"),
    (Model, "models.yolo.DetectionModel"),
    *(nn.Conv2d, nn.BatchNorm2d, nn.SiLU, nn.LeakyReLU, nn.ReLU, nn.Identity),
    *(nn.MaxPool2d, nn.Upsample, nn.Sequential, nn.ModuleList),
    # Checkpoints from training hold their fitness as a NumPy number.
    (np.empty(0).__reduce__()[0], "numpy.core.multiarray._reconstruct"),
    (np.float64(0).__reduce__()[0], "numpy.core.multiarray.scalar"),
    *(
        np.empty(0).__reduce__()[0],
        np.float64(0).__reduce__()[0],
        np.ndarray,
        np.dtype,
        type(np.dtype(float)),
    ),
]


def load_checkpoint(path: Path) -> Model:
    if TorchVersion(torch.__version__) < "2.6":
        raise WeightsUnavailableError(f"detector.weights: torch 2.6 or newer is needed to open {path} safely")
    try:
        with torch.serialization.safe_globals(_ALLOWED):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise anything.
        foreign = (
            re.search(r"GLOBAL (\S+)", str(error)) if isinstance(error, pickle.UnpicklingError) else None
        )
        cause = (
            f"it asks for {foreign[1]}, which is not loaded"
            if foreign
            else "it is damaged or of another format"
        )
        raise WeightsUnavailableError(
            f"detector.weights: {path} is not an anchor-based YOLOv5 checkpoint: {cause}"
        ) from error
    model = checkpoint.get("ema") or checkpoint.get("model") if isinstance(checkpoint, dict) else None
    if not isinstance(model, Model):
        raise WeightsUnavailableError(f"detector.weights: {path} holds no anchor-based YOLOv5 model")
    for layer in model.modules():
        if isinstance(layer, nn.Upsample):
            layer.recompute_scale_factor = None  # Missing from checkpoints older than torch 1.11.
    return model.float().eval()
