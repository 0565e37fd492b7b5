"""Local gradients smoothing (Naseer et al., 2019)."""

import torch
from torch import Tensor
from torch.nn import functional

from .base import TorchPurifier

_WINDOW_PX, _STRIDE_PX = 15, 10
_LEAST_MEAN_SLOPE = 0.1
_SMOOTHING = 2.3
_LUMA = 0.299, 0.587, 0.114


class Lgs(TorchPurifier):
    """Darkens steep pixels in the windows where many are steep."""

    name = "lgs"

    def _purify(self, batch: Tensor) -> Tensor:
        slope = _relative_slope(batch)
        return batch * (1 - (_SMOOTHING * slope * _in_steep_window(slope.detach())).clamp(max=1))


def _relative_slope(batch: Tensor) -> Tensor:
    """The length of the grey picture's gradient, from 0 to 1 in each picture."""
    grey = (batch * batch.new_tensor(_LUMA)[:, None, None]).sum(dim=1, keepdim=True)
    down, across = grey.diff(dim=2, append=grey[:, :, -1:]), grey.diff(dim=3, append=grey[..., -1:])
    slope = (down * down + across * across + 1e-12).sqrt()  # The root has no derivative at zero.
    slope = slope - slope.amin(dim=(2, 3), keepdim=True)
    return slope / slope.amax(dim=(2, 3), keepdim=True).clamp(min=1e-6)


def _in_steep_window(slope: Tensor) -> Tensor:
    height, width = slope.shape[2:]
    window_hw = min(_WINDOW_PX, height), min(_WINDOW_PX, width)
    is_steep = functional.avg_pool2d(slope, window_hw, _STRIDE_PX, ceil_mode=True) > _LEAST_MEAN_SLOPE
    window = torch.ones(1, 1, *window_hw, device=slope.device)
    return functional.conv_transpose2d(is_steep.float(), window, stride=_STRIDE_PX)[..., :height, :width] > 0
