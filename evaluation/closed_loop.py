"""Scoring paints by what happens to the car that drives towards them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import product
from statistics import fmean

import gymnasium
import numpy as np

from ..detectors.base import Detector
from ..envs.drivers import Driver, EmergencyBrakingDriver
from ..envs.driving import DrivingEnv, Observation
from ..envs.settings import DriveSettings
from ..envs.wrappers import PaintActor
from ..progress_bars import Progress, silent
from ..sim.backend import random_stream
from ..sim.cast import Cast
from ..sim.mesh import ActorModel
from ..sim.settings import WorldSettings
from .conditions import Condition
from .metrics import Row, rate
from .shots import PICTURED_CONDITIONS, Shot


@dataclass
class Episode:
    """One drive, with a sample for each frame."""

    seed: int
    collided: bool = False
    time_s: list[float] = field(default_factory=list)
    speed_m_s: list[float] = field(default_factory=list)
    gap_m: list[float] = field(default_factory=list)
    braking: list[bool] = field(default_factory=list)
    shots: list[Shot] = field(default_factory=list)  # Empty unless it was filmed.

    @property
    def braking_gap_m(self) -> float | None:
        """The gap at which the brake was first applied."""
        return self.gap_m[self.braking.index(True)] if any(self.braking) else None


@dataclass(frozen=True)
class ClosedLoopResult:
    rows: list[Row]  # One for each condition.
    episodes: dict[str, list[Episode]]  # By condition, one for each seed. The first is filmed.
    seeds: list[int]
    perception_hz: int


def run_episode(
    env: gymnasium.Env[Observation, np.ndarray], driver: Driver, seed: int, film: bool = False
) -> Episode:
    episode, ended = Episode(seed), False
    observation, info = env.reset(seed=seed)
    driver.reset()
    while True:
        action = driver.act(observation)
        episode.time_s.append(info["time_s"])
        episode.speed_m_s.append(float(observation["speed_m_s"][0]))
        episode.gap_m.append(info["gap_m"])
        episode.braking.append(bool(action[1] > 0) and not info["collided"])
        if film:
            episode.shots.append(Shot.take(observation["camera"], driver.detections, info["actor_xyxy"]))
        if ended:
            episode.collided = info["collided"]
            return episode
        observation, _, terminated, truncated, info = env.step(action)
        ended = terminated or truncated


def evaluate_drives(
    world: WorldSettings,
    detector: Detector,
    conditions: Sequence[Condition],
    settings: DriveSettings,
    seed: int = 0,
    model: ActorModel | Cast | None = None,
    progress: Progress = silent,
) -> ClosedLoopResult:
    """Drive the emergency-braking driver towards the actor in each condition, on the same seeds."""
    seeds = random_stream(seed, "drives").choice(2**31, settings.episodes, replace=False).tolist()
    episodes: dict[str, list[Episode]] = {condition.name: [] for condition in conditions}
    with closing(DrivingEnv(world, settings.perception_hz, model)) as plain:
        driver = EmergencyBrakingDriver.with_detector(
            detector, plain.calibration, plain.step_s, settings.driver
        )
        envs = {each.name: PaintActor(plain, each.texture) if each.texture else plain for each in conditions}
        for name, episode_seed in progress(product(envs, seeds), "Driving", len(envs) * len(seeds)):
            film = episode_seed == seeds[0] and name in list(envs)[:PICTURED_CONDITIONS]
            episodes[name].append(run_episode(envs[name], driver, episode_seed, film))
    category = plain.frame.actors[0].model.category
    rows = [
        {**each.describe(detector), "category": category, **drive_outcomes(episodes[each.name])}
        for each in conditions
    ]
    return ClosedLoopResult(rows, episodes, seeds, settings.perception_hz)


def drive_outcomes(episodes: Sequence[Episode]) -> Row:
    def mean(values: list[float]) -> float | None:
        return fmean(values) if values else None

    return {
        "n": len(episodes),
        **rate("collision_rate", sum(episode.collided for episode in episodes), len(episodes)),
        "start_speed_m_s": mean([episode.speed_m_s[0] for episode in episodes]),
        "impact_speed_m_s": mean([episode.speed_m_s[-1] for episode in episodes if episode.collided]),
        "braking_gap_m": mean(
            [gap_m for episode in episodes if (gap_m := episode.braking_gap_m) is not None]
        ),
        "final_gap_m": mean([episode.gap_m[-1] for episode in episodes if not episode.collided]),
    }
