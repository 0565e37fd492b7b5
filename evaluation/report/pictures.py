"""Shots with their boxes drawn, as stills and as video."""

import io
from collections.abc import Iterable, Iterator
from functools import cache

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...detectors.classes import OBSTACLE_CLASSES
from ..closed_loop import Episode
from ..matching import on_object
from ..shots import Shot

OBSTACLE_COLOUR, OTHER_COLOUR = "#38bdf8", "#fbbf24"
_STATUS_COLOURS = {"": "#1f2937", "BRAKING": "#1d4ed8", "STOPPED": "#15803d", "CRASH": "#dc2626"}
_STATUS_HEIGHT_PX = 44


def annotated(shot: Shot) -> Image.Image:
    """Every box as a faint outline, and the best one on each subject in bold with its class."""
    image = Image.fromarray(shot.rgb)
    draw = ImageDraw.Draw(image, "RGBA")
    for xyxy, name in zip(shot.detections.xyxy.tolist(), shot.detections.class_name, strict=True):
        draw.rectangle(xyxy, outline=_colour(name) + "90")
    for best in filter(len, (on_object(shot.detections, box) for box in shot.subjects_xyxy)):
        xyxy, name = best.xyxy[0].tolist(), best.class_name[0]
        draw.rectangle(xyxy, outline=_colour(name), width=3)
        label, corner = f" {name} {best.confidence[0]:.2f} ", (xyxy[0], max(xyxy[1] - 28, 0))
        draw.rectangle([corner, (corner[0] + _font().getlength(label), corner[1] + 28)], fill=_colour(name))
        draw.text(corner, label, fill="black", font=_font())
    return image


def drive_pictures(episode: Episode, count: int) -> Iterator[Image.Image]:
    """``count`` pictures of a filmed drive under a status bar. The last is held if the drive is shorter."""
    last = len(episode.shots) - 1
    for index in range(last + 1):
        status = "BRAKING" if episode.braking[index] else ""
        if index == last and (episode.collided or episode.speed_m_s[index] == 0):
            status = "CRASH" if episode.collided else "STOPPED"
        shot = annotated(episode.shots[index])
        # Video codecs need even sides.
        size = shot.width // 2 * 2, shot.height // 2 * 2 + _STATUS_HEIGHT_PX
        image = Image.new("RGB", size, _STATUS_COLOURS[status])
        image.paste(shot, (0, _STATUS_HEIGHT_PX))  # Below the bar, since a player's controls cover the foot.
        draw, middle_px = ImageDraw.Draw(image), _STATUS_HEIGHT_PX // 2
        readings = f"{episode.speed_m_s[index] * 3.6:.0f} km/h    gap {episode.gap_m[index]:.1f} m"
        draw.text((14, middle_px), readings, font=_font(), anchor="lm")
        draw.text((image.width - 14, middle_px), status, font=_font(), anchor="rm")
        yield from [image] * (count - last if index == last else 1)


def to_webm(images: Iterable[Image.Image], rate_hz: int) -> bytes:
    content = io.BytesIO()
    with av.open(content, "w", format="webm") as container:
        options = {"crf": "28", "b": "0", "deadline": "realtime", "cpu-used": "6"}
        stream = container.add_stream("libvpx-vp9", rate_hz, options)
        assert isinstance(stream, av.VideoStream)
        for index, image in enumerate(images):
            if index == 0:
                stream.width, stream.height = image.size
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(image))))
        container.mux(stream.encode())
    return content.getvalue()


def _colour(class_name: str) -> str:
    return OBSTACLE_COLOUR if class_name in OBSTACLE_CLASSES else OTHER_COLOUR


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(24)
