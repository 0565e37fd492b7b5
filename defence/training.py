"""The outer loop of InsCAT's algorithm 1, which every method and every family of detectors shares."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import torch

from ..allocator import keep_freed_memory
from ..attack.checkpoints import Checkpoint
from ..attack.settings import AttackSettings
from ..detectors.base import Detector
from ..detectors.training import Trainee
from ..detectors.white_box import WhiteBox, with_gradients
from ..errors import DivergedError
from ..progress_bars import Progress, silent
from ..sim.backend import FrameSource
from ..sim.datasets.photos import PhotoSet
from ..sim.textures import Texture, TextureOrigin
from ..storage import PathLike
from .examples import Photos, Scenes, set_aside
from .guard import Scores, Weights, clean_floor, has_stalled, regime
from .inscat import InsCat, buffered_count
from .log import Log
from .method import Materials, Method
from .perturbing import LInfinity, Pbcat
from .settings import PARTS, DefenceSettings
from .taught import Taught
from .validation import Metric, Validation

_METHODS: dict[str, Callable[[Materials], Method]] = {"inscat_cpu": Taught, "linf": LInfinity, "pbcat": Pbcat}
_WARM_UP_SHARE = 0.05
_LONGEST_GRADIENT = 10.0


@dataclass(frozen=True)
class Hardening:
    detector: WhiteBox
    timeline: list[dict[str, Any]]  # The validation scores at the start of each epoch, and after the last.
    samples: int  # Training pictures.
    texture: Texture | None  # The online one, at the end.
    checkpoint: Checkpoint | None  # Of the finished training. Remove it once the weights are safe.


def harden(
    detector: Detector,
    sets: Sequence[PhotoSet],
    source: FrameSource,
    metric: Metric,
    settings: DefenceSettings | None = None,
    threat: AttackSettings | None = None,
    seed: int = 0,
    progress: Progress = silent,
    folder: PathLike | None = None,
) -> Hardening:
    """Train a copy of the detector on labelled photos and on the source's training split.

    ``metric`` steers the Guard. Of ``threat``, only the target of an attack on a vehicle counts. With a
    ``folder``, it logs to TensorBoard there, and the same call goes on from where it stopped.
    """
    keep_freed_memory()
    original, settings = with_gradients(detector), settings or DefenceSettings()
    with torch.random.fork_rng([original.device] if original.device.type == "cuda" else []):
        torch.manual_seed(seed)
        training = _Training(original, sets, source, metric, settings, threat or AttackSettings(), seed)
        checkpoint = Checkpoint(folder, training.identity, training.state) if folder else None
        training.run(checkpoint, folder, progress)
    texture = training.method.texture
    return Hardening(
        training.trainee.trained(f"{original.name} + {settings.method}"),
        training.timeline(),
        training.steps_done * training.pictures_a_step,
        None if texture is None else Texture.from_tensor(texture, TextureOrigin()),
        checkpoint,
    )


class _Training:
    def __init__(
        self,
        original: WhiteBox,
        sets: Sequence[PhotoSet],
        source: FrameSource,
        metric: Metric,
        settings: DefenceSettings,
        threat: AttackSettings,
        seed: int,
    ) -> None:
        self._settings, self._seed = settings, seed
        scenes = Scenes(source, original, settings.ropo.buffer + settings.ropo.scenes)
        model = scenes.first_frame.actors[0].model
        files, validation_files = set_aside(sets, model.category)
        self.trainee = Trainee(original, original.dtype_for(settings.precision), settings.backbone_rate > 0)
        photos = Photos(files, original, model.category)
        materials = Materials(
            settings, threat, self.trainee, original, photos, scenes, model.category, bool(model.tile_m), seed
        )
        self.method = _METHODS.get(settings.method, InsCat)(materials)
        self._validation = Validation(
            Photos(validation_files, original, model.category), scenes, model.category, metric
        )

        self.pictures_a_step = settings.batch_size
        if isinstance(self.method, InsCat):
            self.pictures_a_step += buffered_count(settings.ropo.share, settings.batch_size)
        self._steps = settings.epochs * math.ceil(len(photos) / settings.batch_size)
        if settings.samples:
            self._steps = math.ceil(settings.samples / self.pictures_a_step)
        self._epochs = min(settings.epochs, self._steps)
        self._scores = torch.full((self._epochs + 1, 2), torch.nan, dtype=torch.float64)
        self._weights = self.trainee.parameters | {
            f"method.{index}": each for index, each in enumerate(self.method.parameters)
        }
        self._optimiser = self._adam()
        self.state = {"steps_done": torch.tensor(0), "scores": self._scores}
        self.state |= {f"method.{key}": tensor for key, tensor in self.method.state.items()}
        for key, weight in self._weights.items():
            moments = {f"{name}.{key}": each for name, each in self._optimiser.state[weight].items()}
            self.state |= {f"weight.{key}": weight.detach(), **moments}
        teacher = original.weights_sha256, original.size_px, self.trainee.dtype
        self.identity = repr((settings, threat.target, seed, teacher, photos.identity, scenes.identity))

    @property
    def steps_done(self) -> int:
        return int(self.state["steps_done"])

    def run(self, checkpoint: Checkpoint | None, folder: PathLike | None, progress: Progress) -> None:
        self.trainee.refresh()
        with closing(Log(folder, self.steps_done)) as log:
            steps = range(self.steps_done, self._steps)
            for step in progress(steps, "Training", len(steps)):
                self._validate(step * self._epochs // self._steps, log)
                if has_stalled(self._history, self._settings.patience):
                    break
                log.scalars("loss", self._step(step), step)
                if checkpoint and checkpoint.is_due:
                    checkpoint.save()
            else:
                self._validate(self._epochs, log)
        if checkpoint:
            checkpoint.save()

    def timeline(self) -> list[dict[str, Any]]:
        history, floor = self._history, clean_floor(self._history, self._settings.guard)
        return [
            {
                "epoch": epoch,
                "samples": math.ceil(epoch * self._steps / self._epochs) * self.pictures_a_step,
                "clean_ap50": scores.clean,
                "adversarial_ap50": scores.adversarial,
                "clean_floor": floor,
                "regime": self._regime(history[: epoch + 1]),
            }
            for epoch, scores in enumerate(history)
        ]

    @property
    def _history(self) -> list[Scores]:
        return [Scores(*row) for row in self._scores.tolist() if not math.isnan(row[0])]

    def _regime(self, history: Sequence[Scores]) -> str:
        return regime(history, self._settings.guard) if PARTS[self._settings.method][2] else "warm_up"

    def _validate(self, epoch: int, log: Log) -> None:
        if self._scores[epoch, 0].isnan():
            scores = self._validation.scores(self.trainee.detector, self.method.texture)
            self._scores[epoch] = torch.tensor(scores, dtype=torch.float64)
            weights = Weights(*getattr(self._settings.guard, self._regime(self._history)))
            log.scalars("validation_ap50", scores._asdict(), self.steps_done)
            log.scalars("guard_weight", weights._asdict(), self.steps_done)

    def _step(self, step: int) -> dict[str, float]:
        torch.manual_seed(self._seed + step)  # Two-stage losses sample their proposals.
        for weight in self.method.parameters:
            weight.grad = None
        weights = Weights(*getattr(self._settings.guard, self._regime(self._history)))
        terms = {name: float(term.detach()) for name, term in self.method.step(step, weights).items()}
        self.trainee.gather_gradients()
        length = float(
            torch.nn.utils.clip_grad_norm_(self._weights.values(), _LONGEST_GRADIENT, foreach=True)
        )
        if broken := [
            name for name, value in (terms | {"gradient": length}).items() if not math.isfinite(value)
        ]:
            raise DivergedError(
                f"training stopped at step {step + 1} of {self._steps}: the {broken[0]} term is not finite. "
                "Any checkpoint is from before that; lower defence.learning_rate, or try fp32"
            )
        share = (step + 1) / (self._steps + 1)
        for group in self._optimiser.param_groups:
            peak = group["peak_lr"] * min(1, share / _WARM_UP_SHARE)
            group["lr"] = peak * (1 + math.cos(math.pi * share)) / 2
        self._optimiser.step()
        self.trainee.refresh()
        self.state["steps_done"] += 1
        return terms

    def _adam(self) -> torch.optim.Optimizer:
        """With its moments made now, so that a checkpoint can be copied into them."""
        rate, backbone = self._settings.learning_rate, self.trainee.backbone_keys
        groups = [
            {
                "params": [each for key, each in self._weights.items() if (key in backbone) == is_in],
                "peak_lr": peak,
            }
            for is_in, peak in ((False, rate), (True, rate * self._settings.backbone_rate))
        ]
        optimiser = torch.optim.Adam(groups, foreach=True)
        for weight in self._weights.values():
            moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
            optimiser.state[weight] = {"step": torch.tensor(0.0), **moments}
        return optimiser
