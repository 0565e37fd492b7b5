"""Structure-invariant contrastive alignment: InsCAT's section 3.5."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import roi_align

from ..detectors.letterbox import Letterbox
from .settings import SicaSettings

_ROI_CELLS = 7
_HIDDEN, _EMBEDDING = 256, 128


def pooled(feature_map: Tensor, xyxy: Tensor, letterbox: Letterbox) -> Tensor:
    """The mean features (pictures, channels) in one box of each picture, which is given in its own pixels."""
    boxes = list(letterbox.to_input(xyxy)[:, None])
    scale = feature_map.shape[2] / letterbox.input_hw[0]
    return roi_align(feature_map.float(), boxes, _ROI_CELLS, scale, aligned=True).mean(dim=(2, 3))


class Sica(nn.Module):
    """The projection head and the loss. Neither is part of the hardened detector."""

    def __init__(self, channels: int, settings: SicaSettings) -> None:
        super().__init__()
        self._settings = settings
        self.head = nn.Sequential(
            nn.Linear(channels, _HIDDEN),
            nn.BatchNorm1d(_HIDDEN, track_running_stats=False),
            nn.ReLU(),
            nn.Linear(_HIDDEN, _EMBEDDING),
        )

    def forward(self, adversarial: Tensor, clean: Tensor, negative: Tensor) -> Tensor:
        """The loss of pooled features (instances, channels). Only the first have a gradient."""
        # Normalised apart, the three groups would lose the very differences between them.
        embedded = self.head(torch.cat([adversarial, clean.detach(), negative.detach()]))
        anchor, *targets = embedded.chunk(3)
        return contrastive_loss(*similarities(anchor, [each.detach() for each in targets]), self._settings)


def similarities(anchor: Tensor, others: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """``s_pos`` and ``s_neg`` of each instance, given its clean and its texture-only features."""
    positive, negative = (functional.cosine_similarity(anchor, each, dim=1) for each in others)
    return positive, negative


def contrastive_loss(positive: Tensor, negative: Tensor, settings: SicaSettings) -> Tensor:
    """Equation 9, or equations 10 and 11."""
    if settings.form == "infonce":
        return settings.weight * functional.softplus((negative - positive) / settings.temperature).mean()
    terms = (
        settings.pull * (1 - positive)
        + settings.gap_weight * (settings.gap + negative - positive).relu()
        + settings.push * (negative - settings.margin).relu()
    )
    return settings.weight * terms.mean()
