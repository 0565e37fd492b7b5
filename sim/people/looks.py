"""What differs between people to the eye: build, skin, hair, and the colours and the cut of their clothes."""

from dataclasses import dataclass

import numpy as np

from ..colour import LINEAR_FROM_BYTE
from ..mesh import Finish
from ..settings import Span
from .hair import HAIR_STYLES
from .parts import Dye
from .template import TRAITS
from .wrinkles import PATTERNS


def _linear(*colours: str) -> np.ndarray:
    return LINEAR_FROM_BYTE[[list(bytes.fromhex(colour)) for colour in colours]]


# fmt: off
_SKINS = _linear("dcb29c", "cc9c80", "b88662", "96643f", "70472e", "4e3224")  # A scale, from light to dark.
_HAIRS = _linear("201a17", "2c1f18", "4a3222", "6e4c2e", "a8875a")  # Likewise, from dark to fair.
_GREY_HAIR = _linear("a09c98")[0]
_IRISES = _linear("2e1c10", "4a3018", "4c5a44", "506478")
_SHIRTS = _linear(
    "d2d2ce", "bdb6a4", "8c8e92", "4a4c52", "222226", "26324e", "3c5c8c", "8ca8c4", "8c2428", "5c2430",
    "385438", "66683e", "b8903c", "b86c48", "c4949c", "2c6468", "5a4470", "6c5440",
)
_TROUSERS = _linear(
    "202024", "2a2a30", "222c44", "30425e", "4a6284", "44464c", "74767a", "9c8c6c", "4c5038", "4c3c30",
)
_SHOES = _linear("1c1c1e", "242226", "3c281c", "6c4a2c", "c8c8c4", "5c5e64", "283450")
_SOLES = _linear("1c1a1a", "bcb8b0")
# fmt: on
_GLOSS = {Dye.SKIN: 0.1, Dye.LIPS: 0.12, Dye.SHOES: 0.15, Dye.IRIS: 0.3}


@dataclass(frozen=True, eq=False)
class Looks:
    sex: int  # Index into the template's sexes.
    height_m: float  # In shoes, without hair.
    traits: dict[str, float]  # How much of each of the template's traits.
    hair_style: int
    finishes: np.ndarray  # (dyes, 6)
    folds: np.ndarray  # (patterns,), how much of each

    @classmethod
    def draw(cls, rng: np.random.Generator, height_m: Span) -> "Looks":
        sex = int(rng.integers(2))
        tallness = rng.beta(*((2.8, 1.7), (1.7, 2.8))[sex])
        own_height_m = height_m[0] + tallness * (height_m[1] - height_m[0])
        african, asian, _ = rng.dirichlet([0.35, 0.35, 0.5])
        girth = rng.triangular(-0.8, 0.0, 1.3)
        traits = {
            "old": rng.beta(1, 2),
            "slim": max(0.0, -girth),
            "heavy": max(0.0, girth),
            "muscular": rng.uniform(-0.2, 0.6),
            "tall": float(np.clip((own_height_m - (1.76, 1.62)[sex]) / 0.3, -0.6, 1)),
            "african": african,
            "asian": asian,
            "round face": rng.uniform(-0.3, 0.5) + 0.3 * girth,
            "long face": rng.uniform(-0.4, 0.5),
            "loose shirt": rng.uniform(0.1, 1),
            "loose trousers": rng.uniform(0.1, 1),
        }
        hair_style = rng.choice(len(HAIR_STYLES), p=[style.shares[sex] for style in HAIR_STYLES.values()])
        folds = rng.normal(size=PATTERNS)
        folds *= rng.uniform(0.7, 1.15) / np.linalg.norm(folds)
        return cls(sex, own_height_m, traits, int(hair_style), _finishes(rng, sex, traits), folds)

    @property
    def mixture(self) -> np.ndarray:
        """The weights of a template's shapes for this sex."""
        return np.array([1, *(self.traits[name] for name in TRAITS)], np.float32)


def _finishes(rng: np.random.Generator, sex: int, traits: dict[str, float]) -> np.ndarray:
    def one_of(colours: np.ndarray) -> np.ndarray:
        return colours[rng.integers(len(colours))] * rng.uniform(0.8, 1.15) * rng.uniform(0.93, 1.07, 3)

    darkness = 0.7 * traits["african"] + 0.15 * traits["asian"] + rng.uniform(0, 0.3)
    skin = _on_scale(_SKINS, darkness)
    fairness = rng.uniform() * (1 - 0.85 * (traits["african"] + traits["asian"]))
    hair = _on_scale(_HAIRS, fairness)
    hair += (_GREY_HAIR - hair) * np.clip(2.5 * traits["old"] - 1.2, 0, 1) ** 2
    albedos = {
        Dye.SHIRT: one_of(_SHIRTS),
        Dye.TROUSERS: one_of(_TROUSERS),
        Dye.SKIN: skin,
        Dye.LIPS: skin * (1 - rng.uniform(0.8, 1.1 + 0.3 * sex) * np.array([0.2, 0.48, 0.4])),
        Dye.HAIR: hair,
        Dye.BROWS: 0.45 * hair + 0.08 * skin,
        Dye.SHOES: one_of(_SHOES),
        Dye.SOLES: one_of(_SOLES),
        Dye.EYE_WHITE: 0.26 + 0.25 * skin,
        Dye.IRIS: _on_scale(_IRISES, fairness),
        Dye.SHADOW: np.full(3, 0.008),
    }
    return np.array([Finish(*albedos[dye])._replace(gloss=_GLOSS.get(dye, 0.0)) for dye in Dye], np.float32)


def _on_scale(colours: np.ndarray, place: float) -> np.ndarray:
    return np.array([np.interp(place, np.linspace(0, 1, len(colours)), channel) for channel in colours.T])
