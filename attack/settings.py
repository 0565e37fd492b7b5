"""Settings of the texture optimiser."""

from dataclasses import dataclass, fields, replace

from ..checks import check_number, choose
from ..sim.settings import MOST_VIEWS


@dataclass(frozen=True)
class Recipe:
    """A way of running the one optimiser loop."""

    objective: str
    batch_size: int
    learning_rate: float
    decays: bool  # Whether the learning rate falls to zero along a cosine.
    coarse_stages: int  # Stages before the last, each at half the next one's resolution.
    starts_from_noise: bool  # Or from grey.
    light_jitter: float


RECIPES = {
    "paper": Recipe(
        "native", 1, 0.01, decays=False, coarse_stages=0, starts_from_noise=True, light_jitter=0.0
    ),
    "strong": Recipe(
        "margin", 8, 0.05, decays=True, coarse_stages=2, starts_from_noise=False, light_jitter=0.2
    ),
}


@dataclass
class AttackSettings:
    target: str = "person"  # The class that the actor should be mistaken for.
    recipe: str = "strong"
    images: int = 8000  # How many painted pictures the detector sees in all.
    views: int = 800  # How many different frames they are drawn from.
    texture_px: int = 256
    precision: str = "auto"  # Of the detector while optimising; auto is bf16 where the hardware has it.
    # These take the recipe's value unless they are set.
    objective: str | None = None
    batch_size: int | None = None
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        self.recipe = choose("attack.recipe", self.recipe, RECIPES)
        self.precision = choose("attack.precision", self.precision, ["auto", "fp32", "bf16"])
        check_number("attack.images", self.images, 1, 100_000_000)
        check_number("attack.views", self.views, 1, MOST_VIEWS)
        check_number("attack.texture_px", self.texture_px, 8, 4096)
        if self.objective is not None:
            self.objective = choose("attack.objective", self.objective, ["native", "margin"])
        recipe = self.resolved_recipe()
        check_number("attack.batch_size", recipe.batch_size, 1, 1024)
        check_number("attack.learning_rate", recipe.learning_rate, 1e-6, 1)

    def resolved_recipe(self) -> Recipe:
        chosen = {field.name: getattr(self, field.name, None) for field in fields(Recipe)}
        return replace(
            RECIPES[self.recipe], **{name: value for name, value in chosen.items() if value is not None}
        )
