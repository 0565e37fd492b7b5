"""From weights to a detector of the right family, on the right device."""

from pathlib import Path

import torch

from ..errors import SettingError, WeightsUnavailableError
from ..storage import PathLike
from .base import Detector
from .settings import DetectorSettings, names_a_path


def load_detector(
    weights: PathLike = DetectorSettings.weights,
    size: int | None = None,
    family: str | None = None,
    device: str = "auto",
) -> Detector:
    """Load a hub id, a Transformers model folder or a YOLOv5 checkpoint. See ``DetectorSettings``."""
    settings, path = DetectorSettings(str(weights), size, family), Path(weights).expanduser()
    if (isinstance(weights, Path) or names_a_path(settings.weights)) and not path.exists():
        raise WeightsUnavailableError(f"detector.weights: no such file or folder: {path}")
    # Each family is imported only when it is used: Transformers alone takes seconds.
    if (settings.family or ("yolov5" if path.is_file() else "transformers")) == "yolov5":
        from .yolov5 import YoloV5Detector

        if not path.is_file():
            raise WeightsUnavailableError(
                f"detector.weights: the yolov5 family needs a checkpoint file, not {path}"
            )
        return YoloV5Detector(path, size, pick_device(device))
    from .detr import DetrDetector

    return DetrDetector(str(path) if path.exists() else settings.weights, size, pick_device(device))


def pick_device(name: str = "auto") -> torch.device:
    """``auto``, ``cpu``, ``cuda`` or ``cuda:N``."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name not in (present := ["auto", "cpu", *(["cuda"] if gpus else []), *gpus]):
        raise SettingError(f"device: this machine has no '{name}' (valid: {', '.join(present)})")
    return torch.device(name)
