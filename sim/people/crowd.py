"""The cast of pedestrians."""

import math

import numpy as np

from ..settings import GAITS, ActorSettings
from .cache import cache_path, load_template
from .clips import Clip, load_clips
from .gaits import GAIT_CYCLES, Bearing, Gait
from .looks import Looks
from .person import FOOTPRINT_M, LAYOUT_ID, Build, Person

_TYPICAL_HEIGHT_M = 1.8
_RUNNING_M_S = 2.0  # Above this, people run.
_SUITING_RATIO = 1.2  # A motion suits a speed if it is within this factor of being the nearest one.


class People:
    """A ``Cast`` of dressed adults, of whom no two are alike."""

    layout_id = LAYOUT_ID

    def __init__(self, settings: ActorSettings) -> None:
        self.category, self.tile_m, self._height_m = settings.category, settings.tile_m, settings.height_m
        gaits = settings.gaits or (() if settings.bvh else GAITS)
        self._motions: list[Gait | Clip] = [GAIT_CYCLES[name] for name in dict.fromkeys(gaits)]
        self._motions += load_clips(settings.bvh or ())
        self._template = load_template(cache_path())

    @property
    def size_m(self) -> np.ndarray:
        return np.array([*FOOTPRINT_M, _TYPICAL_HEIGHT_M])

    def draw(self, rng: np.random.Generator, speed_m_s: float | None = None) -> Person:
        looks = Looks.draw(rng, self._height_m)
        build = Build(self._template, looks, self.category, self.tile_m)
        bearing = Bearing.draw(rng, looks.traits["heavy"])
        if speed_m_s == 0:
            return Person(build, bearing.standing(), None, 0.0)
        motions = self._motions if speed_m_s is None else self._suiting(speed_m_s)
        motion = motions[rng.integers(len(motions))].personal(rng, bearing, build.leg_m, speed_m_s)
        return Person(build, bearing.standing(), motion, rng.uniform())

    def _suiting(self, speed_m_s: float) -> list[Gait | Clip]:
        motions = [each for each in self._motions if each is not GAIT_CYCLES["sneak"]] or self._motions
        motions = [
            m for m in motions if (m.speed_m_s > _RUNNING_M_S) == (speed_m_s > _RUNNING_M_S)
        ] or motions
        misfits = [abs(math.log(each.speed_m_s / speed_m_s)) for each in motions]
        most = min(misfits) + math.log(_SUITING_RATIO)
        return [each for each, misfit in zip(motions, misfits, strict=True) if misfit <= most]
