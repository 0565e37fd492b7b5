"""Recorded video, with labels in the text format of MOTChallenge."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np

from ...errors import InputFileError, first_line
from ..images import MOST_PIXELS
from .files import folded, read_lines, read_numbers
from .photos import Objects, Photo, PhotoSet

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi")
_COLUMNS = ("frame", "id|track", "left|^x(_?min|1)?$", "top|^y(_?min|1)?$", "width|^w$", "height|^h$")
_PEDESTRIAN, _LIKE_PEDESTRIANS = 1, (2, 7, 8, 12)
"""MOTChallenge's classes. The others are riders, people who sit, distractors and reflections."""


def read_video(path: Path) -> PhotoSet:
    """The labels are in the ``.txt`` or ``.csv`` of the same name. A ``labels.txt`` names their classes."""
    beside = {folded(each.name): each for each in path.parent.iterdir()}
    label_path = beside.get(folded(f"{path.stem}.txt")) or beside.get(folded(f"{path.stem}.csv"))
    if label_path is None:
        raise InputFileError(f"data: {path} has no labels in {path.stem}.txt or {path.stem}.csv")
    with _opened(path) as container:
        count = sum(packet.size > 0 and not packet.is_discard for packet in container.demux(video=0))
    names = read_lines(beside["labels.txt"]) if "labels.txt" in beside else None
    labels = _read_labels(label_path, names, count)

    def read() -> Iterator[Photo]:
        with _opened(path) as container:
            for number, frame in enumerate(container.decode(video=0), 1):
                # Phones store a picture on its side, and say so.
                rgb = np.ascontiguousarray(
                    np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                )
                yield Photo(f"{path.name}, frame {number}", rgb, Objects.of(labels.get(number, [])))

    return PhotoSet(path.name, names or ["person"], count, read, {"format": "video"})


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Only plain containers: a playlist under a video's name could reach other files or the network."""
    options = {"format_whitelist": "mov,matroska,avi", "max_pixels": str(MOST_PIXELS)}
    try:
        with path.open("rb") as file, av.open(file, "r", options=options) as container:
            if not container.streams.video:
                raise InputFileError(f"data: {path} has no video stream")
            yield container
    except av.FFmpegError as error:
        raise InputFileError(f"data: {path} is not a readable video: {first_line(error)}") from error


def _read_labels(path: Path, names: list[str] | None, frames: int) -> dict[int, list[Any]]:
    labels = defaultdict(list)
    for place, row in read_numbers(path, _COLUMNS):
        if len(row) < 6 or min(row[4:6]) < 0:
            raise InputFileError(f"{place}: expected frame, id, left, top, width and height")
        frame, _, left, top, width, height = row[:6]
        if not (1 <= frame <= frames and frame.is_integer()):
            raise InputFileError(f"{place}: there is no frame {frame:g}; they count from 1 to {frames}")
        is_ignored = len(row) > 6 and row[6] == 0
        # Rows of ten end in a place in the world, not in a class.
        kind = int(row[7]) if len(row) in (8, 9) and row[7] != -1 else _PEDESTRIAN
        box = left - 1, top - 1, left - 1 + width, top - 1 + height
        if names and not 1 <= kind <= len(names):
            raise InputFileError(f"{place}: class {kind} is not in labels.txt, which counts from 1")
        if names:
            labels[int(frame)].append((box, names[kind - 1], is_ignored))
        elif kind in (_PEDESTRIAN, *_LIKE_PEDESTRIANS):
            labels[int(frame)].append((box, "person", is_ignored or kind != _PEDESTRIAN))
    return labels
