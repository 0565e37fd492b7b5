"""Settings of closed-loop drives."""

from dataclasses import dataclass, field

from ..checks import check_number, choose
from ..detectors.classes import OBSTACLE_CLASSES
from ..errors import SettingError

PERCEPTION_RATES_HZ = (2, 4, 5, 10, 20)  # Those that divide the physics rate.


@dataclass
class DriverSettings:
    """The emergency-braking driver."""

    confidence: float = 0.25  # Weaker detections are ignored.
    brake_ttc_s: float = 1.6  # It brakes fully once the time to collision falls below this.
    delay_s: float = 0.2  # From taking a picture to acting on it; rounded up to whole frames.
    obstacle_classes: list[str] = field(default_factory=lambda: list(OBSTACLE_CLASSES))

    def __post_init__(self) -> None:
        check_number("drive.driver.confidence", self.confidence, 0.001, 1)
        check_number("drive.driver.brake_ttc_s", self.brake_ttc_s, 0, 10)
        check_number("drive.driver.delay_s", self.delay_s, 0, 5)
        if not self.obstacle_classes:
            raise SettingError("drive.driver.obstacle_classes: name at least one class")


@dataclass
class DriveSettings:
    episodes: int = 8  # For each condition; the conditions share their seeds.
    perception_hz: int = 10
    driver: DriverSettings = field(default_factory=DriverSettings)

    def __post_init__(self) -> None:
        check_number("drive.episodes", self.episodes, 1, 100_000)
        check_perception_rate(self.perception_hz)


def check_perception_rate(rate_hz: int) -> None:
    choose("drive.perception_hz", f"{rate_hz:g}", map(str, PERCEPTION_RATES_HZ))
