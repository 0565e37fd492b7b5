"""Test whether a painted car or a printed shirt fools a detector, and whether its car then crashes."""

import os

import gymnasium

__version__ = "0.3.0"

# conda's OpenCV lets OpenMP drop threads on a busy machine, and torch's convolutions then wait for ever.
os.environ.setdefault("OPENCV_FOR_OPENMP_DYNAMIC_DISABLE", "1")

gymnasium.register("camoloop/Street-v0", entry_point="camoloop.envs.driving:DrivingEnv")
gymnasium.register("camoloop/NuScenes-v0", entry_point="camoloop.envs.replay:NuScenesEnv")
