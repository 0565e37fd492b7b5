"""The ways of running the one optimiser loop. ``docs/attacks.md`` sets each beside its paper."""

from dataclasses import dataclass

AUGMENTATIONS = ("pose", "light", "colour", "camera", "trim")
TARGETED_OBJECTIVES = ("native", "margin")
VANISHING_OBJECTIVES = ("fca", "rauca", "active", "confidence", "odds", "queries")


@dataclass(frozen=True)
class Recipe:
    """The defaults are those of TACT's section 4.1.1."""

    objective: str = "native"
    batch_size: int = 1
    learning_rate: float = 0.01  # With 0, the texture stays as it starts.
    decays: bool = False  # Whether the learning rate falls to zero along a cosine.
    starts_from_noise: bool = True  # Or from grey.
    texture_px: int = 256
    tile_m: float | None = None  # If set, the texture is a pattern that repeats at this distance.
    scales: int = 1  # How many resolutions, each half the last, a step moves the texture at.
    smoothness: float = 0.0  # Weight of the texture's total variation.
    augmentations: tuple[str, ...] = ()
    feature_mixing: float = 0.0  # Share of the surrogate's later convolutions that a step disturbs.
    varies_by_axis: bool = False  # Whether total variation is summed over the two axes, as in InsCAT.
    paste_weight: float = 1.0  # Of the loss on photos, if there are any, and of their batch's size.

    @property
    def is_targeted(self) -> bool:
        return self.objective in TARGETED_OBJECTIVES

    @property
    def needs_gradients(self) -> bool:
        return self.objective != "queries"

    def view_px(self, detector_px: int) -> int:
        """The longest side to bake views at. Zooming in needs more detail than the detector takes."""
        return round(1.5 * detector_px) if "pose" in self.augmentations else detector_px


RECIPES = {
    "paper": Recipe(),
    "strong": Recipe(
        "margin",
        batch_size=8,
        learning_rate=0.02,
        decays=True,
        starts_from_noise=False,
        scales=5,
        smoothness=3.0,
        augmentations=AUGMENTATIONS,
        feature_mixing=0.16,
    ),
    "noise": Recipe("queries", learning_rate=0.0),
    "er": Recipe("queries", batch_size=8, learning_rate=0.1, texture_px=128, tile_m=1.5),
    "fca": Recipe("fca", smoothness=0.1),
    "rauca": Recipe("rauca", smoothness=0.1, augmentations=("light",)),
    "active": Recipe(
        "active", smoothness=0.25, texture_px=64, tile_m=1.5, augmentations=("pose", "light", "colour")
    ),
    "inscat": Recipe("confidence", batch_size=4, smoothness=3.5, varies_by_axis=True),
    "cloak": Recipe(
        "odds",
        batch_size=8,
        learning_rate=0.02,
        decays=True,
        starts_from_noise=False,
        texture_px=128,
        scales=4,
        smoothness=1.0,
        augmentations=("light", "colour", "camera"),
        feature_mixing=0.16,
        paste_weight=0.25,
    ),
}
ON_PEOPLE = {"paper": "inscat", "strong": "cloak"}
"""What these names stand for when the actor is a person, who is to be hidden and not disguised."""
