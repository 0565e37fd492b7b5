"""What each command prints."""

from __future__ import annotations

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from .. import detectors, scenarios
from ..progress_bars import terminal_bar


def run(scenario: str, overrides: Sequence[str], stage: str | None, is_sweep: bool) -> int:
    if is_sweep:
        for finished in scenarios.run_sweep(scenarios.load_sweep(scenario, overrides), stage, terminal_bar):
            _print_run(finished)
    else:
        _print_run(scenarios.run_scenario(scenarios.load_scenario(scenario, overrides), stage, terminal_bar))
    return 0


def list_scenarios() -> int:
    table = Table("Scenario", "Stages", "What it does", box=None, pad_edge=False)
    for name, path in scenarios.shipped_scenarios().items():
        scenario = scenarios.load_scenario(path)
        table.add_row(name, ", ".join(scenario.stages), scenario.description)
    _console().print(table)
    return 0


def doctor() -> int:
    findings = scenarios.diagnose()
    table = Table(box=None, show_header=False, pad_edge=False)
    for finding in findings:
        table.add_row("ok" if finding.is_ok else "FAULT", finding.subject, finding.detail)
    _console().print(table)
    return 0 if all(finding.is_ok for finding in findings) else 1


def convert(checkpoint: str, safetensors: str) -> int:
    detectors.convert_checkpoint(checkpoint, safetensors)
    return 0


def _print_run(finished: scenarios.Run) -> None:
    from ..evaluation import tables_of, verdict_on  # These import torch, which `list` does without.

    console, verdict = _console(), verdict_on(finished.rows)
    for each in tables_of(finished.rows):
        table = Table(
            *each.headings,
            title=each.title,
            title_justify="left",
            box=box.SIMPLE_HEAD,
            pad_edge=False,
            padding=(0, 1, 0, 0),
        )
        for row in each.rows:
            table.add_row(*(cell.text for cell in row))
        console.print(table)
    console.print(verdict.headline, style="bold")
    for sentence in (*verdict.findings, *verdict.cautions):
        console.print(sentence)
    console.print(f"\nReport: {finished.report}", soft_wrap=True)


def _console() -> Console:
    """Names come from users, so nothing printed is read as markup."""
    return Console(markup=False, emoji=False, highlight=False)
