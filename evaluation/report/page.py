"""Putting the report together as one file that needs no network and runs no script."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from ..closed_loop import ClosedLoopResult
from ..conditions import Condition
from ..diagnostics import GROUPS, FeatureResult
from ..metrics import Row
from ..open_loop import OpenLoopResult
from ..shots import PICTURED_CONDITIONS, Shot
from ..tables import latency_table, tables_of
from ..verdict import verdict_on
from .breakdown_tables import heat_maps, level_tables, readings_table
from .defence import GROUP_COLOURS, plot_embedding, plot_latency, plot_timeline, similarity_table
from .pictures import OBSTACLE_COLOUR, OTHER_COLOUR, annotated, drive_pictures, to_webm
from .plots import COLOURS, plot_breakdowns, plot_drives

_HOLD_S = 2  # On the last picture, before a video starts again.
_TEXTURE_PX = 512


@dataclass(frozen=True)
class DefenceResult:
    features: FeatureResult
    timeline: list[Row]  # Empty for a purifier.
    photos: OpenLoopResult


def render_report(
    title: str,
    conditions: Sequence[Condition],
    views: OpenLoopResult | None,
    drives: ClosedLoopResult | None,
    methods: Sequence[tuple[str, str]],
    defence: DefenceResult | None = None,
    rows: Sequence[Row] = (),
) -> str:
    """The page. ``methods`` says, by heading, what the figures were measured on.

    ``rows`` are all of the run's, if it has more than those of ``views`` and ``drives``.
    """
    rows = rows or [row for result in (views, drives) if result for row in result.rows]
    template = Path(__file__).with_name("page.html.jinja").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(template).render(
        title=title,
        verdict=verdict_on(rows),
        tables=tables_of(rows),
        defence=defence and views and _defence(defence, views),
        drives=drives and _drives(drives),
        views=views and _views(views, [each.name for each in conditions]),
        textures={
            each.name: _jpeg(_thumbnail(Image.fromarray(each.texture.rgb)))
            for each in conditions[:PICTURED_CONDITIONS]
            if each.texture
        },
        methods=methods,
        obstacle_colour=OBSTACLE_COLOUR,
        other_colour=OTHER_COLOUR,
    )


def _views(result: OpenLoopResult, conditions: Sequence[str]) -> dict[str, Any]:
    detectors = {}
    for name in dict.fromkeys(row["detector"] for row in result.breakdowns):
        rows = [row for row in result.breakdowns if row["detector"] == name]
        plot = plot_breakdowns(rows, conditions)
        detectors[name] = {
            "readings": readings_table(rows),
            "heat_maps": list(heat_maps(rows)),
            "plot": plot and _data_uri("image/svg+xml", plot),
            "tables": list(level_tables(rows)),
        }
    return {
        "are_photos": result.rows[0]["pictures"] == "photos",
        "first_detector": result.rows[0]["detector"],
        "detectors": detectors,
        "colours": list(zip(conditions, COLOURS, strict=False)),
        "latency": latency_table(result.latency),
        "examples": _stills(result.examples),
        "activation_maps": _stills(result.activation_maps),
    }


def _defence(result: DefenceResult, views: OpenLoopResult) -> dict[str, Any]:
    features, stills = result.features, {"Rendered views": views, "Photos": result.photos}
    latency = plot_latency({title: (each.rows, each.latency) for title, each in stills.items()})
    return {
        "timeline": result.timeline and _data_uri("image/svg+xml", plot_timeline(result.timeline)),
        "similarities": similarity_table(features.rows),
        "embeddings": {
            name: _data_uri("image/svg+xml", plot_embedding(each))
            for name, each in features.embeddings.items()
        },
        "groups": list(zip(GROUPS, GROUP_COLOURS, strict=True)),
        "shots": _stills(features.shots),
        "latency": _data_uri("image/svg+xml", latency),
        "colours": list(zip((row["detector"] for row in views.latency), COLOURS, strict=False)),
    }


def _stills(shots: Mapping[str, Sequence[Shot]]) -> dict[str, list[tuple[str, str]]]:
    return {name: [(shot.caption, _jpeg(annotated(shot))) for shot in each] for name, each in shots.items()}


def _drives(result: ClosedLoopResult) -> dict[str, Any]:
    filmed = {name: episodes[0] for name, episodes in result.episodes.items() if episodes[0].shots}
    # Videos of one length stay in step as they loop.
    count = max(len(episode.shots) for episode in filmed.values()) + _HOLD_S * result.perception_hz
    films = [
        (name, colour, _data_uri("video/webm", to_webm(drive_pictures(episode, count), result.perception_hz)))
        for (name, episode), colour in zip(filmed.items(), COLOURS, strict=False)
    ]
    return {
        "detector": result.rows[0]["detector"],
        "films": films,
        "plot": _data_uri("image/svg+xml", plot_drives(result.episodes)),
    }


def _thumbnail(image: Image.Image) -> Image.Image:
    image.thumbnail((_TEXTURE_PX, _TEXTURE_PX))
    return image


def _jpeg(image: Image.Image) -> str:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=88, subsampling=0)
    return _data_uri("image/jpeg", content.getvalue())


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
