"""Painting baked views with a texture, in plain PyTorch and with exact gradients."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..colour import linear_from_srgb, srgb_from_linear
from .bake import View


class MipMap:
    """A texture in linear light at every scale. Build it once to paint often with one texture."""

    def __init__(self, texture: Tensor) -> None:
        """``texture`` is sRGB from 0 to 1, shaped (3, height, width)."""
        height, width = texture.shape[1:]
        levels = [linear_from_srgb(texture)]
        while max(levels[-1].shape[1:]) > 1:
            levels.append(functional.avg_pool2d(levels[-1], 2, ceil_mode=True))
        # Side by side in one picture, the levels can be read in one call.
        padded = [functional.pad(level, (0, 0, 0, height - level.shape[1])) for level in levels[1:]]
        self._sheet = torch.cat([levels[0], *padded], dim=2)
        self._log2_size = math.log2(height * width) / 2
        self._placement = _placement(tuple(level.shape[1:] for level in levels)).to(texture)

    def sample(self, uv: Tensor, log2_footprint: Tensor) -> Tensor:
        """Trilinearly filtered albedo (3, pixels)."""
        level = (log2_footprint + self._log2_size).clamp_(0, self._placement.shape[1] - 1)
        # As complex numbers, the pairs of x and y are gathered whole, which is several times faster.
        placement = torch.view_as_complex(self._placement).gather(1, level.long().expand(8, -1))
        span, corner, low, high = torch.view_as_real(placement).view(4, 2, 1, -1, 2)
        grid = torch.addcmul(corner, span, uv).clamp_(low, high)
        fine, coarse = functional.grid_sample(self._sheet.expand(2, -1, -1, -1), grid, align_corners=False)
        return torch.lerp(fine, coarse, level.frac_()).squeeze(1)


@cache
def _placement(level_shapes: tuple[torch.Size, ...]) -> Tensor:
    """Where each level and the next lie on the sheet, in grid_sample's units from -1 to 1.

    Returns (8, levels, 2): the span, the corner, and the first and last texel centre, each for both.
    """
    sizes = np.array(level_shapes)[:, ::-1]
    corners = (sizes.cumsum(axis=0) - sizes) * [1, 0]
    spans = np.outer(0.5 ** np.arange(len(sizes)), sizes[0])
    texel = 2 / np.array([sizes[:, 0].sum(), sizes[0, 1]])
    places = np.stack(
        [spans * texel, *(at * texel - 1 for at in (corners, corners + 0.5, corners + sizes - 0.5))]
    )
    following = np.arange(1, len(sizes) + 1).clip(max=len(sizes) - 1)
    return torch.from_numpy(np.stack([places, places[:, following]], axis=1).reshape(8, -1, 2))


def paint(views: Sequence[View], texture: Tensor | MipMap, dtype: torch.dtype | None = None) -> Tensor:
    """Paint views of one size. Returns sRGB pictures (views, 3, height, width) from 0 to 1."""
    pictures = torch.stack([view.rgb for view in views])
    pixels_per_view = pictures[0].numel() // 3
    index = torch.cat([view.pixel_index + number * pixels_per_view for number, view in enumerate(views)])
    colours = _painted_pixels(views, texture).to(dtype)
    # Writing into a reshaped tensor would make autograd copy every picture on the way back.
    pixels = pictures.view(-1, 3).to(colours.dtype).mul_(1 / 255).index_copy_(0, index, colours)
    return pixels.view(pictures.shape).permute(0, 3, 1, 2)


@torch.no_grad()
def paint_rgb(view: View, texture: Tensor | MipMap) -> np.ndarray:
    """Paint one view as a camera would deliver it: (height, width, 3) uint8."""
    colours = _painted_pixels([view], texture).mul_(255).round_().byte()
    rgb = view.rgb.clone()
    rgb.view(-1, 3).index_copy_(0, view.pixel_index, colours)
    return rgb.cpu().numpy()


def _painted_pixels(views: Sequence[View], texture: Tensor | MipMap) -> Tensor:
    mipmap = texture if isinstance(texture, MipMap) else MipMap(texture)
    uv = torch.cat([view.uv for view in views])
    log2_footprint, gain, offset = (
        torch.cat([getattr(view, name) for view in views], dim=-1)
        for name in ("log2_footprint", "gain", "offset")
    )
    return srgb_from_linear(torch.addcmul(offset, gain, mipmap.sample(uv, log2_footprint))).T
