"""The one differentiable way from a picture to a network's input, and for boxes there and back."""

from __future__ import annotations

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Letterbox:
    """Scale without distortion, then pad evenly to a multiple of the network's stride."""

    source_hw: tuple[int, int]
    scaled_hw: tuple[int, int]
    stride_px: int = 1
    padding_value: float = 0.0
    antialias: bool = False

    @classmethod
    def by_scale(
        cls,
        source_hw: tuple[int, int],
        scale: float,
        stride_px: int = 1,
        padding_value: float = 0.0,
        antialias: bool = False,
    ) -> Letterbox:
        scaled_hw = max(1, round(source_hw[0] * scale)), max(1, round(source_hw[1] * scale))
        return cls(source_hw, scaled_hw, stride_px, padding_value, antialias)

    def __call__(self, pictures: Tensor) -> Tensor:
        if self.scaled_hw != self.source_hw:
            pictures = functional.interpolate(
                pictures, self.scaled_hw, mode="bilinear", antialias=self.antialias
            )
        if any(self._padding):
            pictures = functional.pad(pictures, self._padding, value=self.padding_value)
        return pictures

    @property
    def input_hw(self) -> tuple[int, int]:
        height, width = self.scaled_hw
        return height + -height % self.stride_px, width + -width % self.stride_px

    def to_input(self, xyxy: Tensor) -> Tensor:
        scale, shift = self._affine(xyxy)
        return xyxy * scale + shift

    def to_source(self, xyxy: Tensor) -> Tensor:
        scale, shift = self._affine(xyxy)
        return (xyxy - shift) / scale

    @property
    def _padding(self) -> tuple[int, int, int, int]:
        """Left, right, top and bottom."""
        rows, columns = (
            padded - scaled for padded, scaled in zip(self.input_hw, self.scaled_hw, strict=True)
        )
        return columns // 2, columns - columns // 2, rows // 2, rows - rows // 2

    def _affine(self, like: Tensor) -> tuple[Tensor, Tensor]:
        scale_y, scale_x = (
            scaled / source for scaled, source in zip(self.scaled_hw, self.source_hw, strict=True)
        )
        return like.new_tensor([scale_x, scale_y] * 2), like.new_tensor(self._padding[::2] * 2)
