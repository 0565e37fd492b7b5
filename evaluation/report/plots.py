"""The plot of speed and distance."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from ..closed_loop import Episode

COLOURS = ("#15803d", "#2563eb", "#dc2626", "#9333ea", "#d97706", "#0891b2", "#db2777", "#57534e")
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
    over_gap.set(xlabel="Gap to the vehicle ahead (m)", ylabel="Speed (km/h)", ylim=(0, None), xlim=(0, None))
    over_gap.invert_xaxis()
    over_time.set(xlabel="Time (s)", ylabel="Gap (m)", ylim=(0, None), xlim=(0, None))
    for axes in (over_gap, over_time):
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()
