"""The PASCAL 1.00 text format, which INRIAPerson and Penn-Fudan use."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputFileError
from ..images import PICTURE_SUFFIXES
from .files import PictureFinder, in_split, read_text, with_suffix
from .photos import Objects, PhotoFile, PhotoSet, photo_set

_PAIR = r"\(\s*(-?\d+(?:\.\d+)?)\s*,\s*(-?\d+(?:\.\d+)?)\s*\)"
_PICTURE = re.compile(r'Image filename\s*:\s*"([^"\n]+)"', re.IGNORECASE)
_SIZE = re.compile(r"Image size[^:\n]{0,40}:\s*(\d+)\s*x\s*(\d+)", re.IGNORECASE)
_ORIGIN = re.compile(rf"Top left pixel co-ordinates\s*:\s*{_PAIR}", re.IGNORECASE)
_BOX = re.compile(rf'[^"]*"(?:PAS)?([A-Za-z][a-z]*)[^":]*"[^:]*:\s*{_PAIR}\s*-\s*{_PAIR}\s*')


def annotation_files(files: Sequence[Path]) -> list[Path]:
    """The text files in folders of annotations, if they are in this format."""
    texts = [path for path in with_suffix(files, ".txt") if path.parent.name.lower().startswith("annot")]
    return texts if any(_PICTURE.search(read_text(path)) for path in texts[:5]) else []


def read_pascal_text(root: Path, files: Sequence[Path], split: str | None) -> PhotoSet:
    finder = PictureFinder(with_suffix(files, *PICTURE_SUFFIXES))
    paths, split = in_split(annotation_files(files), root, split)
    photos = [_read_one(path, finder) for path in paths]
    names = sorted({str(name) for photo in photos for name in photo.objects.class_name})
    return photo_set(root, names, photos, format="PASCAL text", split=split)


def _read_one(path: Path, finder: PictureFinder) -> PhotoFile:
    text = read_text(path)
    picture, size, origin = _PICTURE.search(text), _SIZE.search(text), _ORIGIN.search(text)
    if not picture:
        raise InputFileError(f"data: {path} has no 'Image filename' line")
    first_x, first_y = map(float, origin.groups()) if origin else (1.0, 1.0)
    labels = []
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip().lower().startswith("bounding box"):
            match = _BOX.fullmatch(line[:500])
            left, top, right, bottom = map(float, match.groups()[1:]) if match else (1, 1, 0, 0)
            if not match or right < left or bottom < top:
                raise InputFileError(f"data: {path}, line {number}: expected (Xmin, Ymin) - (Xmax, Ymax)")
            # The last pixel is part of the box. A label such as PASpersonWalking starts with the class.
            box = left - first_x, top - first_y, right - first_x + 1, bottom - first_y + 1
            labels.append((box, match[1].lower(), False))
    return PhotoFile(finder.find(picture[1], path), Objects.of(labels), size and (int(size[1]), int(size[2])))
