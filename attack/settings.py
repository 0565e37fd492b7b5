"""Settings of the texture optimiser."""

from dataclasses import dataclass, field, fields, replace

from ..checks import check_number, choose
from ..sim.settings import MOST_VIEWS, TILE_RANGE_M
from .recipes import AUGMENTATIONS, ON_PEOPLE, RECIPES, TARGETED_OBJECTIVES, VANISHING_OBJECTIVES, Recipe

_RANGES = {
    "images": (1, 100_000_000),
    "views": (1, MOST_VIEWS),
    "views_gib": (0.001, 1024),
    "surrogates": (1, 21),
    "texture_px": (8, 4096),
    "batch_size": (1, 1024),
    "learning_rate": (1e-6, 1),
    "tile_m": TILE_RANGE_M,
    "scales": (1, 12),
    "smoothness": (0, 1000),
    "feature_mixing": (0, 1),
    "paste_weight": (0, 10),
}


@dataclass
class AttackSettings:
    target: str = "person"  # The class that the actor should be mistaken for, if the objective has one.
    recipe: str = "strong"
    images: int | None = 8000  # How many painted pictures are scored in all. None suits it to the detector.
    views: int = 800  # How many different frames they are drawn from.
    texture_px: int | None = None  # This, and the others that are None, take the recipe's value.
    precision: str = "auto"  # Of the detector while optimising; auto is bf16 where the hardware has it.
    objective: str | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    tile_m: float | None = None
    scales: int | None = None
    smoothness: float | None = None
    augmentations: list[str] | None = None
    feature_mixing: float | None = None
    surrogates: int = 1  # How many of a scenario's detectors are attacked together.
    views_gib: float = 1.0  # Memory for baked views. If they need more, they take turns.
    # A checkpoint's name follows from the repr, and from this only where there are photos to paste on.
    paste_weight: float | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.recipe = choose("attack.recipe", self.recipe, RECIPES)
        self.precision = choose("attack.precision", self.precision, ["auto", "fp32", "bf16"])
        for name, (lowest, highest) in _RANGES.items():
            if getattr(self, name) is not None:
                check_number(f"attack.{name}", getattr(self, name), lowest, highest)
        if self.objective is not None:
            objectives = *TARGETED_OBJECTIVES, *VANISHING_OBJECTIVES
            self.objective = choose("attack.objective", self.objective, objectives)
        if self.augmentations is not None:
            self.augmentations = [
                choose("attack.augmentations", name, AUGMENTATIONS) for name in self.augmentations
            ]

    def on_people(self) -> "AttackSettings":
        return replace(self, recipe=ON_PEOPLE.get(self.recipe, self.recipe))

    def resolved_recipe(self) -> Recipe:
        chosen = {each.name: getattr(self, each.name, None) for each in fields(Recipe)}
        if self.augmentations is not None:
            chosen["augmentations"] = tuple(sorted(set(self.augmentations)))
        return replace(
            RECIPES[self.recipe], **{name: value for name, value in chosen.items() if value is not None}
        )
