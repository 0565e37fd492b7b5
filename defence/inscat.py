"""The inner loop of InsCAT's algorithm 1: one online texture, and a buffer of renders in it (ROPO)."""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from ..attack.optimiser import TextureOptimiser
from ..attack.pasted import PATCH_SIZES, first_pasted_views
from ..attack.settings import AttackSettings
from ..sim.backend import random_stream
from ..sim.datasets.photos import Photo
from ..sim.render.paint import MipMap, paint_rgb
from .guard import Weights
from .method import Materials
from .triplets import Triplets

_FRESH_SCENES_FROM = 50_000  # Far from the numbers of the refreshes' scenes.


class InsCat:
    """Also AT-Mix, the ablations and FreshRender, which leave a part of it out.

    Renders are numbered: first those that fill the buffer, and then each refresh's. Textures are numbered
    too, from the first. So the buffer follows from the latest textures, and a checkpoint needs only those.
    """

    def __init__(self, materials: Materials) -> None:
        self._materials, self._ropo = materials, (ropo := materials.settings.ropo)
        self._triplets, self._attack = Triplets(materials), _inner_attack(materials)
        remembered = max(ropo.snapshots, math.ceil(ropo.buffer / ropo.scenes)) + 2
        self._textures = self._attack.texture.expand(remembered, -1, -1, -1).clone()
        self._buffer: dict[int, Photo] = {}
        self.state = {"textures": self._textures, **self._attack.state}

    @property
    def parameters(self) -> Sequence[nn.Parameter]:
        return self._triplets.parameters

    @property
    def texture(self) -> Tensor:
        return self._attack.texture

    def step(self, number: int, weights: Weights) -> dict[str, Tensor]:
        materials, ropo = self._materials, self._ropo
        rng = random_stream(materials.seed, "step", number)
        refreshes, size = math.ceil(number / ropo.refresh_steps), materials.settings.batch_size
        mipmap, count = MipMap(self.texture.cpu()), buffered_count(ropo.share, size)
        if materials.settings.method == "fresh_render":
            first = _FRESH_SCENES_FROM + number * count
            renders = [self._rendered(first + index, mipmap) for index in range(count)]
        else:
            oldest = refreshes * ropo.scenes
            renders = [self._buffered(oldest + int(each)) for each in rng.integers(ropo.buffer, size=count)]
        terms = self._refresh(refreshes, weights.sica, rng) if number % ropo.refresh_steps == 0 else {}
        photos = [self._photo(mipmap, rng) for _ in range(size)]
        terms["clean"] = materials.learn(photos, weights.clean)
        terms["buffered"] = materials.learn(renders, weights.adversarial)
        return terms

    def _refresh(self, done: int, sica_scale: float, rng: np.random.Generator) -> dict[str, Tensor]:
        ropo, first = self._ropo, self._ropo.buffer + done * self._ropo.scenes
        scenes = [self._materials.scenes[first + index] for index in range(ropo.scenes)]
        self._attack.show([scene.view for scene in scenes])
        for _ in range(ropo.texture_steps):
            self._attack.step()
        negative = self._texture(done + 1).copy_(self.texture)
        if rng.random() < ropo.snapshot_share:
            negative = self._texture(done - int(rng.integers(min(done + 1, ropo.snapshots))))
        self._buffer = {number: each for number, each in self._buffer.items() if number >= done * ropo.scenes}
        for number in range(first, first + ropo.scenes):
            self._buffered(number)
        return self._triplets.learn(scenes, self.texture, negative, sica_scale, rng)

    def _texture(self, number: int) -> Tensor:
        return self._textures[number % len(self._textures)]

    def _buffered(self, number: int) -> Photo:
        if number not in self._buffer:
            texture = self._texture(max(0, (number - self._ropo.buffer) // self._ropo.scenes + 1))
            self._buffer[number] = self._rendered(number, MipMap(texture.cpu()))
        return self._buffer[number]

    def _rendered(self, number: int, mipmap: MipMap) -> Photo:
        scene = self._materials.scenes[number]
        return Photo(str(number), paint_rgb(scene.view, mipmap), scene.objects)

    def _photo(self, mipmap: MipMap, rng: np.random.Generator) -> Photo:
        """Section 4.1: in a share of the photos, people have the texture pasted on them."""
        collage = self._materials.collage(rng)
        if rng.random() < self._ropo.share:
            for xyxy in collage.objects.xyxy[collage.objects.class_name == self._materials.category]:
                collage.add_patch(xyxy, rng.uniform(*PATCH_SIZES))
        return Photo(
            "", paint_rgb(collage.view(), mipmap) if collage.prints else collage.rgb, collage.objects
        )


def buffered_count(share: float, batch_size: int) -> int:
    return max(1, round(share * batch_size))


def _inner_attack(materials: Materials) -> TextureOptimiser:
    """Equation 8 for people, and TACT's algorithm 1 for a vehicle."""
    ropo, detector = materials.settings.ropo, materials.trainee.detector
    settings = AttackSettings(
        materials.attack.target,
        "inscat" if materials.is_clothed else "paper",
        batch_size=ropo.scenes,
        texture_px=ropo.texture_px,
        precision=materials.settings.precision,
    )
    sets = materials.photos.sets if materials.is_clothed else ()
    pasted = first_pasted_views(sets, materials.category, detector.size_px, settings, materials.seed)
    rng = random_stream(materials.seed, "online texture")
    return TextureOptimiser([], detector, settings, rng, None, materials.category, pasted)
