"""Which detector to load."""

from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

from ..checks import check_number, choose
from ..errors import SettingError

FAMILIES = ("transformers", "yolov5", "ultralytics", "torchvision", "mmdetection", "onnx")
PLUG_IN_GROUP = "camoloop.detectors"
_FILE_SUFFIXES = (".pt", ".pth", ".onnx", ".safetensors", ".bin", ".ckpt", ".engine", ".weights", ".yaml")


@dataclass
class DetectorSettings:
    weights: str = "facebook/detr-resnet-50"  # A hub id, a library's model name, a folder or a file.
    size: int | None = None  # Longest side of the network's input, in pixels. By default, the model's own.
    family: str | None = None  # By default it follows from the weights.
    classes: list[str] | None = None  # In the model's order, where the weights do not name them.
    architecture: str | None = None  # A torchvision model's name, where the weights do not tell.
    config: str | None = None  # An MMDetection config. It is Python, and it is run.
    purifier: str | None = None  # What a scenario puts in front of it.
    purifier_weights: str | None = None  # That purifier's locator, or for "pad" a SAM.

    def __post_init__(self) -> None:
        if not self.weights:
            raise SettingError("detector.weights: give a hub id, a model name, a folder or a file")
        if self.purifier_weights and not self.purifier:
            raise SettingError(
                "detector.purifier_weights: say which purifier they are for, in detector.purifier"
            )
        if self.size is not None:
            check_number("detector.size", self.size, 64, 4096)
        if self.family is not None and self.family not in FAMILIES:
            plug_ins = (name.lower() for name in entry_points(group=PLUG_IN_GROUP).names)
            self.family = choose("detector.family", self.family, [*FAMILIES, *plug_ins])
        if self.family == "mmdetection" and self.config is None:
            raise SettingError("detector.config: an MMDetection model needs its config, on the command line")


def names_a_path(weights: str, folder: Path = Path()) -> bool:
    """Whether ``weights`` means something on disk. Such a name is never sent to a hub."""
    path = Path(weights)
    is_spelt_as_path = weights.startswith((".", "~")) or path.is_absolute() or len(path.parts) > 2
    return is_spelt_as_path or path.suffix.lower() in _FILE_SUFFIXES or (folder / path).exists()
