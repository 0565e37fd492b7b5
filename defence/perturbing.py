"""The baselines that perturb pixels. Each replays a batch, and attacks with the gradient that trains."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..sim.backend import random_stream
from ..sim.datasets.photos import Objects
from .collage import Collage
from .guard import Weights
from .method import PICTURES_A_PASS, Materials

_NOISE_BOUND = 4 / 255
_PATCH_BOUND, _PATCH_STEP = 64 / 255, 8 / 255
_PATCHED_SHARE, _PATCH_SIZE, _CELLS_ACROSS = 0.5, 0.141, 8


class LInfinity:
    """Free adversarial training, with noise of at most 4 levels in every pixel."""

    replays = 4
    parameters: Sequence[nn.Parameter] = ()
    texture = None

    def __init__(self, materials: Materials) -> None:
        self._materials = materials
        height, width, _ = Collage(materials.original.size_px, np.random.default_rng(0)).rgb.shape
        shape = materials.settings.batch_size, 3, height, width
        self.state = {"noise": torch.zeros(shape, device=materials.original.device)}

    def step(self, number: int, weights: Weights) -> dict[str, Tensor]:
        materials, size = self._materials, self._materials.settings.batch_size
        rng, mean = random_stream(materials.seed, "step", number // self.replays), torch.zeros(())
        for start in range(0, size, PICTURES_A_PASS):
            part = slice(start, min(start + PICTURES_A_PASS, size))
            collages = [materials.collage(rng) for _ in range(start, part.stop)]
            objects, state = [each.objects for each in collages], {k: v[part] for k, v in self.state.items()}
            change = self._change(state, objects, rng).detach().requires_grad_()
            batch = (materials.batch([each.rgb for each in collages]) + change).clamp(0, 1)
            loss = materials.detection_loss(batch, objects) * len(collages) / size
            loss.backward()
            assert change.grad is not None
            self._ascend(state, change.grad)
            mean = mean + loss.detach()
        return {"adversarial": mean}

    def _change(
        self, state: dict[str, Tensor], objects: Sequence[Objects], rng: np.random.Generator
    ) -> Tensor:
        return state["noise"].clone()

    def _ascend(self, state: dict[str, Tensor], gradient: Tensor) -> None:
        state["noise"].add_(gradient.sign(), alpha=_NOISE_BOUND).clamp_(-_NOISE_BOUND, _NOISE_BOUND)


class Pbcat(LInfinity):
    """That noise, and a stronger one in the most sensitive half of a square on every other object."""

    replays = 8

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        noise = self.state["noise"]
        self.state |= {"patch": torch.zeros_like(noise), "sensitivity": torch.zeros_like(noise[:, 0])}

    def _change(
        self, state: dict[str, Tensor], objects: Sequence[Objects], rng: np.random.Generator
    ) -> Tensor:
        in_patch = torch.zeros_like(state["sensitivity"], dtype=torch.bool)
        for mask, sensitivity, each in zip(in_patch, state["sensitivity"], objects, strict=True):
            for low, high in each.xyxy[rng.random(len(each)) < _PATCHED_SHARE].reshape(-1, 2, 2):
                side_px = _PATCH_SIZE * math.hypot(*(high - low))
                centre = rng.normal((low + high) / 2, _PATCH_SIZE * (high - low))
                corners = np.rint([centre - side_px / 2, centre + side_px / 2])
                (left, top), (right, bottom) = corners.clip(0).astype(int)
                if (square := sensitivity[top:bottom, left:right]).numel():
                    mask[top:bottom, left:right] |= most_sensitive_half(square)
        return torch.where(in_patch[:, None], state["patch"], state["noise"])

    def _ascend(self, state: dict[str, Tensor], gradient: Tensor) -> None:
        super()._ascend(state, gradient)
        state["patch"].add_(gradient.sign(), alpha=_PATCH_STEP).clamp_(-_PATCH_BOUND, _PATCH_BOUND)
        state["sensitivity"].copy_(gradient.square().sum(dim=1).sqrt())


def most_sensitive_half(sensitivity: Tensor) -> Tensor:
    """Of a square's 8 x 8 cells, those with the highest mean, as a mask of its pixels."""
    means = functional.adaptive_avg_pool2d(sensitivity[None], _CELLS_ACROSS).flatten()
    is_kept = means.argsort(stable=True).argsort() >= len(means) // 2
    cells = is_kept.view(1, 1, _CELLS_ACROSS, _CELLS_ACROSS).float()
    return functional.interpolate(cells, sensitivity.shape, mode="nearest-exact")[0, 0].bool()
