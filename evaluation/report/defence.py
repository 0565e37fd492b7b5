"""The diagnostics of a defence, as tables and plots."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from ...detectors.results import Latency
from ..conditions import CONTROLS
from ..metrics import Row
from ..tables import Cell, Table
from .plots import COLOURS, to_svg

GROUP_COLOURS = ("#dc2626", "#15803d", "#2563eb")
_REGIME_COLOURS = {"warm_up": "#e5e7eb", "robust": "#dcfce7", "guarded": "#fde68a"}


def similarity_table(rows: Sequence[Row]) -> Table:
    keys = ("s_pos", "s_neg", "gap")
    lines = [
        [
            Cell(row["detector"]),
            Cell(row["layer"]),
            *(
                Cell(f"{row[key]:.3f}", f"{row[f'{key}_low']:.3f} to {row[f'{key}_high']:.3f}")
                for key in keys
            ),
        ]
        for row in sorted(rows, key=lambda row: row["layer"])
    ]
    return Table(
        "Cosine similarity of RoI features", ["Detector", "Layer", "To clean", "To the texture", "Gap"], lines
    )


def plot_embedding(groups: np.ndarray) -> bytes:
    figure = Figure(figsize=(4.6, 3.4), layout="constrained")
    axes = figure.add_subplot(xticks=[], yticks=[])
    for points, colour in zip(groups, GROUP_COLOURS, strict=True):
        axes.scatter(points[:, 0], points[:, 1], s=18, color=colour, alpha=0.7, linewidths=0)
    return to_svg(figure)


def plot_timeline(timeline: Sequence[Row]) -> bytes:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="Training pictures", ylabel="Validation AP50", ylim=(0, 103))
    samples = [row["samples"] for row in timeline]
    labelled = set()
    for row, end in zip(timeline, samples[1:], strict=False):
        name = row["regime"].replace("_", "-")
        label = None if name in labelled else name
        axes.axvspan(row["samples"], end, color=_REGIME_COLOURS[row["regime"]], linewidth=0, label=label)
        labelled.add(name)
    for key, label, style, colour in (
        ("clean_ap50", "clean photos", ".-", GROUP_COLOURS[1]),
        ("clean_floor", "clean floor", "--", GROUP_COLOURS[1]),
        ("adversarial_ap50", "renders in the online texture", ".-", GROUP_COLOURS[0]),
    ):
        axes.plot(samples, [100 * row[key] for row in timeline], style, color=colour, label=label)
    axes.legend(loc="lower right", ncols=3)
    return to_svg(figure)


def plot_latency(results: Mapping[str, tuple[Sequence[Row], Sequence[Row]]]) -> bytes:
    """Mean AP50 over the textures against time, in a panel for each title's rows and latencies."""
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for index, (title, (rows, latencies)) in enumerate(results.items(), 1):
        axes = figure.add_subplot(1, len(results), index, title=title, xscale="log", ylim=(0, 103))
        axes.set(xlabel="Time for a picture (ms)", ylabel="AP50 under attack")
        times_ms = [1000 * sum(latency[key] for key in Latency._fields) for latency in latencies]
        for latency, time_ms, colour in zip(latencies, times_ms, COLOURS, strict=False):
            own = [
                row
                for row in rows
                if row["detector"] == latency["detector"] and row["condition"] not in CONTROLS
            ]
            axes.plot(
                time_ms,
                100 * fmean(row["category_ap50"] or 0 for row in own),
                "o",
                color=colour,
                markersize=9,
            )
        axes.set_xlim(min(times_ms, default=1) / 10, max(times_ms, default=1) * 10)
    return to_svg(figure)
