"""Running scenarios: checks first, then the stages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ..progress_bars import Progress, silent
from .preflight import preflight
from .run_folder import new_folder
from .schema import Scenario

if TYPE_CHECKING:
    from .stages import Run


def run_scenario(scenario: Scenario, stage: str | None = None, progress: Progress = silent) -> Run:
    """Run every stage that the scenario has, or the one that is named, and write the run folder."""
    scenario = preflight(scenario, stage)
    from .stages import run_stages  # Only now, since it imports torch.

    return run_stages(scenario, stage, progress)


def run_sweep(
    scenarios: Sequence[Scenario], stage: str | None = None, progress: Progress = silent
) -> Iterator[Run]:
    """Check every scenario, then run them in turn. Those without ``out`` share one new folder."""
    checked = [preflight(scenario, stage) for scenario in scenarios]
    from .inputs import open_inputs

    for scenario in progress(checked, "Checking runs", len(checked)):
        open_inputs(scenario)
    parent = None
    for index, scenario in enumerate(checked):
        if scenario.out is None:
            parent = parent or new_folder(scenario.name)
            scenario = replace(scenario, out=str(parent / str(index)))
        yield run_scenario(scenario, stage, progress)
