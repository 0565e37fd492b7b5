"""COCO's JSON format."""

import json
import math
from pathlib import Path
from typing import Any

from ...errors import InputFileError, first_line
from ..images import PICTURE_SUFFIXES
from .files import PictureFinder, files_under, read_text, with_suffix
from .photos import Objects, PhotoFile, PhotoSet, photo_set


def read_coco(path: Path, root: Path | None = None) -> PhotoSet:
    """Pictures are under ``root``: by default the file's folder, or the one above ``annotations``."""
    root = root or (
        path.parent.parent if path.parent.name.lower().startswith(("annot", "label")) else path.parent
    )
    finder = PictureFinder(with_suffix(files_under(root), *PICTURE_SUFFIXES))
    try:
        document = json.loads(read_text(path), object_hook=_without_outline)
        names = {str(each["id"]): str(each["name"]) for each in document["categories"]}
        labels: dict[str, list[Any]] = {str(image["id"]): [] for image in document["images"]}
        if len(labels) < len(document["images"]):
            raise InputFileError(f"data: {path} gives two images the same id")
        for each in document["annotations"]:
            if str(each["category_id"]) not in names:
                raise InputFileError(
                    f"data: {path} uses category {each['category_id']}, but does not list it"
                )
            label = _box(each["bbox"]), names[str(each["category_id"])], bool(int(each.get("iscrowd") or 0))
            labels.get(str(each["image_id"]), []).append(label)  # Subsets often keep all the annotations.
        files = [
            PhotoFile(
                finder.find(image["file_name"], path), Objects.of(labels[str(image["id"])]), _size(image)
            )
            for image in document["images"]
        ]
    except KeyError as error:
        raise InputFileError(f"data: {path} is not COCO JSON: it lacks the key {error}") from error
    except (ValueError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise InputFileError(f"data: {path} is not COCO JSON: {first_line(error)}") from error
    return photo_set(path, list(names.values()), files, format="COCO JSON")


def _without_outline(entry: dict[str, Any]) -> dict[str, Any]:
    """Outlines are most of a file, and would be most of the memory."""
    entry.pop("segmentation", None)
    return entry


def _box(bbox: Any) -> tuple[float, ...]:
    left, top, width, height = map(float, bbox)
    if not (math.isfinite(left + top + width + height) and min(width, height) >= 0):
        raise ValueError(f"{bbox} is no left, top, width and height")
    return left, top, left + width, top + height


def _size(image: dict[str, Any]) -> tuple[int, int] | None:
    return (int(image["width"]), int(image["height"])) if image.get("width") and image.get("height") else None
