"""The one loop that optimises a texture."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..allocator import keep_freed_memory
from ..detectors.base import Detector, listed
from ..detectors.white_box import with_gradients
from ..errors import SettingError
from ..sim.backend import random_stream
from ..sim.render.bake import View
from ..sim.render.paint import MipMap, paint
from .augmentation import augment_view, shift_hue
from .budget import image_budget
from .feature_mixing import FeatureMixing
from .objectives import Margin, Objective, RedirectedSupervision
from .settings import AttackSettings
from .updates import MosaicSearch, MultiscaleAdam, Update
from .vanishing import Active, Confidence, Fca, Odds, QueriedConfidence, Rauca

OBJECTIVES: dict[str, Callable[[Any, str, torch.dtype], Objective]] = {
    "native": RedirectedSupervision,
    "margin": Margin,
    "fca": Fca,
    "rauca": Rauca,
    "active": Active,
    "confidence": Confidence,
    "odds": Odds,
    "queries": QueriedConfidence,
}
"""Each is made from a detector, the class that it is about, and the detector's precision."""


class TextureOptimiser:
    """Improves a texture against one or more detectors, one batch of views at a time.

    ``objective`` replaces the one that the settings name. ``category`` is the actor's class, which
    vanishing objectives hide. ``pasted`` are views of photos, of which each step scores a batch too.
    A step depends only on ``state``, the views and the number of the step.
    """

    def __init__(
        self,
        views: Sequence[View],
        detector: Detector | Sequence[Detector],
        settings: AttackSettings,
        rng: np.random.Generator,
        objective: Objective | None = None,
        category: str = "car",
        pasted: Sequence[View] = (),
    ) -> None:
        keep_freed_memory()
        detectors = listed(detector)
        self._recipe = recipe = settings.resolved_recipe()
        self._device, self._size_px = detectors[0].device, max(each.size_px for each in detectors)
        self._seed, dtypes = int(rng.integers(2**63)), [dtype_for(settings, each) for each in detectors]
        self.dtype = dtypes[0] if len(set(dtypes)) == 1 else torch.float32
        self._pasted = self._placed(pasted)
        self._pasted_size = math.ceil(recipe.paste_weight * recipe.batch_size) if self._pasted else 0
        self.steps = math.ceil(image_budget(settings, detectors) / (recipe.batch_size + self._pasted_size))

        subject = settings.target if recipe.is_targeted else category
        self._objectives = [objective] if objective else []
        self._mixers = []
        for each, dtype in zip(detectors, dtypes, strict=True):
            if not objective:
                self._objectives.append(OBJECTIVES[objective_name(settings, each)](each, subject, dtype))
            if recipe.needs_gradients and recipe.feature_mixing:
                self._mixers.append(FeatureMixing(with_gradients(each).network(dtype), recipe.feature_mixing))

        shape = 3, recipe.texture_px, recipe.texture_px
        start = rng.random(shape) if recipe.starts_from_noise else np.full(shape, 0.5)
        texels = torch.tensor(start, dtype=torch.float32, device=self._device)
        searches = not recipe.needs_gradients and self.steps
        self._update: Update = MosaicSearch(texels) if searches else MultiscaleAdam(texels, recipe.scales)
        self.state = self._update.state | {"steps_done": torch.tensor(0)}
        """Tensors that steps change in place. Copy saved ones into them to go on from there."""
        self.show(views)

    @property
    def texture(self) -> Tensor:
        """The texture so far: sRGB from 0 to 1, (3, texture_px, texture_px)."""
        return self.state["texels"].clone()

    @property
    def steps_done(self) -> int:
        return int(self.state["steps_done"])

    def show(self, views: Sequence[View], since_step: int | None = None) -> None:
        """Draw the next batches from these views. After a stop, ``since_step`` is when that began."""
        since_step = self.steps_done if since_step is None else since_step
        order = partial(random_stream, self._seed, index=since_step)
        branches = [_batches(self._placed(views), self._recipe.batch_size, order("order"))]
        if self._pasted_size:
            branches.append(_batches(self._pasted, self._pasted_size, order("order of photos")))
        self._batches = islice(zip(*branches, strict=True), self.steps_done - since_step, None)

    def step(self) -> Tensor:
        """Take one step, and return the loss before it."""
        recipe, batches = self._recipe, next(self._batches)
        rng, rate = random_stream(self._seed, "step", self.steps_done), recipe.learning_rate
        if recipe.decays:
            rate *= (1 + math.cos(math.pi * (self.steps_done / self.steps % 1))) / 2
        if recipe.augmentations:
            augmented = partial(augment_view, names=recipe.augmentations, size_px=self._size_px, rng=rng)
            batches = tuple([augmented(view).to(self._device) for view in views] for views in batches)
        loss = self._update.step(partial(self._loss, batches, int(rng.integers(2**63))), rate, rng)
        self.state["steps_done"] += 1
        return loss

    def _placed(self, views: Sequence[View]) -> list[View]:
        """Those that show paint, where a step first needs them."""
        device = "cpu" if self._recipe.augmentations else self._device
        return [view.to(device) for view in views if len(view.pixel_index)]

    def _loss(self, batches: Sequence[Sequence[View]], seed: int, texels: Tensor) -> Tensor:
        """InsCAT's equation 8: the rendered batch, the pasted one if there is one, and total variation."""
        recipe, rng = self._recipe, np.random.default_rng(seed)
        mipmap = MipMap(shift_hue(texels, rng) if "colour" in recipe.augmentations else texels)
        loss, *on_photos = (self._score(views, mipmap, rng) for views in batches)
        if on_photos:
            loss = loss + recipe.paste_weight * on_photos[0]
        if recipe.smoothness:
            loss = loss + recipe.smoothness * total_variation(texels, recipe.varies_by_axis)
        return loss

    def _score(self, views: Sequence[View], mipmap: MipMap, rng: np.random.Generator) -> Tensor:
        pictures, boxes_xyxy = (
            paint(views, mipmap, self.dtype),
            torch.stack([view.box_xyxy for view in views]),
        )
        with ExitStack() as disturbances:
            for mixer in self._mixers:
                disturbances.enter_context(mixer.applied(rng))
            return torch.stack([objective(pictures, boxes_xyxy) for objective in self._objectives]).mean()


