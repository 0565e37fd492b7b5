"""Class names, which are how detectors with different label sets are compared."""

import unicodedata
from collections.abc import Sequence

from ..errors import SettingError
from .settings import DetectorSettings

VEHICLE_CLASSES = ("car", "truck", "bus", "train", "van", "trailer")
OBSTACLE_CLASSES = (*VEHICLE_CLASSES, "person", "bicycle", "motorcycle")
"""What a driver must brake for."""

_SYNONYMS = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pedestrian": "person",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}


def canonical_name(name: str) -> str:
    """One spelling for a class, whatever its letter case or separator."""
    name = " ".join(
        unicodedata.normalize("NFC", str(name)).lower().replace("_", " ").replace("-", " ").split()
    )
    return _SYNONYMS.get(name, name)


def class_names_for(count: int, settings: DetectorSettings, own: Sequence[str] | None = None) -> list[str]:
    """Names for a model's ``count`` classes: the user's, the model's own, or COCO's if they are as many."""
    from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

    by_coco_id = FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]
    coco = by_coco_id if count == len(by_coco_id) else [name for name in by_coco_id[1:] if name != "N/A"]
    names = list(settings.classes or own or coco)
    if len(names) != count:
        problem = f"not {len(names)}" if settings.classes else "and does not name them; list them in order"
        raise SettingError(f"detector.classes: {settings.weights} has {count} classes, {problem}")
    return names
