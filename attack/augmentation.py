"""Random changes to views, so that a texture does not fit one light."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..sim.render.bake import View


def jitter_light(views: Sequence[View], strength: float, rng: np.random.Generator) -> list[View]:
    """Vary the light on the paint: its brightness by about ``strength``, its colour by a third of that."""
    factors = np.exp(strength * (rng.normal(size=(len(views), 1)) + rng.normal(size=(len(views), 3)) / 3))
    return [
        replace(view, gain=view.gain * view.gain.new_tensor(rgb[:, None]))
        for view, rgb in zip(views, factors, strict=True)
    ]
