"""What a ``weights.safetensors`` says about its detector, as JSON in the file's metadata."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import SettingError, WeightsUnavailableError, first_line
from .settings import DetectorSettings

FILE_NAME = "weights.safetensors"
FORMAT = 1
_KEY = "camoloop"  # Only one, since safetensors writes several in no fixed order.
_MOST_CHARACTERS = 4_000_000
_MOST_NAME_CHARACTERS = 300
_FAMILIES = ("transformers", "yolov5", "ultralytics", "torchvision", "mmdetection")


@dataclass(frozen=True)
class Description:
    """All that is needed, besides the tensors, to load a detector."""

    family: str
    origin: str  # The name of the detector that training began with.
    classes: list[str]
    size: int | None  # As ``detector.size``.
    model: dict[str, Any]  # The family's own account of the architecture.

    def __post_init__(self) -> None:
        is_valid = {
            "family": self.family in _FAMILIES,
            "origin": _is_name(self.origin),
            "classes": isinstance(self.classes, list) and all(map(_is_name, self.classes)),
            "size": self.size is None or type(self.size) is int,
            "model": isinstance(self.model, dict),
        }
        if faulty := [field for field, valid in is_valid.items() if not valid]:
            raise ValueError(f"'{faulty[0]}' is not valid")
        check_size(self.size)

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str] | None, path: Path) -> Description | None:
        """None for a plain state dict."""
        if not metadata or _KEY not in metadata:
            return None
        try:
            if len(metadata[_KEY]) > _MOST_CHARACTERS:
                raise ValueError(f"it has over {_MOST_CHARACTERS:,} characters")
            fields = json.loads(metadata[_KEY])
            if (version := fields.pop("format")) > FORMAT:
                raise WeightsUnavailableError(
                    f"detector.weights: {path} is of format {version}, and this camoloop reads format "
                    f"{FORMAT}; upgrade camoloop"
                )
            return cls(**fields)
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise damaged(path, error) from error

    def to_metadata(self) -> dict[str, str]:
        return {_KEY: json.dumps({"format": FORMAT, **asdict(self)}, separators=(",", ":"))}

    def completed(self, settings: DetectorSettings) -> DetectorSettings:
        """The settings, with what they leave open filled in."""
        if settings.family not in (None, self.family) or (settings.config and self.family != "mmdetection"):
            key = "family" if settings.family not in (None, self.family) else "config"
            raise SettingError(f"detector.{key}: {settings.weights} is a {self.family} model; leave this out")
        size, classes = settings.size or self.size, settings.classes or self.classes
        return replace(settings, family=self.family, size=size, classes=classes)

    def name_at(self, path: Path) -> str:
        """A file that was renamed goes by its new name."""
        return f"{self.origin} hardened" if path.name == FILE_NAME else path.stem


def check_size(size_px: int | None) -> None:
    """A file may ask for no size that a user could not. The fault is then the file's, not a setting's."""
    try:
        DetectorSettings(size=size_px)
    except SettingError as error:
        raise ValueError(error) from error


def damaged(path: Path, error: Exception) -> WeightsUnavailableError:
    return WeightsUnavailableError(
        f"detector.weights: {path} has a damaged description of its model: {first_line(error)[:200]}"
    )


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= _MOST_NAME_CHARACTERS and value.isprintable()
