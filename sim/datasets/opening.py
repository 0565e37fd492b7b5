"""Telling a data set's format from its files."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ...errors import InputFileError, NoSuchSplitError
from ...storage import PathLike
from ..das import DasFolder
from .coco import read_coco
from .files import files_under, folded, in_split, with_suffix
from .pascal_text import annotation_files, read_pascal_text
from .photos import Objects, Photo, PhotoFile, PhotoSet
from .video import VIDEO_SUFFIXES, read_video
from .yolo import is_data_yaml, read_data_yaml, read_yolo_folder


def open_photos(path: PathLike, split: str | None = None) -> list[PhotoSet]:
    """The labelled pictures in a file or folder: one set, or one for each video.

    Where there are several splits, the default is ``val``, or else ``test``.
    """
    path, split = Path(path).expanduser().absolute(), split and split.lower()
    if path.is_dir():
        return _open_folder(path, split)
    if not path.is_file():
        raise InputFileError(f"data: no such file or folder: {path}")
    if path.suffix.lower() == ".json":
        return [read_coco(path)]
    if path.suffix.lower() in (".yaml", ".yml"):
        return [read_data_yaml(path, split)]
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return [read_video(path)]
    raise InputFileError(
        f"data: {path} is no COCO JSON, data.yaml or video; for other formats, name the folder"
    )


def open_training_photos(path: PathLike) -> list[PhotoSet]:
    """The ``train`` split, or all that there is if nothing is marked so."""
    try:
        return open_photos(path, "train")
    except NoSuchSplitError:
        return open_photos(path, "all")


def split_photos(path: PathLike, held_out: float) -> tuple[PhotoSet, PhotoSet]:
    """Photos to train on, and others to score on: the data's own splits, or else a share picked by name."""
    train, test = open_training_photos(path)[0], open_photos(path)[0]
    if not train.files:
        raise InputFileError(f"data: {path} cannot be trained on; that takes a picture file for each label")
    if {file.path for file in train.files}.isdisjoint(file.path for file in test.files):
        return train, test
    if train.count < 3:
        raise InputFileError(f"data: {path} has {train.count} photos; to keep some out of training takes 3")
    files, count = shuffled_by_name(train.files), min(max(1, round(held_out * train.count)), train.count - 2)
    return train.only(files[count:], "not held out"), train.only(files[:count], "held out")


def shuffled_by_name(files: Sequence[PhotoFile]) -> list[PhotoFile]:
    """In an order that no seed changes, so that every run holds the same photos out."""
    return sorted(files, key=lambda file: hashlib.sha256(ascii(folded(file.path.stem)).encode()).digest())


def _open_folder(root: Path, split: str | None) -> list[PhotoSet]:
    files = files_under(root)
    if with_suffix(files, ".npz") and any(path.parent.name.lower() == "masks" for path in files):
        return [_read_das(root, split or "test")]
    if yamls := [path for path in files if path.parent == root and is_data_yaml(path)]:
        return [replace(read_data_yaml(_the_only(yamls), split), name=root.name)]
    if annotation_files(files):
        return [read_pascal_text(root, files, split)]
    if jsons := [path for path in with_suffix(files, ".json") if _may_be_coco(path)]:
        instances = [path for path in jsons if "instances" in path.name.lower()] or jsons
        chosen = _the_only(in_split(instances, root, split)[0])
        # A folder named annotations may be given in place of the data set's own.
        photos = read_coco(chosen, root if chosen.parent != root else None)
        return [replace(photos, name=root.name, notes={**photos.notes, "file": chosen.name})]
    if videos := with_suffix(files, *VIDEO_SUFFIXES):
        return [read_video(path) for path in in_split(videos, root, split)[0]]
    return [read_yolo_folder(root, files, split)]


def _may_be_coco(path: Path) -> bool:
    """Labelling tools leave JSON files of their own beside YOLO labels."""
    with path.open("rb") as file:
        start = file.read(100_000).replace(b"\0", b"")
    return b'"file_name"' in start or b'"bbox"' in start or path.parent.name.lower().startswith("annot")


def _the_only(paths: list[Path]) -> Path:
    if len(paths) > 1:
        raise InputFileError(f"data: both {paths[0]} and {paths[1]} hold labels; name the file that you mean")
    return paths[0]


def _read_das(root: Path, split: str) -> PhotoSet:
    folder = DasFolder(root)
    paths = folder.paths(split)

    def read() -> Iterator[Photo]:
        for path in paths:
            rgb = folder.read_rgb(path)
            left, top, width, height = cv2.boundingRect(
                folder.read_silhouette(path, rgb.shape[1::-1]).view(np.uint8)
            )
            yield Photo(
                path.name,
                rgb,
                Objects.of([((left, top, left + width, top + height), "car", False)] if width else []),
            )

    return PhotoSet(root.name, ["car"], len(paths), read, {"format": "DAS", "split": split})
