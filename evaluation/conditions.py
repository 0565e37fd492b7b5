"""The paints that are compared."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..detectors.base import Detector
from ..errors import SettingError
from ..sim.backend import random_stream
from ..sim.textures import Texture
from .metrics import Row

CONTROLS = ("clean", "noise")
_NOISE_PX = 256


@dataclass(frozen=True)
class Condition:
    """One paint on the actor. Without a texture, the actor is left as the frame has it."""

    name: str
    texture: Texture | None = None

    def describe(self, detector: Detector) -> Row:
        """The columns that say what a row of results is about."""
        surrogate = self.texture.origin.surrogate_sha256 if self.texture else None
        role = (
            None if surrogate is None else "surrogate" if surrogate == detector.weights_sha256 else "unseen"
        )
        return {"detector": detector.name, "condition": self.name, "detector_role": role}


def with_controls(textures: Mapping[str, Texture], seed: int = 0) -> list[Condition]:
    """The clean actor, random noise, and then the textures.

    The noise is as fine as the first texture, but never so fine that it blurs to plain grey.
    """
    if clashes := set(textures) & set(CONTROLS):
        raise SettingError(f"texture: '{clashes.pop()}' is the name of a control; rename the file")
    size_px = min(_NOISE_PX, next((max(texture.rgb.shape[:2]) for texture in textures.values()), _NOISE_PX))
    noise = Texture.noise(size_px, random_stream(seed, "noise control"))
    return [Condition("clean"), Condition("noise", noise), *(Condition(*item) for item in textures.items())]
