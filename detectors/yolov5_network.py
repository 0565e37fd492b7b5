"""The layers of an anchor-based YOLOv5.

A checkpoint is a pickled model. Its layers arrive with their weights and wiring, so the classes here
only say how each computes, under the attribute names that the checkpoint uses.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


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


LAYERS: dict[str, type[nn.Module]] = {
    **{f"models.common.{layer.__name__}": layer for layer in (Conv, Bottleneck, C3, SPPF, Concat)},
    "models.yolo.Detect": Detect,
    "models.yolo.Model": Model,
    "models.yolo.DetectionModel": Model,
}
"""By the name under which a checkpoint asks for them."""
