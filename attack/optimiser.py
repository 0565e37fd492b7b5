"""The one loop that optimises a texture."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..allocator import keep_freed_memory
from ..detectors.base import Detector
from ..detectors.white_box import with_gradients
from ..errors import DivergedError, SettingError
from ..progress_bars import Progress, silent
from ..sim.backend import FrameSource, random_stream
from ..sim.render.bake import View, bake
from ..sim.render.paint import paint
from ..sim.textures import Texture, TextureOrigin
from .augmentation import jitter_light
from .objectives import OBJECTIVES, Objective, objective_name
from .settings import AttackSettings

MOST_VIEWS_GIB = 8


def optimise_texture(
    source: FrameSource,
    detector: Detector,
    settings: AttackSettings,
    seed: int = 0,
    progress: Progress = silent,
) -> Texture:
    """Optimise a texture on the source's training split. Whether it works is for an evaluation to say."""
    with_gradients(detector)
    target = detector.class_names[detector.class_index(settings.target, "attack.target")]
    # Views past the number of images would never be drawn.
    count, views = source.count("train", min(settings.views, settings.images)), []
    for frame in progress(source.frames("train", count, detector.size_px), "Baking views", count):
        views.append(bake(frame).to(detector.device))
        if len(views) == min(count, 8):
            _check_memory(views, count)
    optimiser = TextureOptimiser(views, detector, settings, random_stream(seed, "attack"))
    with torch.random.fork_rng([detector.device] if detector.device.type == "cuda" else []):
        torch.manual_seed(seed)  # Two-stage losses sample their proposals.
        for _ in progress(range(optimiser.steps), "Optimising texture", optimiser.steps):
            optimiser.step()
    if not optimiser.texture.isfinite().all():
        raise DivergedError(
            "the texture is no longer finite; try attack.precision=fp32, and check the weights"
        )
    origin = TextureOrigin(frame.actors[0].model.layout_id, target, detector.weights_sha256)
    return Texture.from_tensor(optimiser.texture, origin)


class TextureOptimiser:
    """Projected Adam on a texture, one batch of views at a time.

    ``objective`` replaces the one that the settings name.
    """

    def __init__(
        self,
        views: Sequence[View],
        detector: Detector,
        settings: AttackSettings,
        rng: np.random.Generator,
        objective: Objective | None = None,
    ) -> None:
        keep_freed_memory()
        detector = with_gradients(detector)
        self._recipe, self._final_px, self._rng = settings.resolved_recipe(), settings.texture_px, rng
        self.dtype = detector.dtype_for(settings.precision)
        self.steps = math.ceil(settings.images / self._recipe.batch_size)
        self._objective = objective or OBJECTIVES[objective_name(settings, detector)](
            detector, settings.target, self.dtype
        )
        painted = [view for view in views if len(view.pixel_index)]
        if not painted:
            raise SettingError("no training view shows a paintable part of the actor")
        self._batches, self._steps_done = _batches(painted, self._recipe.batch_size, rng), 0
        shape = 3, self._stage_px(), self._stage_px()
        start = rng.random(shape) if self._recipe.starts_from_noise else np.full(shape, 0.5)
        self._restart(torch.tensor(start, dtype=torch.float32, device=detector.device))

    @property
    def texture(self) -> Tensor:
        """The texture so far: sRGB from 0 to 1, (3, texture_px, texture_px)."""
        return self._resized(self._final_px)

    def step(self) -> Tensor:
        """Take one step, and return the loss before it."""
        recipe, views = self._recipe, next(self._batches)
        if self._stage_px() != self._texels.shape[-1]:
            self._restart(self._resized(self._stage_px()))
        if recipe.decays:
            share = (1 + math.cos(math.pi * min(self._steps_done / self.steps, 1))) / 2
            self._adam.param_groups[0]["lr"] = recipe.learning_rate * share
        if recipe.light_jitter:
            views = jitter_light(views, recipe.light_jitter, self._rng)
        loss = self._objective(
            paint(views, self._texels, self.dtype), torch.stack([view.box_xyxy for view in views])
        )
        self._adam.zero_grad()
        loss.backward()
        self._adam.step()
        self._texels.detach().clamp_(0, 1)
        self._steps_done += 1
        return loss.detach()

    def _stage_px(self) -> int:
        """The coarse stages share the first 40% of the steps."""
        stages = self._recipe.coarse_stages
        halvings = max(0, stages - int(self._steps_done / self.steps / 0.4 * stages))
        return max(1, self._final_px >> halvings)

    def _resized(self, size_px: int) -> Tensor:
        return functional.interpolate(self._texels.detach()[None], size_px, mode="bilinear")[0].clamp(0, 1)

    def _restart(self, texels: Tensor) -> None:
        self._texels = texels.requires_grad_()
        self._adam = torch.optim.Adam([self._texels], self._recipe.learning_rate)


def _check_memory(first_views: Sequence[View], count: int) -> None:
    needed_gib = sum(view.size_bytes for view in first_views) / len(first_views) * count / 2**30
    if needed_gib > MOST_VIEWS_GIB:
        raise SettingError(
            f"attack.views: {count} views of this size need about {needed_gib:.0f} GiB, "
            f"and the limit is {MOST_VIEWS_GIB}; lower it or detector.size"
        )


def _batches(views: Sequence[View], size: int, rng: np.random.Generator) -> Iterator[list[View]]:
    """Endless batches of equally large views, in a new order on each pass."""
    waiting: dict[torch.Size, list[View]] = defaultdict(list)
    while True:
        for index in rng.permutation(len(views)):
            shape = views[index].rgb.shape
            waiting[shape].append(views[index])
            if len(waiting[shape]) == size:
                yield waiting.pop(shape)
