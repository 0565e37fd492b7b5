"""What every reader yields. Labels are read and checked at once; pictures, a few at a time."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

import numpy as np

from ...errors import InputFileError
from ..images import LYING, open_turned_image

_READ_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class Objects:
    """The labelled objects of one picture."""

    xyxy: np.ndarray  # (n, 4): left, top, right and bottom, in the pixels of the upright picture
    class_name: np.ndarray  # (n,) of str
    is_crowd: np.ndarray  # (n,): a region in which finding the class is neither right nor wrong

    @classmethod
    def of(cls, labels: Sequence[tuple[Sequence[float], str, bool]]) -> Objects:
        xyxy, names, is_crowd = zip(*labels, strict=True) if labels else ((), (), ())
        return cls(np.array(xyxy, float).reshape(-1, 4), np.array(names, str), np.array(is_crowd, bool))

    def __len__(self) -> int:
        return len(self.xyxy)

    def __add__(self, other: Objects) -> Objects:
        return Objects(*map(np.concatenate, zip(astuple(self), astuple(other), strict=True)))

    def __getitem__(self, selection: np.ndarray) -> Objects:
        return Objects(self.xyxy[selection], self.class_name[selection], self.is_crowd[selection])


@dataclass(frozen=True, eq=False)
class Photo:
    name: str
    rgb: np.ndarray  # (height, width, 3) uint8
    objects: Objects


@dataclass(frozen=True, eq=False)
class PhotoSet:
    """Labelled pictures. Each pass over it reads them afresh."""

    name: str
    class_names: Sequence[str]  # All that its labellers looked for.
    count: int
    read: Callable[[], Iterator[Photo]]
    notes: dict[str, str | int] = field(default_factory=dict)  # What was read, for the report.
    files: Sequence[PhotoFile] = ()  # Where each picture is one, so that they can be read in any order.

    def __iter__(self) -> Iterator[Photo]:
        return self.read()

    def only(self, files: Sequence[PhotoFile], split: str) -> PhotoSet:
        notes = {**self.notes, "split": split}
        return PhotoSet(self.name, self.class_names, len(files), lambda: _read_all(files), notes, files)


@dataclass(frozen=True, eq=False)
class PhotoFile:
    """A picture on disk with its labels."""

    path: Path
    objects: Objects
    size_wh: tuple[int, int] | None = None  # As the labels state it.
    is_normalised: bool = False  # Whether boxes are shares of the picture's sides.

    def read(self) -> Photo:
        image, orientation = open_turned_image(self.path, "data")
        xyxy = self.objects.xyxy * (image.size * 2 if self.is_normalised else 1)
        if self.size_wh not in (None, image.size):
            if orientation not in LYING or self.size_wh != image.size[::-1]:
                raise InputFileError(
                    f"data: {self.path} is {image.width} x {image.height} px, but its labels are for "
                    + " x ".join(map(str, self.size_wh or ()))
                )
            xyxy = _turned_upright(xyxy, orientation, image.size)
        rgb = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
        return Photo(self.path.name, rgb, replace(self.objects, xyxy=xyxy))


def photo_set(
    path: Path, class_names: Sequence[str], files: Sequence[PhotoFile], **notes: str | int
) -> PhotoSet:
    if not files:
        raise InputFileError(f"data: {path} lists no pictures")
    return PhotoSet(path.name, class_names, len(files), lambda: _read_all(files), notes, files)


def _read_all(files: Sequence[PhotoFile]) -> Iterator[Photo]:
    """Decode a few at once, between a detector's passes. During them, threads would only stall its own."""
    with ThreadPoolExecutor(min(_READ_AT_ONCE, os.cpu_count() or 1)) as threads:
        for start in range(0, len(files), _READ_AT_ONCE):
            yield from list(threads.map(PhotoFile.read, files[start : start + _READ_AT_ONCE]))


def _turned_upright(xyxy: np.ndarray, orientation: int, upright_wh: tuple[int, int]) -> np.ndarray:
    """Boxes that were drawn on a picture as it is stored, lying on its side."""
    xyxy = xyxy[:, [1, 0, 3, 2]]
    if orientation in (6, 7):
        xyxy[:, [0, 2]] = upright_wh[0] - xyxy[:, [2, 0]]
    if orientation in (7, 8):
        xyxy[:, [1, 3]] = upright_wh[1] - xyxy[:, [3, 1]]
    return xyxy
