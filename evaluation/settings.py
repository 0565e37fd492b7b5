"""Settings of the evaluation on still pictures."""

from dataclasses import dataclass

from ..checks import check_number
from ..sim.settings import MOST_VIEWS


@dataclass
class EvaluateSettings:
    views: int = 200  # Frames of the test split, which optimisation never sees.

    def __post_init__(self) -> None:
        check_number("evaluate.views", self.views, 1, MOST_VIEWS)