def objective_name(settings: AttackSettings, detector: Detector) -> str:
    """The recipe's, unless the detector hides the scores of the target that a margin must raise."""
    name = settings.resolved_recipe().objective
    if name == "margin" and not settings.objective and not with_gradients(detector).scores_every_class:
        return "native"
    return name


def dtype_for(settings: AttackSettings, detector: Detector) -> torch.dtype:
    """The type in which a detector runs while it is attacked. Refuses a black box that cannot be."""
    if settings.resolved_recipe().needs_gradients:
        return with_gradients(detector).dtype_for(settings.precision)
    return torch.float32


def total_variation(texture: Tensor, by_axis: bool = False) -> Tensor:
    """The mean length of the steps between neighbouring texels, rounded off at zero.

    ``by_axis`` gives the mean step down plus the mean step across.
    """
    if by_axis:
        return texture.diff(dim=1).abs().mean() + texture.diff(dim=2).abs().mean()
    down, across = texture[:, :, 1:].diff(dim=1), texture[:, 1:].diff(dim=2)
    return (down * down + across * across + 1e-4).sqrt().mean()


def _batches(views: Sequence[View], size: int, rng: np.random.Generator) -> Iterator[list[View]]:
    """Endless batches of equally large views, in a new order on each pass."""
    if not views:
        raise SettingError("no training view shows a paintable part of the actor")
    waiting: dict[torch.Size, list[View]] = defaultdict(list)
    while True:
        for index in rng.permutation(len(views)):
            shape = views[index].rgb.shape
            waiting[shape].append(views[index])
            if len(waiting[shape]) == size:
                yield waiting.pop(shape)
