"""Finding and reading label files, whichever system wrote their names and lines."""

import json
import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from ...errors import InputFileError, NoSuchSplitError

MOST_FILES = 2_000_000
MOST_LABEL_BYTES = 1_000_000_000
_EVALUATION_SPLITS = ("val", "test")


def folded(name: str) -> str:
    """One spelling for a file's name or path, whatever its letter case, accents' encoding or slashes."""
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/")


def files_under(root: Path) -> list[Path]:
    """Every file that is not hidden, in a fixed order. Linked folders count once."""
    found, visited = [], set()
    for folder, folders, names in os.walk(root, followlinks=True):
        is_new = (real := os.path.realpath(folder)) not in visited
        visited.add(real)
        folders[:] = sorted(name for name in folders if is_new and not name.startswith((".", "__MACOSX")))
        found += [Path(folder, name) for name in sorted(names) if is_new and not name.startswith(".")]
        if len(found) > MOST_FILES:
            raise InputFileError(f"data: {root} holds more than {MOST_FILES:,} files")
    return found


def with_suffix(paths: Iterable[Path], *suffixes: str) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes]


def in_split(paths: Sequence[Path], root: Path, split: str | None) -> tuple[list[Path], str]:
    """The paths whose folder or name marks a split, and that split. By default: val, or test, or all."""
    for name in [split] if split else _EVALUATION_SPLITS:
        mark = re.compile(rf"(?<![a-z]){re.escape(folded(name))}(id|idation|ing)?(?![a-z])")
        # Only COCO's label files carry their split in their name.
        places = (
            path.relative_to(root) if path.suffix.lower() == ".json" else path.parent.relative_to(root)
            for path in paths
        )
        if chosen := [
            path for path, place in zip(paths, places, strict=True) if mark.search(folded(str(place)))
        ]:
            return chosen, name
    if split not in (None, "all"):
        raise NoSuchSplitError(f"photos.split: {root} has no split '{split}'")
    return list(paths), "all"


class PictureFinder:
    """Finds the picture that a label names, by as many of the path's last parts as agree."""

    def __init__(self, pictures: Iterable[Path]) -> None:
        self._by_name = defaultdict(list)
        for path in pictures:
            self._by_name[folded(path.name)].append(path)

    def find(self, written: str, label_path: Path) -> Path:
        parts = folded(written).split("/")[::-1]
        label_place = folded(str(label_path))

        def closeness(path: Path) -> tuple[int, bool, int]:
            own = folded(str(path)).split("/")[::-1]
            agreeing = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(own, parts, strict=False))))
            return agreeing, path.name in written, sum(folder in label_place for folder in own[1:])

        ranked = sorted(self._by_name[parts[0]], key=closeness, reverse=True)
        if not ranked:
            raise InputFileError(f"data: {label_path} names the picture '{written}', which is missing")
        if len(ranked) > 1 and closeness(ranked[0]) == closeness(ranked[1]):
            raise InputFileError(f"data: '{written}' in {label_path} could be {ranked[0]} or {ranked[1]}")
        return ranked[0]


def read_text(path: Path) -> str:
    if path.stat().st_size > MOST_LABEL_BYTES:
        raise InputFileError(f"data: {path} is larger than {MOST_LABEL_BYTES // 10**6:,} MB")
    content = path.read_bytes()
    return content.decode(json.detect_encoding(content), errors="replace")


def read_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_numbers(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, list[float]]]:
    """Each row of numbers, after the words that name its place in errors.

    A first row of headings must start with ``columns``. Each lists its other spellings after a bar.
    """
    lines = (line.partition("#")[0].replace('"', "").strip(" \t,;") for line in read_text(path).splitlines())
    for index, (number, line) in enumerate(each for each in enumerate(lines, 1) if each[1]):
        place, cells = f"data: {path}, line {number}", _cells(line)
        if (
            index == 0
            and len(cells) >= len(columns)
            and not any(re.match(r"[-+.\d]", cell) for cell in cells)
        ):
            if not all(map(re.search, columns, map(str.lower, cells))):
                expected = ", ".join(column.partition("|")[0] for column in columns)
                raise InputFileError(f"{place}: the columns must start with {expected}, not '{line[:60]}'")
            continue
        try:
            row = [float(cell) for cell in cells]
        except ValueError:
            row = [math.nan]
        if not all(map(math.isfinite, row)):
            raise InputFileError(f"{place}: expected numbers, got '{line[:60]}'")
        yield place, row


def _cells(line: str) -> list[str]:
    """Between other separators, a comma is a decimal one."""
    cells = re.split(r"[\s;]+", line)
    if len(cells) > 1 and not re.search(r",\s|\s,", line):
        return [cell.replace(",", ".") for cell in cells]
    return [cell.strip() for cell in line.split(",")]
