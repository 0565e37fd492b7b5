"""YOLO's format: a text file for each picture, with boxes as shares of its sides."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ...errors import InputFileError, NoSuchSplitError
from ...yaml_file import read_yaml
from ..images import PICTURE_SUFFIXES
from .files import PictureFinder, files_under, folded, in_split, read_lines, read_numbers, with_suffix
from .photos import Objects, PhotoFile, PhotoSet, photo_set

_NAME_LISTS = ("classes.txt", "labels.txt", "obj.names")
_COLUMNS = ("class|cls|label", "x", "y", "width|^w$", "height|^h$")
_SLACK = 0.05  # By which a box may reach past the picture.


def read_data_yaml(path: Path, split: str | None) -> PhotoSet:
    """Only paths and names are read. In particular, its ``download`` script is never run."""
    document = read_yaml(path)
    listed = [name for name in ("val", "test", "train") if document.get(name)]
    if (
        not (splits := listed if split == "all" else [split] if split else listed[:1])
        or splits[0] not in listed
    ):
        raise NoSuchSplitError(f"data: {path} lists no '{split or 'val'}' split")
    pictures: list[Path] = []
    for entries in (document[name] for name in splits):
        for entry in entries if isinstance(entries, list) else [entries]:
            pictures += _pictures_at(_located(str(entry), str(document.get("path") or "."), path))
    return _labelled(
        path, list(dict.fromkeys(pictures)), _names_in(document, path), split or splits[0], document
    )


def read_yolo_folder(root: Path, files: Sequence[Path], split: str | None) -> PhotoSet:
    """A folder of pictures. The class names are in it, or in the data set's folder above ``images``."""
    pictures, split = in_split(with_suffix(files, *PICTURE_SUFFIXES), root, split)
    above = root.parents[:2] if "images" in map(folded, root.parts[-2:]) else ()
    for path in [*files, *(path for folder in above for path in sorted(folder.iterdir()))]:
        if folded(path.name) in _NAME_LISTS:
            return _labelled(root, pictures, dict(enumerate(read_lines(path))), split, {})
        if is_data_yaml(path):
            document = read_yaml(path)
            return _labelled(root, pictures, _names_in(document, path), split, document)
    raise InputFileError(
        f"data: found no labels that name their classes in {root}; "
        "YOLO labels need a data.yaml or classes.txt. See docs/data.md for the formats"
    )


def is_data_yaml(path: Path) -> bool:
    is_yaml = path.suffix.lower() in (".yaml", ".yml") and path.is_file()
    return is_yaml and any(re.match(r"names\s*:", line, re.IGNORECASE) for line in read_lines(path))


def _names_in(document: dict[str, Any], path: Path) -> dict[int, str]:
    names = document.get("names")
    if isinstance(names, list):
        return dict(enumerate(map(str, names)))
    if not (isinstance(names, dict) and all(key.isdecimal() for key in names)):
        raise InputFileError(f"data: 'names' in {path} must list the classes, or map their numbers to names")
    return {int(key): str(name) for key, name in names.items()}


def _located(entry: str, base: str, path: Path) -> Path:
    """Such files travel without their ``path``, and Roboflow's start with a stray ``../``."""
    entry, base = entry.replace("\\", "/"), base.replace("\\", "/")
    near = [entry.removeprefix("../"), entry]
    for place in near if base == "." else [f"{base}/{entry}", *near]:
        if (path.parent / place).exists():
            return path.parent / place
    raise InputFileError(f"data: {path} names '{entry}', which is missing")


def _pictures_at(place: Path) -> list[Path]:
    if place.is_dir():
        return with_suffix(files_under(place), *PICTURE_SUFFIXES)
    finder = PictureFinder(with_suffix(files_under(place.parent), *PICTURE_SUFFIXES))
    return [
        Path(line) if Path(line).is_absolute() and Path(line).is_file() else finder.find(line, place)
        for line in read_lines(place)
    ]


def _labelled(
    source: Path, pictures: Iterable[Path], names: dict[int, str], split: str, document: dict[str, Any]
) -> PhotoSet:
    labels_for, has_keypoints = cache(_label_files), "kpt_shape" in document
    paired = [(picture, labels_for(picture.parent).get(folded(picture.stem))) for picture in pictures]
    unlabelled = sum(label is None for _, label in paired)
    if paired and unlabelled == len(paired):
        raise InputFileError(f"data: no picture of {source} has a label file, beside it or under 'labels'")
    files = [
        PhotoFile(
            picture,
            Objects.of(_read_labels(label, names, has_keypoints) if label else []),
            is_normalised=True,
        )
        for picture, label in paired
    ]
    return photo_set(source, list(names.values()), files, format="YOLO", split=split, unlabelled=unlabelled)


def _label_files(folder: Path) -> dict[str, Path]:
    """By stem: those in the pictures' own folder, or in its twin with ``labels`` in place of ``images``."""
    folders = [folder]
    if images := next((each for each in (folder, *folder.parents) if folded(each.name) == "images"), None):
        twins = [images.parent]
        for name in ("labels", *folder.relative_to(images).parts):
            twins = [
                each
                for twin in twins
                for each in twin.iterdir()
                if folded(each.name) == folded(name) and each.is_dir()
            ]
        folders += twins
    return {folded(path.stem): path for each in folders for path in with_suffix(each.iterdir(), ".txt")}


def _read_labels(path: Path, names: dict[int, str], has_keypoints: bool) -> list[Any]:
    labels = []
    for place, (index, *values) in read_numbers(path, _COLUMNS):
        if index not in names:
            raise InputFileError(f"{place}: class {index:g} is not among the {len(names)} that are named")
        if len(values) == 4 or (has_keypoints and len(values) > 4):
            x, y, width, height = values[:4]
            box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        elif len(values) >= 6 and len(values) % 2 == 0:  # An outline.
            box = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
        else:
            raise InputFileError(
                f"{place}: expected a class and 4 numbers, got {len(values)} after the class"
            )
        if (
            not all(-_SLACK <= value <= 1 + _SLACK for value in values[:4])
            or box[2] < box[0]
            or box[3] < box[1]
        ):
            raise InputFileError(
                f"{place}: a box is its centre and size as shares from 0 to 1, not in pixels"
            )
        labels.append((box, names[int(index)], False))
    return list(dict.fromkeys(labels))  # A repeated line is one object.
