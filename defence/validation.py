"""The two scores that steer the Guard. Neither uses anything that the report is scored on."""

from collections.abc import Callable, Iterable

import numpy as np
from torch import Tensor

from ..detectors.base import Detector
from ..sim.datasets.photos import Photo
from ..sim.render.paint import MipMap, paint_rgb
from ..sim.textures import Texture
from .examples import Photos, Scenes
from .guard import Scores

Metric = Callable[[Detector, Iterable[Photo], str], float]
"""How well a detector finds a category in labelled pictures, from 0 to 1."""


class Validation:
    def __init__(self, photos: Photos, scenes: Scenes, category: str, metric: Metric) -> None:
        self._photos, self._scenes, self._category, self._metric = photos, scenes, category, metric

    def scores(self, detector: Detector, texture: Tensor | None) -> Scores:
        """A method with no online texture is scored in noise."""
        noise = Texture.noise(16, np.random.default_rng(0))
        mipmap = MipMap(noise.to_tensor() if texture is None else texture.cpu())
        clean = map(self._photos.read, range(len(self._photos)))
        renders = (
            Photo("", paint_rgb(each.view, mipmap), each.objects) for each in self._scenes.for_validation
        )
        return Scores(*(self._metric(detector, each, self._category) for each in (clean, renders)))
