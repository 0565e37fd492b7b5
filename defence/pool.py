"""Many online textures, which ascend the training loss by the gradient that training computes anyway."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor

from ..attack.updates import MultiscaleAdam
from ..attack.warping import PaintPixels
from .examples import Photos
from .patterns import random_pattern

ROLES = {"worn": range(0, 6), "patch": range(6, 16), "banner": range(16, 24)}
"""The live textures that attack in each way."""
_LIVE, _TILES_ACROSS = 24, 7
_ARCHIVED = 512
_SCALES, _RATE = 4, 0.02
_MEAN_LIFE_STEPS = 300
_CARICATURES = range(_LIVE, _LIVE + 4)  # The category in garish colours, as attacks tend to draw it.
_CROPS = range(_TILES_ACROSS**2 - 7, _TILES_ACROSS**2)  # Other objects, as naturalistic patches show them.
_CROP_TRIES = 3
_ARCHIVE_SHARE = 0.75  # Of the rest that do not train. The others are synthetic.


class TexturePool:
    """An atlas of live textures, and of others that change with each step.

    One texture shows a detector one attack. These restart at random, and an even sample of their past is
    kept, so that nothing that was learnt can be forgotten unnoticed.
    """

    def __init__(
        self, side_px: int, photos: Photos, category: str, device: torch.device, rng: np.random.Generator
    ) -> None:
        self._side_px, self._photos, self._category = side_px, photos, category
        first = _as_texels(np.stack([random_pattern(rng, side_px) for _ in range(_LIVE)])).to(device)
        self._adam = MultiscaleAdam(first.flatten(0, 1).contiguous(), _SCALES)
        self.live = self._adam.state["texels"].view(_LIVE, 3, side_px, side_px)
        self._archive = torch.zeros(_ARCHIVED, side_px, side_px, 3, dtype=torch.uint8)
        self.state = {"archive": self._archive, **self._adam.state}

    def atlas(self, live: Tensor, step: int, rng: np.random.Generator) -> Tensor:
        """A texture of all tiles, of which the first are ``live``."""
        others = [self._caricature(rng) for _ in _CARICATURES]
        others += [self._still(step, rng) for _ in range(_CARICATURES.stop, _CROPS.start)]
        others += [self._crop(rng) for _ in _CROPS]
        tiles = torch.cat([live, _as_texels(np.stack(others)).to(live.device)])
        return tiles.unflatten(0, (_TILES_ACROSS, -1)).permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)

    def on_tile(
        self, paint: PaintPixels, role: str, live_share: float, rng: np.random.Generator
    ) -> PaintPixels:
        """A print of one of the atlas's tiles. A picture of an object is no banner: it may well be found."""
        last = _CROPS.start if role == "banner" else _CROPS.stop
        tile = rng.choice(ROLES[role]) if rng.random() < live_share else rng.integers(_LIVE, last)
        margin = 0.5 / self._side_px
        uv = paint.uv.clip(margin, 1 - margin) + np.array(divmod(tile, _TILES_ACROSS)[::-1], np.float32)
        # Other programs filter more sharply than a mip map does.
        shrinking = np.float32(math.log2(_TILES_ACROSS) + rng.uniform(0, 0.8))
        return paint._replace(
            uv=uv / np.float32(_TILES_ACROSS), log2_footprint=paint.log2_footprint - shrinking
        )

    def ascend(self, gradient: Tensor, step: int, rng: np.random.Generator) -> None:
        self._adam.step(lambda texels: -(texels * gradient.flatten(0, 1)).sum(), _RATE, rng)
        if (slot := step if step < _ARCHIVED else rng.integers(step + 1)) < _ARCHIVED:
            self._archive[slot] = self.live[step % _LIVE].mul(255).round().permute(1, 2, 0)
        if rng.random() < _LIVE / _MEAN_LIFE_STEPS:  # The first lives on, as the one that validation wears.
            start = self._crop(rng) if rng.random() < 0.3 else self._still(step, rng)
            self.live[rng.integers(1, _LIVE)] = _as_texels(start[None])[0]

    def _still(self, step: int, rng: np.random.Generator) -> np.ndarray:
        if step and rng.random() < _ARCHIVE_SHARE:
            return self._varied(self._archive[rng.integers(min(step, _ARCHIVED))].numpy(), rng)
        return random_pattern(rng, self._side_px)

    def _caricature(self, rng: np.random.Generator) -> np.ndarray:
        photo = self._photos.draw(rng, of_category=True)
        low, high = rng.choice(photo.objects.xyxy[photo.objects.class_name == self._category]).reshape(2, 2)
        reach_px = max(4, max(high - low) * rng.uniform(0.5, 1.1))
        (left, top), (right, bottom) = ((low + high) / 2 + [[-reach_px], [reach_px]]).clip(0).astype(int)
        crop = photo.rgb[top:bottom, left:right]
        crop = cv2.resize(crop, (self._side_px,) * 2, interpolation=cv2.INTER_AREA)
        scaled = (crop - crop.mean(axis=(0, 1))) / (crop.std() + 1)
        grey = scaled.mean(axis=2, keepdims=True)
        colour = (scaled - grey) @ rng.normal(size=(3, 3))
        garish = grey + colour / (colour.std() + 1e-3) * rng.uniform(0.6, 1.2)
        return (127.5 + 127.5 * np.tanh(garish)).astype(np.uint8)

    def _crop(self, rng: np.random.Generator) -> np.ndarray:
        for _ in range(_CROP_TRIES):
            photo = self._photos.draw(rng)
            xyxy = photo.objects.xyxy[photo.objects.class_name != self._category].clip(0).astype(int)
            crops = (photo.rgb[top:bottom, left:right] for left, top, right, bottom in xyxy)
            if large := [each for each in crops if min(each.shape[:2]) >= self._side_px / 2]:
                return self._varied(large[rng.integers(len(large))], rng)
        return random_pattern(rng, self._side_px)

    def _varied(self, rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if rng.random() < 0.4:
            size = (np.array(rgb.shape[:2]) * rng.uniform(0.5, 1)).astype(int)
            top, left = rng.integers(rgb.shape[:2] - size + 1)
            rgb = rgb[top : top + size[0], left : left + size[1]]
        rgb = cv2.resize(rgb, (self._side_px,) * 2, interpolation=cv2.INTER_LINEAR)
        if rng.random() < 0.3:
            rgb = rgb[..., rng.permutation(3)]
        return rgb[:, ::-1] if rng.random() < 0.3 else rgb


def _as_texels(pictures: np.ndarray) -> Tensor:
    return torch.from_numpy(pictures.copy()).permute(0, 3, 1, 2) / 255
