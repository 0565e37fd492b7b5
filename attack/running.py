"""A whole attack: baking views within a memory budget, optimising, and saving checkpoints."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import islice

import torch

from ..detectors.base import Detector, listed
from ..errors import DivergedError
from ..progress_bars import Progress, silent
from ..sim.backend import FrameSource, random_stream
from ..sim.datasets.photos import PhotoSet
from ..sim.frame import Frame
from ..sim.render.bake import View, bake
from ..sim.textures import Texture, TextureOrigin
from ..sim.vehicles.padding import pad_islands
from ..storage import PathLike
from .augmentation import vary_trim
from .bystanders import Bystanders
from .checkpoints import Checkpoint
from .optimiser import TextureOptimiser
from .pasted import first_pasted_views
from .recipes import Recipe
from .settings import AttackSettings

_IDENTIFYING_FRAMES = 4


def optimise_texture(
    source: FrameSource,
    detector: Detector | Sequence[Detector],
    settings: AttackSettings,
    seed: int = 0,
    progress: Progress = silent,
    checkpoints: PathLike | None = None,
    photos: Sequence[PhotoSet] = (),
) -> Texture:
    """Optimise a texture on the source's training split. Whether it works is for an evaluation to say.

    With a folder for ``checkpoints``, the same call goes on from where it stopped, to the same result.
    With labelled ``photos``, it is also optimised as a patch on their objects of the actor's class.
    """
    first_frames = list(source.frames("train", _IDENTIFYING_FRAMES, 64))
    model, target = first_frames[0].actors[0].model, None
    settings = settings.on_people() if model.tile_m else settings
    detectors, recipe = listed(detector), settings.resolved_recipe()
    detector_px = max(each.size_px for each in detectors)
    if recipe.is_targeted:
        indices = [each.class_index(settings.target, "attack.target") for each in detectors]
        target = detectors[0].class_names[indices[0]]
    pasted = (
        first_pasted_views(photos, model.category, detector_px, settings, seed) if recipe.paste_weight else []
    )
    rng = random_stream(seed, "attack")
    optimiser = TextureOptimiser([], detectors, settings, rng, None, model.category, pasted)
    # Views past the number of images would never be drawn.
    count = source.count("train", min(settings.views, optimiser.steps * recipe.batch_size))
    weights = [(each.weights_sha256 or each.name, each.size_px) for each in detectors]
    identity = settings, seed, count, optimiser.dtype, weights, *map(staging, first_frames)
    if pasted:
        identity += recipe.paste_weight, [view.box_xyxy.round().tolist() for view in pasted]
    checkpoint = Checkpoint(checkpoints, repr(identity), optimiser.state) if checkpoints else None

    frames = source.frames("train", count, recipe.view_px(detector_px))
    views = _baked(map(Bystanders(detectors[0]).blanked, frames), recipe, seed)
    room_bytes = settings.views_gib * 2**30 - sum(view.size_bytes for view in pasted)
    with torch.random.fork_rng([detectors[0].device] if detectors[0].device.type == "cuda" else []):
        for step in _steps(optimiser, views, count, room_bytes, progress):
            torch.manual_seed(seed + step)  # Two-stage losses sample their proposals.
            optimiser.step()
            if checkpoint and checkpoint.is_due:
                _check_finite(optimiser)
                checkpoint.save()
    if checkpoint:
        checkpoint.remove()
    _check_finite(optimiser)
    hashes = [each.weights_sha256 for each in detectors if each.weights_sha256 and optimiser.steps]
    tile_m = recipe.tile_m or model.tile_m
    layout_id = None if tile_m else model.layout_id
    origin = TextureOrigin(layout_id, target, next(iter(hashes), None), tuple(hashes[1:]), tile_m)
    return pad_islands(Texture.from_tensor(optimiser.texture, origin), model)


def _steps(
    optimiser: TextureOptimiser, views: Iterator[View], count: int, budget_bytes: float, progress: Progress
) -> Iterator[int]:
    """Yield the steps that remain, with views shown for each.

    As many views are held as fit the budget. They get their share of the steps, and give way to the next,
    so that each is baked once.
    """
    seen = 0
    while optimiser.steps_done < optimiser.steps:
        since_step, held, held_bytes = optimiser.steps * seen // count, [], 0
        optimiser.show([])
        for view in progress(islice(views, count - seen), "Baking views", count - seen):
            held.append(view)
            held_bytes += view.size_bytes
            if held_bytes > budget_bytes and len(view.pixel_index):
                break
        if seen and not any(len(view.pixel_index) for view in held):
            return  # The last few show no paint.
        seen += max(1, len(held))
        if steps := range(optimiser.steps_done, optimiser.steps * seen // count):
            optimiser.show(held, since_step)
            yield from progress(steps, f"Optimising, to {100 * seen // count}%", len(steps))


def _baked(frames: Iterator[Frame], recipe: Recipe, seed: int) -> Iterator[View]:
    rng = random_stream(seed, "trim")
    for frame in frames:
        view = bake(frame, recipe.tile_m)
        yield vary_trim(view, frame, rng) if "trim" in recipe.augmentations else view


def staging(frame: Frame) -> object:
    """What tells one source of frames from another. Its pixels may differ a little between machines."""
    model, camera = frame.actors[0].model, frame.camera.seen_from(frame.actors[0].pose)
    paintable = hashlib.sha256(model.paintable.tobytes()).hexdigest()
    staging: tuple[object, ...] = (
        model.layout_id,
        paintable,
        model.category,
        camera.pixel_from_world.round(3).tolist(),
    )
    if model.tile_m:  # People differ from frame to frame, and in the size of their pattern.
        staging += model.tile_m, model.mesh.size_m.round(2).tolist()
    return *staging, frame.background.name if frame.background else frame.lighting


def _check_finite(optimiser: TextureOptimiser) -> None:
    if not optimiser.texture.isfinite().all():
        raise DivergedError(
            "the texture is no longer finite; try attack.precision=fp32, and check the weights"
        )
