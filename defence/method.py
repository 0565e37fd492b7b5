"""What the training loop asks of a method, and what it gives one to work with."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ..attack.settings import AttackSettings
from ..detectors.training import Trainee
from ..detectors.white_box import WhiteBox
from ..sim.datasets.photos import Objects, Photo
from .collage import Collage
from .examples import Photos, Scenes, labels_for
from .guard import Weights
from .settings import DefenceSettings

PICTURES_A_PASS = 8
"""Larger batches take several passes, so that memory does not grow with them."""


class Method(Protocol):
    state: dict[str, Tensor]
    """All that a step changes, in place, except the weights."""

    @property
    def parameters(self) -> Sequence[nn.Parameter]:
        """What trains beside the detector."""

    @property
    def texture(self) -> Tensor | None:
        """The online texture, if there is one."""

    def step(self, number: int, weights: Weights) -> dict[str, Tensor]:
        """Back-propagate this step's loss, and return its terms. They depend only on state and number."""


@dataclass(frozen=True)
class Materials:
    settings: DefenceSettings
    attack: AttackSettings  # The threat. Its target applies to a vehicle.
    trainee: Trainee
    original: WhiteBox
    photos: Photos
    scenes: Scenes
    category: str
    is_clothed: bool
    seed: int

    def collage(self, rng: np.random.Generator) -> Collage:
        """Of photos alone."""
        collage = Collage(self.original.size_px, rng)
        for strip in collage.strips():
            collage.add_photo(self.photos.draw(rng), strip, self.category)
        return collage

    def batch(self, pictures: Sequence[np.ndarray]) -> Tensor:
        """RGB arrays of one size, as the detector takes them."""
        stacked = torch.from_numpy(np.stack(pictures)).to(self.original.device)
        return stacked.to(self.trainee.dtype).mul_(1 / 255).permute(0, 3, 1, 2)

    def detection_loss(self, batch: Tensor, objects: Sequence[Objects]) -> Tensor:
        detector = self.trainee.detector
        return detector.loss(batch, labels_for(detector, objects), self.trainee.dtype)

    def learn(self, photos: Sequence[Photo], weight: float) -> Tensor:
        """Back-propagate the weighted detection loss of pictures of any sizes, and return its mean."""
        mean = torch.zeros((), device=self.original.device)
        for places in passes([photo.rgb for photo in photos]):
            batch = self.batch([photos[each].rgb for each in places])
            loss = (
                self.detection_loss(batch, [photos[each].objects for each in places])
                * len(places)
                / len(photos)
            )
            (weight * loss).backward()
            mean += loss.detach()
        return mean


def passes(pictures: Sequence[np.ndarray]) -> Iterator[list[int]]:
    """The places of a few pictures at a time, which are of one size."""
    by_shape = defaultdict(list)
    for place, rgb in enumerate(pictures):
        by_shape[rgb.shape].append(place)
    for places in by_shape.values():
        yield from (
            places[start : start + PICTURES_A_PASS] for start in range(0, len(places), PICTURES_A_PASS)
        )
