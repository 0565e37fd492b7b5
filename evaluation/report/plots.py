"""The plots. They hold no text of the user's: the page has the legends."""

import io
import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from ..closed_loop import Episode
from ..metrics import Row
from .breakdown_tables import FACETS

COLOURS = (
    *("#15803d", "#2563eb", "#dc2626", "#9333ea", "#d97706", "#0891b2"),
    *("#db2777", "#57534e", "#84cc16", "#7c2d12", "#67e8f9", "#000000"),
)
"""Of the conditions, in order."""
_MOST_EPISODES = 30


def plot_drives(episodes: Mapping[str, Sequence[Episode]]) -> bytes:
    """An SVG of the first episodes of each condition, with the filmed one in bold and crashes crossed."""
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    over_gap, over_time = figure.subplots(1, 2)
    for drives, colour in zip(episodes.values(), COLOURS, strict=False):
        for index, drive in enumerate(drives[:_MOST_EPISODES]):
            speed_kmh = np.multiply(drive.speed_m_s, 3.6)
            for axes, x, y in ((over_gap, drive.gap_m, speed_kmh), (over_time, drive.time_s, drive.gap_m)):
                axes.plot(x, y, color=colour, linewidth=1 if index else 2.4, alpha=0.35 if index else 0.9)
                if drive.collided:
                    axes.plot(x[-1], y[-1], "x", color=colour, clip_on=False)
    over_gap.set(xlabel="Gap to the actor (m)", ylabel="Speed (km/h)", ylim=(0, None), xlim=(0, None))
    over_gap.invert_xaxis()
    over_time.set(xlabel="Time (s)", ylabel="Gap (m)", ylim=(0, None), xlim=(0, None))
    return to_svg(figure)


def plot_breakdowns(rows: Sequence[Row], conditions: Sequence[str]) -> bytes | None:
    """One detector's recall, with its interval, and its rate of the target, over each facet and sweep."""
    facets = [facet for facet in FACETS if any(row["by"] == facet for row in rows)]
    if not facets:
        return None
    lines = math.ceil(len(facets) / 3)
    figure = Figure(figsize=(10, 2.8 * lines))
    spacing = {"left": 0.06, "right": 0.99, "bottom": 0.18 / lines, "top": 1 - 0.03 / lines, "hspace": 0.3}
    places = figure.add_gridspec(lines, min(3, len(facets)), **spacing)
    for index, facet in enumerate(facets):
        axes = figure.add_subplot(places[index], xlabel=FACETS[facet], ylabel="Objects (%)", ylim=(-3, 103))
        for condition, colour in zip(conditions, COLOURS, strict=False):
            points = [row for row in rows if (row["by"], row["condition"]) == (facet, condition)]
            recall, low, high, target = (
                100 * np.array([row.get(key) for row in points], float)
                for key in ("recall", "recall_low", "recall_high", "target_rate")
            )
            levels = [row[facet] for row in points]
            axes.fill_between(levels, low, high, color=colour, alpha=0.08, linewidth=0)
            axes.plot(levels, recall, ".-", levels, target, ".--", color=colour)
    return to_svg(figure)


def to_svg(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()
