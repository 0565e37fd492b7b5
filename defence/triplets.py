"""SICA's place in training: from matched scenes to the loss on the detector's features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ..checks import choose
from ..detectors.training import Trainee
from ..errors import SettingError
from ..sim.render.paint import MipMap, paint_rgb
from .examples import Scene
from .method import Materials, passes
from .negatives import texture_only
from .settings import PARTS
from .sica import Sica, pooled

_PAPERS_LAYER = "p5"


class Triplets:
    """Learns from scenes in a texture, from the same scenes clean, and from a texture alone."""

    def __init__(self, materials: Materials) -> None:
        self._materials, trainee, sica = materials, materials.trainee, materials.settings.sica
        pulls, pushes, _ = PARTS[materials.settings.method]
        self.sica, self._level = None, 0
        if pulls:
            self._level = _level(trainee, sica.layer)
            with torch.no_grad():
                channels = trainee.detector.feature_maps(trainee.detector.blank_batch())[self._level].shape[1]
            settings = sica if pushes else replace(sica, form="gap", gap_weight=0, push=0)
            self.sica = Sica(channels, settings).to(trainee.detector.device)

    @property
    def parameters(self) -> list[nn.Parameter]:
        return list(self.sica.parameters()) if self.sica else []

    def learn(
        self,
        scenes: Sequence[Scene],
        texture: Tensor,
        negative: Tensor,
        scale: float,
        rng: np.random.Generator,
    ) -> dict[str, Tensor]:
        """Back-propagate the last term of equation 12, in which ``scale`` is alpha."""
        materials = self._materials
        detector, dtype = materials.trainee.detector, materials.trainee.dtype
        mipmap, alone = MipMap(texture.cpu()), negative.mul(255).round().byte().permute(1, 2, 0).cpu().numpy()
        losses, features = [], []
        for places in passes([scene.view.rgb.numpy() for scene in scenes]):
            views, objects = [scenes[each].view for each in places], [scenes[each].objects for each in places]
            batch = materials.batch([paint_rgb(view, mipmap) for view in views])
            with detector.recording_features(dtype) as maps:
                losses.append(materials.detection_loss(batch, objects) * len(places) / len(scenes))
            if self.sica:
                others = [view.rgb.numpy() for view in views]
                others += [texture_only(alone, view.rgb.shape, view.box_xyxy.numpy(), rng) for view in views]
                with torch.no_grad():
                    targets = detector.feature_maps(materials.batch(others), dtype)[self._level].chunk(2)
                xyxy = torch.stack([view.box_xyxy for view in views]).to(detector.device)
                letterbox = detector.letterbox(batch.shape[2:])
                features.append([pooled(each, xyxy, letterbox) for each in (maps[self._level], *targets)])
        terms = {"rendered": torch.stack(losses).sum()}
        if self.sica:
            terms["sica"] = self.sica(*map(torch.cat, zip(*features, strict=True)))
        (terms["rendered"] + scale * terms.get("sica", 0)).backward()
        return terms


def _level(trainee: Trainee, name: str | None) -> int:
    levels = trainee.detector.feature_levels
    name = name or (_PAPERS_LAYER if _PAPERS_LAYER in levels else levels[-1])
    index = levels.index(choose("defence.sica.layer", name, levels))
    if index not in trainee.trainable_levels:
        raise SettingError(
            f"defence.sica.layer: {name} lies in the frozen backbone, where SICA would train only its own "
            "projection head; choose a later layer, or set defence.backbone_rate"
        )
    return index
