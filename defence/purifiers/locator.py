"""What the purifiers with a trained network share: where it looks, how it learns, and its gradient."""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...detectors.freezing import frozen_copy
from ...detectors.letterbox import Letterbox
from .base import TorchPurifier, straight_through
from .examples import PICTURE_PX, Examples
from .network import COARSEST_STRIDE_PX

_SOFTENING = 4.0  # A sure locator's own sigmoid is flat, and would hide its gradient from an attack.


class Locator(TorchPurifier):
    """Fills in what a network takes for a patch. By default, the network learns to label pixels."""

    fill_rgb = 0.0, 0.0, 0.0
    attacks_itself = True
    """Whether training ends on patches that are changed to evade the network."""

    def __init__(self, network: nn.Module, weights_sha256: str, device: torch.device) -> None:
        super().__init__(device)
        self._network, self.weights_sha256 = frozen_copy(network, torch.float32).to(device), weights_sha256

    @staticmethod
    @abstractmethod
    def new_network() -> nn.Module: ...

    @staticmethod
    def loss(network: nn.Module, examples: Examples) -> Tensor:
        """Cross-entropy with the share of each cell that patches cover."""
        logits, _ = network(examples.batch)
        covered = functional.adaptive_avg_pool2d(examples.is_patch.float(), logits.shape[2:])
        return functional.binary_cross_entropy_with_logits(logits, covered)

    @abstractmethod
    def _mask(self, output: Tensor, shape: tuple[int, int]) -> np.ndarray:
        """The pixels to fill in the network's input, of this shape, from its output for one picture."""

    def _prepared(self, batch: Tensor) -> Tensor:
        return batch

    def _purify(self, batch: Tensor) -> Tensor:
        source_hw = batch.shape[2], batch.shape[3]
        # Stretched by a few pixels, since the edge of any padding would look like a patch's.
        input_hw = Letterbox.by_scale(source_hw, PICTURE_PX / max(source_hw), COARSEST_STRIDE_PX).input_hw
        scaled = Letterbox.stretched(source_hw, input_hw, scaler="antialiased")(batch)
        output, _ = self._network(self._prepared(scaled))
        masks = torch.from_numpy(np.stack([self._mask(each, input_hw) for each in output.detach()]))
        is_filled = resized(masks[:, None].to(batch), source_hw) > 0.5
        fill = batch.new_tensor(self.fill_rgb)[:, None, None]
        filled = torch.where(is_filled, fill, batch)
        if not output.requires_grad:
            return filled
        # An attack learns both what the filled pixels would do if they stayed, and how to make them stay.
        soft_mask = resized(torch.sigmoid(output[:, :1] / _SOFTENING), source_hw)
        return straight_through(filled, batch + soft_mask * (fill - batch.detach()))


def labelled_pixels(logits: Tensor, shape: tuple[int, int]) -> np.ndarray:
    """Bytes that are 1 where logits (1, rows, columns), enlarged to this shape, say patch."""
    return (resized(logits[None], shape)[0, 0] > 0).byte().cpu().numpy()


def resized(maps: Tensor, shape: tuple[int, int]) -> Tensor:
    return functional.interpolate(maps, shape, mode="bilinear")
