"""What a scenario can say. It composes the settings that each part keeps beside its code."""

from dataclasses import dataclass, field, fields

from ..attack.settings import AttackSettings
from ..checks import check_number, choose
from ..defence.purifiers.names import PURIFIERS
from ..defence.settings import DefenceSettings
from ..detectors.settings import DetectorSettings
from ..envs.settings import DriveSettings
from ..errors import SettingError
from ..evaluation.settings import EvaluateSettings, PhotoSettings
from ..sim.settings import TILE_RANGE_M, WorldSettings

FORMAT = 1
STAGES = {"defend": "defence", "attack": "attack", "evaluate": "evaluate", "drive": "drive"}
"""Each with the key of its settings."""
PATH_KEYS = (
    "detector.weights",
    "detector.config",
    "detector.purifier_weights",
    "data",
    "backgrounds",
    "actor.bvh",
    "actor.mesh",
    "actor.paint_mask",
    "actor.paint_faces",
    "texture",
    "texture_mesh",
    "pattern",
)
"""Keys that can name an input file or folder."""
HUB_KEYS = ("detector.weights", "detector.purifier_weights")
"""Those of them that can also name a model on the hub."""


@dataclass
class Scenario(WorldSettings):
    """A world, a detector, and the stages to run. It has a stage if that stage's settings are not None."""

    format: int = FORMAT
    name: str = "scenario"  # Titles the report and names the default run folder.
    description: str = ""
    out: str | None = None  # The run folder. By default, a new one under runs/.
    overwrite: bool = False  # Whether a run in `out` may be replaced.
    seed: int = 0
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    data: list[str] | None = (
        None  # Labelled photos, or a vehicle's recorded frames in place of the backend's.
    )
    photos: PhotoSettings | None = None  # Whether, and how, `data` is scored as labelled photos.
    texture: str | None = None  # A picture, textured mesh or .npy array, or a folder of them, to score.
    texture_mesh: str | None = None  # The mesh that pictures and arrays were made for, if not the actor's.
    pattern: str | None = None  # A picture, or a folder of them, to repeat over the vehicle.
    pattern_m: float = 1.0  # Side of one repeat.
    defence: DefenceSettings | None = None
    attack: AttackSettings | None = None
    evaluate: EvaluateSettings | None = None
    drive: DriveSettings | None = None

    def __post_init__(self) -> None:
        check_format(self.format)
        check_number("seed", self.seed, 0, 2**32 - 1)
        check_number("pattern_m", self.pattern_m, *TILE_RANGE_M)
        super().__post_init__()
        self.data = self.data or None
        for each in self.detectors:
            each.purifier = each.purifier and choose("detector.purifier", each.purifier, PURIFIERS)

    @property
    def detectors(self) -> list[DetectorSettings]:
        """The scenario's own, and then those that are only scored."""
        return [self.detector, *(self.evaluate.detectors if self.evaluate else [])]

    @property
    def has_recorded_frames(self) -> bool:
        """Whether ``data`` is a vehicle's recorded frames, and not labelled photos."""
        return bool(self.data) and not (self.photos or self.defence or self.actor.is_person)

    @property
    def stages(self) -> tuple[str, ...]:
        return tuple(stage for stage, key in STAGES.items() if getattr(self, key) is not None)

    @property
    def world(self) -> WorldSettings:
        """The part that backends and environments take."""
        return WorldSettings(**{each.name: getattr(self, each.name) for each in fields(WorldSettings)})


def check_format(version: object) -> None:
    if str(version) != str(FORMAT):
        raise SettingError(
            f"format: this camoloop reads scenarios of format {FORMAT}, not {version}; upgrade it"
        )
