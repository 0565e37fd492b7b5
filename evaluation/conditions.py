"""The paints that are compared."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..detectors.base import Detector
from ..errors import SettingError
from ..sim.backend import random_stream
from ..sim.textures import Texture
from .metrics import Row

CONTROLS = ("clean", "grey", "noise")
ATTACK_CONDITION, FRESH_CONDITION = "attack", "fresh_attack"
_NOISE_PX = 256
_CLOTH_NOISE_PX = 16  # On a 0.45 m repeat, squares of 3 cm. Finer ones blur to grey across a street.
_PATCH_NOISE_PX = 64


@dataclass(frozen=True)
class Condition:
    """One paint on the actor. Without a texture, the actor is left as the picture has it."""

    name: str
    texture: Texture | None = None

    @property
    def is_control(self) -> bool:
        return self.name in CONTROLS

    @property
    def target(self) -> str | None:
        return self.texture.origin.target if self.texture else None

    def describe(self, detector: Detector) -> Row:
        """The columns that say what a row of results is about."""
        role = None
        if self.texture and (origin := self.texture.origin).surrogate_sha256:
            surrogates = origin.surrogate_sha256, *origin.more_surrogates_sha256
            role = "surrogate" if detector.weights_sha256 in surrogates else "unseen"
        return {"detector": detector.name, "condition": self.name, "detector_role": role}


def is_given(condition: str) -> bool:
    """Whether it is a texture that the user brought."""
    return condition not in (*CONTROLS, ATTACK_CONDITION, FRESH_CONDITION)


def with_controls(textures: Mapping[str, Texture], seed: int = 0, on_cloth: bool = False) -> list[Condition]:
    """The clean actor, random noise, and then the textures.

    The noise is as fine as the first texture, but never so fine that it blurs to plain grey.
    """
    size_px = min(_NOISE_PX, next((max(texture.rgb.shape[:2]) for texture in textures.values()), _NOISE_PX))
    return [Condition("clean"), _noise(_CLOTH_NOISE_PX if on_cloth else size_px, seed), *_named(textures)]


def with_patch_controls(textures: Mapping[str, Texture], seed: int = 0) -> list[Condition]:
    """The clean photo, a grey patch, a patch of noise, and then the textures."""
    grey = Condition("grey", Texture(np.full((8, 8, 3), 128, np.uint8)))
    return [Condition("clean"), grey, _noise(_PATCH_NOISE_PX, seed), *_named(textures)]


def _noise(size_px: int, seed: int) -> Condition:
    return Condition("noise", Texture.noise(size_px, random_stream(seed, "noise control")))


def _named(textures: Mapping[str, Texture]) -> list[Condition]:
    if clashes := set(textures) & set(CONTROLS):
        raise SettingError(f"texture: '{clashes.pop()}' is the name of a control; rename the file")
    return [Condition(*item) for item in textures.items()]
