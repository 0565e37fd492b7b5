"""Training the locator of SAC, PatchZero or NAPGuard on synthetic patches."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...allocator import keep_freed_memory
from ...attack.checkpoints import Checkpoint
from ...checks import check_number, choose
from ...detectors.base import Detector
from ...detectors.devices import pick_dtype
from ...errors import DivergedError
from ...progress_bars import Progress, silent
from ...sim.backend import random_stream
from ...sim.datasets.photos import PhotoSet
from ...storage import PathLike
from .base import to_pictures
from .examples import Examples, draw_examples, held_photos
from .locator import Locator
from .locator_file import FORMAT, LOCATORS, locator_bytes
from .optimised import PATCH_PX, PatchMaker

DEFAULT_SAMPLES = {"sac": 48_000, "patchzero": 48_000, "napguard": 36_000}
"""About three minutes on two cores."""
_BATCH_SIZE = 16
_LEARNING_RATE, _WEIGHT_DECAY, _WARMING_SHARE = 4e-3, 0.05, 0.03
_SELF_ATTACK_FROM, _SELF_ATTACK_EVERY = 0.6, 3  # A share of the steps, and a number of them.
_MOST_SELF_ATTACK = 16 / 255


def train_locator(
    name: str,
    sets: Sequence[PhotoSet],
    detector: Detector,
    samples: int | None = None,
    seed: int = 0,
    category: str = "person",
    progress: Progress = silent,
    checkpoints: PathLike | None = None,
) -> bytes:
    """The content of a ``locator.safetensors``, trained on so many crops of the photos.

    Some of the patches on them hide ``category`` from the detector, if it has gradients and the photos have
    such objects. With a folder for ``checkpoints``, the same call goes on from where it stopped, to the
    same result.
    """
    name = choose("defence.method", name, LOCATORS)
    samples = DEFAULT_SAMPLES[name] if samples is None else samples
    check_number("defence.locator_samples", samples, 1, 10**10)
    keep_freed_memory()
    photos, maker = held_photos(sets), PatchMaker(sets, detector, category, samples, seed)
    with torch.random.fork_rng([detector.device] if detector.device.type == "cuda" else []):
        trainer = _Trainer(LOCATORS[name], math.ceil(samples / _BATCH_SIZE), seed, detector.device)
        patches, patches_done = torch.zeros(maker.count, 3, PATCH_PX, PATCH_PX), torch.tensor(0)
        state = trainer.state | {"patches": patches, "patches_done": patches_done}
        identity = name, FORMAT, samples, seed, trainer.dtype, maker.identity, _sha256(photos)
        checkpoint = Checkpoint(checkpoints, repr(identity), state) if checkpoints else None

        def save_if_due() -> None:
            if checkpoint and checkpoint.is_due:
                checkpoint.save()

        if indices := range(int(patches_done), maker.count):
            for index in progress(indices, "Optimising patches", len(indices)):
                patches[index] = maker.make(index)
                patches_done += 1
                save_if_due()
        optimised, steps = list(to_pictures(patches)), range(int(state["steps_done"]), trainer.steps)
        for _ in progress(steps, "Training the locator", len(steps)):
            trainer.step(photos, optimised)
            save_if_due()
    if checkpoint:
        checkpoint.remove()
    return locator_bytes(name, trainer.network, samples=samples, seed=seed, optimised_patches=maker.count)


class _Trainer:
    """A step depends only on ``state``, the pictures that it is given, and its number."""

    def __init__(self, method: type[Locator], steps: int, seed: int, device: torch.device) -> None:
        self._method, self.steps, self._seed, self._device = method, steps, seed, device
        self.dtype = pick_dtype("auto", device)
        torch.manual_seed(seed)
        self.network = method.new_network().to(device)
        self._optimiser = torch.optim.AdamW(
            self.network.parameters(), weight_decay=_WEIGHT_DECAY, foreach=True
        )
        self.state: dict[str, Tensor] = self.network.state_dict() | {"steps_done": torch.tensor(0)}
        """Tensors that steps change in place."""
        # Adam would make these at its first step, too late for a checkpoint to fill them in.
        for name, parameter in self.network.named_parameters():
            moments = {kind: torch.zeros_like(parameter) for kind in ("exp_avg", "exp_avg_sq")}
            self._optimiser.state[parameter] = own = {"step": torch.zeros(()), **moments}
            self.state |= {f"{kind}.{name}": tensor for kind, tensor in own.items()}

    def step(self, photos: Sequence[np.ndarray], optimised: Sequence[np.ndarray]) -> None:
        step = int(self.state["steps_done"])
        rng, done = random_stream(self._seed, "examples", step), (step + 0.5) / self.steps
        examples = draw_examples(photos, optimised, _BATCH_SIZE, rng, self._device)
        if self._method.attacks_itself and done > _SELF_ATTACK_FROM and step % _SELF_ATTACK_EVERY == 0:
            examples = self._evading(examples, rng)
        rate = _LEARNING_RATE * min(done / _WARMING_SHARE, (1 + math.cos(math.pi * done)) / 2)
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.zero_grad()
        if not (loss := self._loss(examples)).isfinite():
            raise DivergedError("the locator's loss is no longer finite; try another seed")
        loss.backward()
        self._optimiser.step()
        self.state["steps_done"] += 1

    def _loss(self, examples: Examples) -> Tensor:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            return self._method.loss(self.network, examples)

    def _evading(self, examples: Examples, rng: np.random.Generator) -> Examples:
        """With each patch moved by one signed step towards being missed."""
        batch = examples.batch.detach().requires_grad_()
        self.network.eval()
        (gradient,) = torch.autograd.grad(self._loss(replace(examples, batch=batch)), batch)
        self.network.train()
        sizes = batch.new_tensor(rng.uniform(0, _MOST_SELF_ATTACK, (len(batch), 1, 1, 1)))
        return replace(
            examples, batch=(examples.batch + sizes * gradient.sign() * examples.is_patch).clamp(0, 1)
        )


def _sha256(photos: Sequence[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for rgb in photos:
        digest.update(rgb.tobytes())
    return digest.hexdigest()
