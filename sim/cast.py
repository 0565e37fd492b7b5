"""Who plays the actor under test. Backends draw a performer for each picture or drive, and pose it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..errors import SettingError
from .mesh import ActorModel
from .settings import ViewSettings

# fmt: off
CAR_COLOURS = (
    (0.72, 0.72, 0.7), (0.4, 0.41, 0.43), (0.13, 0.135, 0.145), (0.015, 0.015, 0.018), (0.38, 0.015, 0.015),
    (0.02, 0.07, 0.28), (0.1, 0.22, 0.4), (0.03, 0.1, 0.06), (0.42, 0.36, 0.26), (0.55, 0.56, 0.58),
)
"""Plain paints, as albedo in linear light."""
# fmt: on


class Performer(Protocol):
    """One individual: a vehicle in one colour, or a person with one body, outfit and way of moving."""

    @property
    def size_m(self) -> np.ndarray:
        """Length, width and height of the box that collides, whatever the pose."""

    def posed(self, travelled_m: float = 0.0, pace: float = 1.0) -> ActorModel:
        """Its shape after moving so far. ``pace`` is its speed as a share of the full one: 0 stands still."""


class Cast(Protocol):
    @property
    def category(self) -> str:
        """The class that a detector should give its members."""

    @property
    def size_m(self) -> np.ndarray:
        """Length, width and height of a typical member."""

    def draw(self, rng: np.random.Generator, speed_m_s: float | None = None) -> Performer:
        """A random member, who moves in a way that suits the speed if one is given."""


@dataclass(frozen=True)
class Rigid:
    """A vehicle: the cast of its plain colours, and the performer that one of them is."""

    model: ActorModel

    @property
    def category(self) -> str:
        return self.model.category

    @property
    def size_m(self) -> np.ndarray:
        return self.model.mesh.size_m

    def draw(self, rng: np.random.Generator, speed_m_s: float | None = None) -> "Rigid":
        return Rigid(self.model.coloured(CAR_COLOURS[rng.integers(len(CAR_COLOURS))]))

    def posed(self, travelled_m: float = 0.0, pace: float = 1.0) -> ActorModel:
        return self.model


def check_room(cast: Cast, views: ViewSettings) -> None:
    nearest_m, reach_m = views.distance_m[0], cast.size_m[0] / 2
    if nearest_m <= reach_m:
        raise SettingError(
            f"views.distance_m: at {nearest_m:g} m the camera could be inside this vehicle, "
            f"which reaches {reach_m:.1f} m from its centre"
        )
