"""The small network of the locators, which two CPU cores train from nothing in minutes."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTHS = 16, 32, 48, 64  # At strides of 2, 4, 8 and 16 pixels.
_POOLED_CELLS = 2, 4, 8
COARSEST_STRIDE_PX = 2 ** len(_WIDTHS)
_RARE_LOGIT = -3.0  # Few pixels are a patch's.


class LocatorNetwork(nn.Module):
    """A U-Net whose way up ends at ``stride_px``, with PSPNet's pyramid pooling at its bottom if asked for.

    It takes sRGB from 0 to 1, with sides that ``COARSEST_STRIDE_PX`` divides.
    """

    def __init__(self, outputs: int, stride_px: int, has_pyramid: bool = False) -> None:
        super().__init__()
        self.down = nn.ModuleList([_convolution(3, _WIDTHS[0], stride=2)])
        for narrow, wide in pairwise(_WIDTHS):
            self.down.append(nn.Sequential(_convolution(narrow, wide, stride=2), _convolution(wide, wide)))
        self.bottom = _PyramidPooling(_WIDTHS[-1]) if has_pyramid else _convolution(_WIDTHS[-1], _WIDTHS[-1])
        widths = [width for level, width in enumerate(_WIDTHS, 1) if 2**level >= stride_px][::-1]
        self.narrowing = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for wide, narrow in pairwise(widths))
        self.up = nn.ModuleList(_convolution(width, width) for width in widths[1:])
        self.head = nn.Conv2d(widths[-1], outputs, 1)
        with torch.no_grad():
            self.head.get_parameter("bias")[0] = _RARE_LOGIT

    def forward(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, of which the first is the logit of a patch; and the deepest features."""
        features, skipped = (4 * batch - 2).contiguous(memory_format=torch.channels_last), []
        for stage in self.down:
            skipped.append(features := stage(features))
        features = deepest = self.bottom(skipped.pop())
        for narrowing, stage in zip(self.narrowing, self.up, strict=True):
            features = stage(functional.interpolate(narrowing(features), scale_factor=2) + skipped.pop())
        return self.head(features).float(), deepest.float()


class _PyramidPooling(nn.Module):
    """Pools over fixed numbers of cells, so that it sees a training crop as it does a whole picture."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.levels = nn.ModuleList(nn.Conv2d(width, width // 4, 1) for _ in _POOLED_CELLS)
        self.merge = _convolution(width + len(_POOLED_CELLS) * (width // 4), width)

    def forward(self, features: Tensor) -> Tensor:
        maps, (rows, columns) = [features], features.shape[2:]
        for cells, level in zip(_POOLED_CELLS, self.levels, strict=True):
            pooled = functional.avg_pool2d(features, (min(cells, rows), min(cells, columns)), ceil_mode=True)
            maps.append(functional.interpolate(level(pooled).relu(), (rows, columns), mode="bilinear"))
        return self.merge(torch.cat(maps, dim=1))


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
    )
