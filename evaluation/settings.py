"""Settings of the evaluation on still pictures."""

from dataclasses import dataclass, field

from ..checks import check_number
from ..detectors.settings import DetectorSettings
from ..errors import SettingError
from ..sim.settings import MOST_VIEWS

RENDERED_VIEWS = 200
MOST_DETECTORS = 20
MOST_SWEEP_LEVELS = 20
SWEEP_RANGES = {
    "blur_px": (0, 100),
    "motion_blur_px": (0, 200),
    "occlusion": (0, 1),
    "jpeg_quality": (1, 100),
}


@dataclass
class EvaluateSettings:
    views: int | None = None  # By default, 200 views of the test split, or every photo.
    detectors: list[DetectorSettings] = field(default_factory=list)  # Scored beside the scenario's own.
    target: str | None = None  # For textures that do not say what they were made for.
    activation_maps: int = 1  # Of so many of the first pictures.
    # Each level of a sweep scores the first `sweep_views` pictures once more.
    sweep_views: int = 50
    blur_px: list[float] = field(default_factory=list)  # Standard deviations of a Gaussian.
    motion_blur_px: list[float] = field(default_factory=list)  # Lengths of a horizontal smear.
    occlusion: list[float] = field(default_factory=list)  # Hidden shares of each object's box.
    jpeg_quality: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.views is not None:
            check_number("evaluate.views", self.views, 1, MOST_VIEWS)
        check_number("evaluate.sweep_views", self.sweep_views, 1, MOST_VIEWS)
        check_number("evaluate.activation_maps", self.activation_maps, 0, 4)
        if len(self.detectors) > MOST_DETECTORS:
            raise SettingError(f"evaluate.detectors: at most {MOST_DETECTORS} can be listed")
        for name, (lowest, highest) in SWEEP_RANGES.items():
            if len(getattr(self, name)) > MOST_SWEEP_LEVELS:
                raise SettingError(f"evaluate.{name}: a sweep may have at most {MOST_SWEEP_LEVELS} levels")
            for level in getattr(self, name):
                check_number(f"evaluate.{name}", level, lowest, highest)

    @property
    def sweeps(self) -> list[tuple[str, float]]:
        return [(name, level) for name in SWEEP_RANGES for level in sorted(set(getattr(self, name)))]


@dataclass
class PhotoSettings:
    """Scoring on labelled photos, with each texture pasted flat on one class."""

    split: str | None = None  # By default val, or else test, or else all that there is.
    category: str | None = None  # By default person, or else the first class that the detectors have too.
    patch_size: float = 0.13  # A patch's side, as a share of its box's diagonal. With 0, nothing is pasted.
    negatives: int = 40  # Pictures of each texture with nobody there.

    def __post_init__(self) -> None:
        check_number("photos.patch_size", self.patch_size, 0, 1)
        check_number("photos.negatives", self.negatives, 0, MOST_VIEWS)
