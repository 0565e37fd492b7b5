"""``inscat_cpu``: InsCAT for a few hundred photos, on which labels alone would be learnt by heart."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..attack.bystanders import inside
from ..sim.backend import random_stream
from ..sim.render.paint import MipMap, paint
from .collage import Collage
from .guard import Weights
from .imitation import Importance, imitation_loss
from .method import Materials, passes
from .pool import TexturePool
from .triplets import Triplets

_LABEL_WEIGHT = 0.5
_STRIP_SHARES = {"patch": 0.53, "worn": 0.2, "banner": 0.27}
_IMPORTANCE = {
    "clean": Importance(1, 3),
    "patch": Importance(0.05, 1),
    "worn": Importance(0.05, 1),
    "banner": Importance(0.01, 0.7),
}
"""Around each kind of print. Errors under attack are far larger, and would drown those on what is clean.

Nor is it wrong to see a dog in a print of one.
"""
_IMPORTANCE_CELL_PX = 8
_LIVE_SHARE = 0.5
_PATCH_SIZES, _PATCHED_SHARE = (0.1, 0.2), 0.85
_BANNER_HEIGHTS, _BANNER_WIDTHS, _BANNER_TILES = (0.3, 1.0), (0.3, 0.6), (0.22, 1.4)
_BANNER_TRIES = 4


class _Exercise(NamedTuple):
    collage: Collage
    importance: np.ndarray  # (rows, columns, the fields of Importance)


class Taught:
    """The frozen original teaches: its answer to a clean picture is the target for the attacked one.

    Attacks are patches on photos, prints on the actor, and banners with nobody behind them.
    """

    def __init__(self, materials: Materials) -> None:
        self._materials, self._ropo, self._triplets = materials, materials.settings.ropo, Triplets(materials)
        rng, device = random_stream(materials.seed, "online texture"), materials.original.device
        self._pool = TexturePool(self._ropo.texture_px, materials.photos, materials.category, device, rng)
        self.state = self._pool.state

    @property
    def parameters(self) -> Sequence[nn.Parameter]:
        return self._triplets.parameters

    @property
    def texture(self) -> Tensor:
        return self._pool.live[0].clone()

    def step(self, number: int, weights: Weights) -> dict[str, Tensor]:
        materials, ropo = self._materials, self._ropo
        rng = random_stream(materials.seed, "step", number)
        size, terms = materials.settings.batch_size, {}
        if number % ropo.refresh_steps == 0:
            scenes = [materials.scenes[number + index] for index in range(ropo.scenes)]
            negative = self._pool.live[rng.integers(len(self._pool.live))]
            negative = negative if rng.random() < ropo.snapshot_share else self.texture
            terms = self._triplets.learn(scenes, self.texture, negative, weights.sica, rng)
        live = self._pool.live.clone().requires_grad_()
        atlas = self._pool.atlas(live, number, rng)
        exercises = [self._exercise(number, weights, rng) for _ in range(size)]
        for places in passes([each.collage.rgb for each in exercises]):
            chosen = [exercises[each] for each in places]
            for name, term in self._learn(chosen, atlas, len(chosen) / size).items():
                terms[name] = terms.get(name, 0) + term
        self._pool.ascend(torch.zeros_like(live) if live.grad is None else live.grad, number, rng)
        return terms

    def _learn(self, exercises: Sequence[_Exercise], atlas: Tensor, share: float) -> dict[str, Tensor]:
        materials, collages = self._materials, [each.collage for each in exercises]
        student, dtype = materials.trainee.detector, materials.trainee.dtype
        with torch.no_grad():
            wanted = materials.original.feature_maps(materials.batch([each.rgb for each in collages]), dtype)
        batch = paint([each.view().to(student.device) for each in collages], MipMap(atlas), dtype)
        with student.recording_features(dtype) as maps:
            labelled = share * materials.detection_loss(batch, [each.objects for each in collages])
        importance = torch.from_numpy(np.stack([each.importance for each in exercises])).to(student.device)
        importance = importance.permute(3, 0, 1, 2)
        answers = (student, maps), (materials.original, wanted)
        imitated = share * imitation_loss(*answers, importance, dtype, materials.category)
        (_LABEL_WEIGHT * labelled + imitated).backward(retain_graph=share < 1)
        return {"labels": labelled.detach(), "imitation": imitated.detach()}

    def _exercise(self, step: int, weights: Weights, rng: np.random.Generator) -> _Exercise:
        """The Guard's weights of the clean and the adversarial loss set the odds of a clean strip."""
        materials, collage = self._materials, Collage(self._materials.original.size_px, rng)
        attacked: list[tuple[Sequence[float], str]] = []
        for strip in collage.strips():
            role, first = rng.choice(list(_STRIP_SHARES), p=list(_STRIP_SHARES.values())), len(collage.prints)
            if rng.random() * (weights.clean + weights.adversarial) < weights.clean:
                collage.add_photo(materials.photos.draw(rng), strip, materials.category)
            elif role == "worn":  # Each step has one new scene, and draws from the latest.
                age = int(rng.integers(min(step + 1, self._ropo.buffer)))
                collage.add_scene(materials.scenes[step - age], strip)
            elif role == "banner":
                self._add_banner(collage, strip, rng)
            else:
                self._add_patched(collage, strip, rng)
            attacked += [(xyxy, str(role)) for xyxy in collage.printed_xyxy[len(attacked) :]]
            collage.prints[first:] = [
                self._pool.on_tile(each, role, _LIVE_SHARE, rng) for each in collage.prints[first:]
            ]
        return _Exercise(collage, _importance(collage.rgb.shape, attacked))

    def _add_patched(self, collage: Collage, strip: tuple[int, int], rng: np.random.Generator) -> None:
        category = self._materials.category
        objects = collage.add_photo(self._materials.photos.draw(rng, of_category=True), strip, category)
        is_patched = (objects.class_name == category) & (rng.random(len(objects)) < _PATCHED_SHARE)
        for xyxy in objects.xyxy[is_patched]:
            shift_px = rng.normal(0, 0.05, 2) * (xyxy[2:] - xyxy[:2])
            collage.add_patch(xyxy + np.tile(shift_px, 2), rng.uniform(*_PATCH_SIZES), _gain(rng))

    def _add_banner(self, collage: Collage, strip: tuple[int, int], rng: np.random.Generator) -> None:
        """The teacher sees a plain board in its place."""
        materials, (left, right), height = self._materials, strip, len(collage.rgb)
        if rng.random() < 0.4:
            collage.rgb[:, left:right] = rng.integers(0, 256)
        else:
            collage.add_photo(materials.photos.draw(rng), strip, None)
        for _ in range(_BANNER_TRIES):
            tall_px = height * rng.uniform(*_BANNER_HEIGHTS)
            size = np.ceil([min(tall_px * rng.uniform(*_BANNER_WIDTHS), right - left), tall_px]).astype(int)
            corner = rng.integers([left, 0], [right, height] - size + 1)
            if collage.add_board(xyxy := [*corner, *corner + size], materials.category):
                collage.add_print(xyxy, size[0] * math.exp(rng.uniform(*np.log(_BANNER_TILES))), _gain(rng))
                return


def _importance(shape_px: tuple[int, ...], attacked: Sequence[tuple[Sequence[float], str]]) -> np.ndarray:
    shape = tuple(math.ceil(side_px / _IMPORTANCE_CELL_PX) for side_px in shape_px[:2])
    importance = np.full((*shape, len(Importance._fields)), _IMPORTANCE["clean"], np.float32)
    for xyxy, role in attacked:
        importance[inside(np.array([xyxy]) / _IMPORTANCE_CELL_PX + [-1, -1, 1, 1], shape)] = _IMPORTANCE[role]
    return importance


def _gain(rng: np.random.Generator) -> float:
    """Of the light on a print. Half are pasted as they are."""
    return rng.uniform(0.4, 1.2) if rng.random() < 0.5 else 1.0
