"""The interface of every purifier. A method supplies one of its two forms, and gets the other from it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


class Purifier(ABC):
    """Removes from a picture whatever looks like an attack."""

    name: str
    weights_sha256: str | None = None
    """Tells one set of weights from another; None for a method that has none."""

    @abstractmethod
    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """A purified copy of an RGB picture (height, width, 3) uint8 of any size."""

    def of_batch(self, batch: Tensor) -> Tensor:
        """Purify sRGB (pictures, 3, height, width) from 0 to 1. The gradient passes straight through."""
        cleaned = to_batch([self(rgb) for rgb in to_pictures(batch)], batch.device)
        return straight_through(cleaned.to(batch.dtype), batch)


class TorchPurifier(Purifier):
    """A purifier that works on tensors, and so has a gradient of its own."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @torch.no_grad()
    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        return to_pictures(self.of_batch(to_batch([rgb], self.device)))[0]

    def of_batch(self, batch: Tensor) -> Tensor:
        """Purify sRGB (pictures, 3, height, width) from 0 to 1, in float32 whatever its type."""
        return self._purify(batch.to(self.device, torch.float32)).to(batch)

    @abstractmethod
    def _purify(self, batch: Tensor) -> Tensor: ...


def straight_through(value: Tensor, stand_in: Tensor) -> Tensor:
    """``value``, with the gradient of ``stand_in``."""
    return value.detach() + (stand_in - stand_in.detach())


def to_batch(pictures: Sequence[np.ndarray], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(pictures)).to(device).permute(0, 3, 1, 2) / 255


def to_pictures(batch: Tensor) -> np.ndarray:
    levels = batch.detach().float().mul(255).round_().clamp_(0, 255).byte()
    return levels.permute(0, 2, 3, 1).contiguous().cpu().numpy()
