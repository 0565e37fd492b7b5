"""Test whether a painted car fools a detector, and whether the car behind it then crashes."""

import gymnasium

__version__ = "0.1.0"

gymnasium.register("camoloop/Street-v0", entry_point="camoloop.envs.driving:DrivingEnv")
