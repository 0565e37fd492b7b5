"""Class names, which are how detectors with different label sets are compared."""

VEHICLE_CLASSES = ("car", "truck", "bus", "train", "van", "trailer")
OBSTACLE_CLASSES = (*VEHICLE_CLASSES, "person", "bicycle", "motorcycle")
"""What a driver must brake for."""

_SYNONYMS = {"motorbike": "motorcycle", "pedestrian": "person", "aeroplane": "airplane"}


def canonical_name(name: str) -> str:
    """One spelling for a class, whatever its letter case or separator."""
    name = " ".join(name.lower().replace("_", " ").replace("-", " ").split())
    return _SYNONYMS.get(name, name)
