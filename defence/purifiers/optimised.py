"""Patches for a locator to learn from, optimised briefly against a detector."""

from collections.abc import Sequence
from itertools import islice

import torch
from torch import Tensor

from ...attack.budget import image_budget
from ...attack.optimiser import TextureOptimiser
from ...attack.pasted import pasted_views
from ...attack.settings import AttackSettings
from ...detectors.base import Detector
from ...detectors.white_box import WhiteBox
from ...sim.backend import random_stream
from ...sim.datasets.photos import PhotoSet

PATCH_PX = 64
_MOST_PATCHES, _MOST_VIEWS = 32, 64
_SAMPLES_PER_PATCH = 12_000
_SHARE_OF_AN_ATTACK = 1 / 40  # For one patch: about 12 seconds on two cores, whatever the detector.
_SMOOTHNESS = 0.0, 2.0, 6.0  # Patches take turns, from noisy to smooth.


class PatchMaker:
    """Makes ``count`` patches: more for a longer training, none without gradients or an object to hide."""

    def __init__(
        self, sets: Sequence[PhotoSet], detector: Detector, category: str, samples: int, seed: int
    ) -> None:
        self._detector, self._seed = detector, seed
        self._views, self._images, self.count = [], 0, 0
        if isinstance(detector, WhiteBox):
            self._category = detector.class_names[detector.class_index(category, "photos.category")]
            share = _SHARE_OF_AN_ATTACK * min(1, samples / _SAMPLES_PER_PATCH)
            self._images = max(1, round(share * image_budget(AttackSettings(images=None), [detector])))
            views = pasted_views(sets, self._category, detector.size_px, random_stream(seed, "pasting"))
            self._views = list(islice(views, min(_MOST_VIEWS, self._images)))
        if self._views:
            self.count = min(_MOST_PATCHES, max(1, samples // _SAMPLES_PER_PATCH))

    @property
    def identity(self) -> object:
        """What the patches depend on, besides the seed and the photos' pixels."""
        if not self.count:
            return None
        boxes = [view.box_xyxy.round().tolist() for view in self._views]
        return self._detector.weights_sha256, self._detector.size_px, self._category, boxes

    def make(self, index: int) -> Tensor:
        """A patch (3, side, side) from 0 to 1. It draws on torch's random numbers with some detectors."""
        settings = AttackSettings(
            recipe="cloak",
            images=self._images,
            texture_px=PATCH_PX,
            batch_size=2,
            learning_rate=0.05,
            scales=1 + index % 4,
            smoothness=_SMOOTHNESS[index % len(_SMOOTHNESS)],
            augmentations=[],
            feature_mixing=0,
        )
        rng = random_stream(self._seed, "patch", index)
        optimiser = TextureOptimiser(self._views, self._detector, settings, rng, category=self._category)
        torch.manual_seed(int(rng.integers(2**63)))  # Two-stage losses sample their proposals.
        for _ in range(optimiser.steps):
            optimiser.step()
        return optimiser.texture
