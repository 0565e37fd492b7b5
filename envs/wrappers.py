"""Wrappers that change what the camera delivers."""

from collections.abc import Callable
from typing import Any, cast

import gymnasium
import numpy as np

from ..sim.render.bake import bake
from ..sim.render.paint import MipMap, paint_rgb
from ..sim.textures import Texture
from ..storage import PathLike
from .driving import DrivingEnv, Observation


class PaintActor(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """Show the actor in a texture or a PNG file. Apply it before other picture wrappers."""

    def __init__(self, env: gymnasium.Env[Observation, np.ndarray], texture: Texture | PathLike) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, texture=texture)
        gymnasium.ObservationWrapper.__init__(self, env)
        self._texture = texture if isinstance(texture, Texture) else Texture.load(texture)
        self._mipmap = MipMap(self._texture.to_tensor())

    def observation(self, observation: Observation) -> Observation:
        return {**observation, "camera": self._painted()}

    def render(self) -> Any:
        return self._painted() if self.render_mode == "rgb_array" else super().render()

    def _painted(self) -> np.ndarray:
        frame = cast(DrivingEnv, self.unwrapped).frame
        self._texture.check_fits(model := frame.actors[0].model)
        return paint_rgb(bake(frame, self._texture.repeat_m(model)), self._mipmap)


class Purify(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """Pass the camera's picture through a purifier, or any function that keeps its shape and type.

    ``render`` still shows the picture as the camera took it.
    """

    def __init__(
        self, env: gymnasium.Env[Observation, np.ndarray], purifier: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        # A purifier may hold a large network.
        gymnasium.utils.RecordConstructorArgs.__init__(self, purifier=purifier, _disable_deepcopy=True)
        gymnasium.ObservationWrapper.__init__(self, env)
        self._purifier = purifier

    def observation(self, observation: Observation) -> Observation:
        return {**observation, "camera": self._purifier(observation["camera"])}
