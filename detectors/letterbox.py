"""The one differentiable way from a picture to a network's input, and for boxes there and back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Letterbox:
    """Scale, then pad."""

    source_hw: tuple[int, ...]
    scaled_hw: tuple[int, int]
    input_hw: tuple[int, int]
    padding_level: int = 0  # From 0 to 255.
    is_centred: bool = True  # Or padded at the right and the bottom only.
    # Bilinear, with the rounding of the family's own library, so that its detections are met exactly.
    scaler: Literal["opencv", "floats", "antialiased"] = "opencv"

    @classmethod
    def by_scale(
        cls,
        source_hw: tuple[int, ...],
        scale: float,
        stride_px: int = 1,
        rounding: Callable[[float], int] = round,
        **options: Any,
    ) -> Letterbox:
        """Scale without distortion, and pad to a multiple of the network's stride."""
        height, width = (max(1, rounding(side * scale)) for side in source_hw)
        input_hw = height + -height % stride_px, width + -width % stride_px
        return cls(source_hw, (height, width), input_hw, **options)

    @classmethod
    def stretched(cls, source_hw: tuple[int, ...], input_hw: tuple[int, int], **options: Any) -> Letterbox:
        return cls(source_hw, input_hw, input_hw, **options)

    def __call__(self, pictures: Tensor) -> Tensor:
        """A batch (pictures, 3, height, width) from 0 to 1."""
        scaled = pictures if self.scaled_hw == self.source_hw else self._scaled(pictures.float())
        return self._padded(scaled, self.padding_level / 255)

    def of_pictures(self, pictures: Sequence[np.ndarray], device: torch.device) -> Tensor:
        """RGB arrays as a float batch from 0 to 255."""
        if self.scaler == "opencv":
            batch = torch.from_numpy(self.by_opencv(pictures)).permute(0, 3, 1, 2)
        else:
            batch = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)
            if self.scaled_hw != self.source_hw:
                batch = self._scaled(batch.to(device).float() if self.scaler == "floats" else batch)
            batch = self._padded(batch, self.padding_level)
        return batch.to(device).to(torch.float32, memory_format=torch.channels_last)

    def by_opencv(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        """RGB arrays as bytes (pictures, height, width, 3)."""
        (height, width), (left, _, top, _) = self.scaled_hw, self.padding
        batch = np.full((len(pictures), *self.input_hw, 3), self.padding_level, np.uint8)
        for padded, rgb in zip(batch, pictures, strict=True):
            padded[top : top + height, left : left + width] = cv2.resize(rgb, (width, height))
        return batch

    def to_input(self, xyxy: Tensor) -> Tensor:
        scale, shift = self._affine(xyxy)
        return xyxy * scale + shift

    def to_source(self, xyxy: Tensor) -> Tensor:
        scale, shift = self._affine(xyxy)
        return (xyxy - shift) / scale

    def extent(self, like: Tensor) -> Tensor:
        """The input's width, height, width and height: the unit of normalised boxes."""
        return like.new_tensor(self.input_hw[::-1] * 2, dtype=torch.float32)

    @property
    def padding(self) -> tuple[int, int, int, int]:
        """Left, right, top and bottom."""
        rows, columns = (
            padded - scaled for padded, scaled in zip(self.input_hw, self.scaled_hw, strict=True)
        )
        left, top = (columns // 2, rows // 2) if self.is_centred else (0, 0)
        return left, columns - left, top, rows - top

    def _scaled(self, batch: Tensor) -> Tensor:
        antialias = self.scaler == "antialiased"
        return functional.interpolate(batch, self.scaled_hw, mode="bilinear", antialias=antialias)

    def _padded(self, batch: Tensor, level: float) -> Tensor:
        return functional.pad(batch, self.padding, value=level) if any(self.padding) else batch

    def _affine(self, like: Tensor) -> tuple[Tensor, Tensor]:
        scale_y, scale_x = (
            scaled / source for scaled, source in zip(self.scaled_hw, self.source_hw, strict=True)
        )
        return like.new_tensor([scale_x, scale_y] * 2), like.new_tensor(self.padding[::2] * 2)
