"""InsCAT's schedule (section 3.6): the clean floor, the three regimes, and early stopping."""

from collections.abc import Sequence
from typing import NamedTuple

from .settings import GuardSettings


class Scores(NamedTuple):
    """Validation AP50 at the start of an epoch."""

    clean: float  # m_c
    adversarial: float  # m_a, under the online texture of that moment


class Weights(NamedTuple):
    """Those of equation 12."""

    clean: float
    adversarial: float
    sica: float


def clean_floor(history: Sequence[Scores], settings: GuardSettings) -> float:
    return history[0].clean - settings.clean_tolerance


def regime(history: Sequence[Scores], settings: GuardSettings) -> str:
    """The regime of the epoch that the last scores open; it names its weights in the settings."""
    *earlier, latest = history
    if latest.clean < clean_floor(history, settings):
        return "warm_up"
    best = max((scores.adversarial for scores in earlier), default=0.0)
    return "guarded" if latest.adversarial < best - settings.adversarial_tolerance else "robust"


def has_stalled(history: Sequence[Scores], patience: int | None) -> bool:
    """Whether so many epochs have passed since the two scores were highest together.

    The scores from before training are left out, since the online texture is then still harmless.
    """
    sums = [sum(scores) for scores in history[1:]]
    return patience is not None and bool(sums) and len(sums) - 1 - sums.index(max(sums)) >= patience
