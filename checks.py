"""Checks of settings, whose errors name the key and what would be valid."""

import difflib
from collections.abc import Iterable, Sequence

from .errors import SettingError

_MOST_CHOICES_LISTED = 12


def suggestion(word: str, choices: Iterable[str], prefix: str = "") -> str:
    """Point to the choice nearest to ``word``, after ``prefix``, and list them all if they are few."""
    choices = list(dict.fromkeys(choices))
    nearest = [prefix + each for each in difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5)]
    listed = ", ".join(choices[:_MOST_CHOICES_LISTED])
    if len(choices) > _MOST_CHOICES_LISTED:
        return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {listed}, ..."
    return (f"did you mean '{nearest[0]}'? " if nearest else "") + f"(valid: {listed})"


def choose(key: str, value: str, choices: Iterable[str]) -> str:
    """The lower-case choice that ``value`` names in any letter case."""
    choices = list(choices)
    if value.lower() not in choices:
        raise SettingError(f"{key}: unknown value '{value}'; {suggestion(value, choices)}")
    return value.lower()


def check_number(key: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        raise SettingError(f"{key}: {value:.10g} is not between {lowest:.10g} and {highest:.10g}")


def check_span(key: str, span: Sequence[float], lowest: float, highest: float) -> None:
    """Check a ``[low, high]`` pair, from which values are drawn."""
    if len(span) != 2 or span[0] > span[1]:
        raise SettingError(f"{key}: expected [low, high], got {list(span)}")
    for value in span:
        check_number(key, value, lowest, highest)
