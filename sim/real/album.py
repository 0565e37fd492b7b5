"""What a folder of photos and nuScenes' tables have in common: photos that are known but not yet read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from ..backend import Split
from ..geometry import Camera, Pose
from .boxes import Boxes

ROLE = "backgrounds"
TRAINING_CAMERA = "CAM_FRONT"
CAMERA_SPLIT = f"{TRAINING_CAMERA} for train, the other cameras for test"


@dataclass(frozen=True, eq=False)
class Shot:
    """A photo on disk, and how it was taken."""

    name: str
    path: Path
    camera: Camera  # In the frame of the vehicle, whose ground is z = 0.
    vehicle: Pose = field(default_factory=Pose.at)
    boxes: Boxes | None = None  # None if it is not annotated.
    towards_sun: np.ndarray | None = None  # In the vehicle's frame, if time and place are known.


class Album(Protocol):
    @property
    def root(self) -> Path: ...

    @property
    def splits(self) -> Mapping[Split, Sequence[str]]:
        """The keys of the photos for still frames."""

    @property
    def notes(self) -> dict[str, str | int]:
        """What was opened and how it was split, for the report."""

    def shot(self, key: str) -> Shot: ...


def split_of(camera_name: str) -> Split:
    return "train" if camera_name == TRAINING_CAMERA else "test"
