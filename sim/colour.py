"""The sRGB transfer curve. Files and detectors use sRGB; light adds and multiplies in linear values."""

import numpy as np
import torch
from torch import Tensor

_ENCODING_STEPS = 16383


def linear_from_srgb(srgb: Tensor) -> Tensor:
    curved = ((srgb.clamp(min=0.04045) + 0.055) / 1.055).log().mul(2.4).exp()  # Faster than pow.
    return torch.where(srgb <= 0.04045, srgb / 12.92, curved)


def srgb_from_linear(linear: Tensor) -> Tensor:
    """Encode linear light, clipping it to [0, 1] as a sensor does."""
    linear = linear.clamp(0, 1)
    curved = linear.clamp(min=0.0031308).log().div(2.4).exp() * 1.055 - 0.055
    return torch.where(linear <= 0.0031308, linear * 12.92, curved)


LINEAR_FROM_BYTE: np.ndarray = linear_from_srgb(torch.arange(256) / 255).numpy()
"""Look-up table from an 8-bit sRGB value to linear light."""

BYTE_FROM_LINEAR: np.ndarray = (
    (srgb_from_linear(torch.linspace(0, 1, _ENCODING_STEPS + 1)) * 255).round().byte().numpy()
)
"""Look-up table from linear light, in even steps over [0, 1], to an 8-bit sRGB value."""
