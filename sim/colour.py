"""The sRGB transfer curve. Files and detectors use sRGB; light adds and multiplies in linear values."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import hardtanh

_ENCODING_STEPS = 16383
_KNEE_SRGB = 0.0404482  # Where the straight and the curved piece meet.
_KNEE_LINEAR = _KNEE_SRGB / 12.92


# Each curve is the sum of its two pieces, each held level outside its range. With hardtanh as the clamp,
# and exp and log as the power, a gradient costs a fraction of what `where` and `pow` would.
def linear_from_srgb(srgb: Tensor) -> Tensor:
    curved = hardtanh(srgb, _KNEE_SRGB, 2).add(0.055).div_(1.055).log().mul(2.4).exp()
    return curved.add(hardtanh(srgb, -1, _KNEE_SRGB).sub(_KNEE_SRGB), alpha=1 / 12.92)


def srgb_from_linear(linear: Tensor) -> Tensor:
    """Encode linear light, clipping it to [0, 1] as a sensor does."""
    curved = hardtanh(linear, _KNEE_LINEAR, 1).log().div(2.4).exp()
    return curved.mul(1.055).add_(hardtanh(linear, 0, _KNEE_LINEAR), alpha=12.92).sub_(0.055 + _KNEE_SRGB)


LINEAR_FROM_BYTE: np.ndarray = linear_from_srgb(torch.arange(256) / 255).numpy()
"""Look-up table from an 8-bit sRGB value to linear light."""

BYTE_FROM_LINEAR: np.ndarray = (
    (srgb_from_linear(torch.linspace(0, 1, _ENCODING_STEPS + 1)) * 255).round().byte().numpy()
)
"""Look-up table from linear light, in even steps over [0, 1], to an 8-bit sRGB value."""
