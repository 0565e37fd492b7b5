"""Which detector to load."""

from dataclasses import dataclass
from pathlib import Path

from ..checks import check_number, choose
from ..errors import SettingError

FAMILIES = ("transformers", "yolov5")
_FILE_SUFFIXES = (".pt", ".pth", ".onnx", ".safetensors", ".bin", ".ckpt", ".engine", ".weights")


@dataclass
class DetectorSettings:
    weights: str = "facebook/detr-resnet-50"  # A hub id, a Transformers model folder or a YOLOv5 checkpoint.
    size: int | None = None  # Longest side of the network's input, in pixels. By default, the model's own.
    family: str | None = None  # By default it follows from the weights.

    def __post_init__(self) -> None:
        if not self.weights:
            raise SettingError("detector.weights: give a hub id, a folder or a file")
        if self.size is not None:
            check_number("detector.size", self.size, 64, 4096)
        if self.family is not None:
            self.family = choose("detector.family", self.family, FAMILIES)


def names_a_path(weights: str, folder: Path = Path()) -> bool:
    """Whether ``weights`` means something on disk. Such a name is never sent to a hub."""
    path = Path(weights)
    is_spelt_as_path = weights.startswith((".", "~")) or path.is_absolute() or len(path.parts) > 2
    return is_spelt_as_path or path.suffix.lower() in _FILE_SUFFIXES or (folder / path).exists()
