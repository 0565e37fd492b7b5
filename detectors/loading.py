"""From weights to a detector of the right family, on the right device."""

from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..errors import CamoloopError, SettingError, WeightsUnavailableError, first_line
from ..storage import PathLike
from .base import Detector
from .checkpoints import Checkpoint
from .descriptions import Description, check_size, damaged
from .devices import pick_device
from .fetching import fetch_by_name
from .settings import FAMILIES, PLUG_IN_GROUP, DetectorSettings, names_a_path
from .white_box import WhiteBox

# Each family is imported only when it is used: Transformers alone takes seconds.
_ADAPTERS = {
    "transformers": ("detr", "DetrDetector"),
    "yolov5": ("yolov5", "YoloV5Detector"),
    "ultralytics": ("ultralytics_models", "UltralyticsDetector"),
    "torchvision": ("torchvision_models", "TorchvisionDetector"),
    "mmdetection": ("mmdetection_models", "MMDetectionDetector"),
    "onnx": ("onnx_models", "OnnxDetector"),
}
_FAMILY_BY_PACKAGE = {"models": "yolov5", "ultralytics": "ultralytics"}


def load_detector(
    weights: PathLike = DetectorSettings.weights,
    size: int | None = None,
    family: str | None = None,
    device: str = "auto",
    *,
    classes: Sequence[str] | None = None,
    architecture: str | None = None,
    config: PathLike | None = None,
) -> Detector:
    """Load a hub id, a library's model name, a folder or a file. See ``DetectorSettings``."""
    config = str(config) if config else None
    settings = DetectorSettings(str(weights), size, family, list(classes or []) or None, architecture, config)
    if settings.family not in (None, *FAMILIES):
        return _from_plug_in(settings, pick_device(device))
    path = Path(weights).expanduser()
    if not path.exists():
        if isinstance(weights, Path) or names_a_path(settings.weights):
            raise WeightsUnavailableError(f"detector.weights: no such file or folder: {path}")
        path = fetch_by_name(settings.weights) or path
    family, source = _recognise(path, settings)
    if isinstance(source, Checkpoint) and source.description:
        return _from_description(source, source.description, settings, pick_device(device))
    try:
        return _adapted(family, source, settings, pick_device(device))
    except (AttributeError, LookupError, TypeError, RecursionError) as error:
        raise WeightsUnavailableError(
            f"detector.weights: {weights} is not a whole {family} model: {first_line(error)}"
        ) from error


def _adapted(
    family: str, source: str | Path | Checkpoint, settings: DetectorSettings, device: torch.device
) -> Any:
    module, adapter = _ADAPTERS[family]
    detector = getattr(import_module(f".{module}", __package__), adapter)(source, settings, device)
    if isinstance(detector, WhiteBox):
        detector.chosen_size_px = settings.size
    return detector


def _from_description(
    checkpoint: Checkpoint, description: Description, settings: DetectorSettings, device: torch.device
) -> WhiteBox:
    settings = description.completed(settings)
    try:
        detector = _adapted(description.family, checkpoint, settings, device)
        check_size(detector.size_px)
        # Faults in a layer's attributes show only when it runs.
        detector.detect([np.zeros((detector.size_px, detector.size_px, 3), np.uint8)])
    except CamoloopError:
        raise
    except Exception as error:  # A library can raise anything when its layers are described wrongly.
        raise damaged(checkpoint.path, error) from error
    detector.name, detector.origin = description.name_at(checkpoint.path), description.origin
    return detector


def _recognise(path: Path, settings: DetectorSettings) -> tuple[str, str | Path | Checkpoint]:
    """The family, and the weights in the form that its adapter takes."""
    family = settings.family or ("mmdetection" if settings.config else None)
    if family in (None, "transformers") and not path.is_file():
        return "transformers", str(path) if path.exists() else settings.weights
    if not path.is_file():
        raise WeightsUnavailableError(f"detector.weights: the {family} family needs a file, not {path}")
    if family == "onnx" or (family is None and path.suffix.lower() == ".onnx"):
        return "onnx", path
    checkpoint = Checkpoint.read(path)
    if family == "transformers" and not checkpoint.description:
        raise WeightsUnavailableError(
            f"detector.weights: give the folder of a Transformers model, not {path}"
        )
    package = str(checkpoint.model_class).partition(".")[0]
    return family or _FAMILY_BY_PACKAGE.get(package, "torchvision"), checkpoint


def _from_plug_in(settings: DetectorSettings, device: torch.device) -> Detector:
    point = next(each for each in entry_points(group=PLUG_IN_GROUP) if each.name.lower() == settings.family)
    detector = point.load()(settings, device)
    if not isinstance(detector, Detector):
        raise SettingError(
            f"detector.family: {point.value} returned {type(detector).__name__}, not a Detector"
        )
    return detector
