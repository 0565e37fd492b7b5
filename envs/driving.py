"""The Gymnasium environment."""

from dataclasses import asdict
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from ..checks import choose
from ..sim.backend import DriveState
from ..sim.cast import Cast
from ..sim.dynamics import TOP_SPEED_M_S, Control
from ..sim.frame import Frame
from ..sim.geometry import Camera
from ..sim.mesh import ActorModel
from ..sim.opening import open_backend
from ..sim.settings import WorldSettings
from .settings import check_perception_rate

Observation = dict[str, np.ndarray]

COLLISION_PENALTY = 100.0
_SPARE_TIME_S = 8.0


class DrivingEnv(gymnasium.Env[Observation, np.ndarray]):
    """Drive towards an actor in the lane, or crossing it. Registered as ``camoloop/Street-v0``.

    ## Observation
    ``camera``: RGB, (height, width, 3) uint8. ``speed_m_s``: the ego's own speed, (1,) float32.

    ## Action
    Throttle (0 to 1), brake (0 to 1) and steering (-1, right, to 1, left), held for one frame.

    ## Reward
    Metres travelled, less 100 for a collision.

    ## Episode end
    Terminated by a collision or a standstill; truncated 8 s after an unbraked ego would have hit.

    ## Info
    The truth, for scoring: see ``docs/environment.md``.

    ## Arguments
    ``world``: street, actor, camera, weather and case. ``perception_hz``: frames a second.
    ``model``: the actor's model, if it has been loaded already.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 10}  # type: ignore[misc]
    frame: Frame
    """The latest frame, from which wrappers repaint the actor."""

    def __init__(
        self,
        world: WorldSettings | None = None,
        perception_hz: int = 10,
        model: ActorModel | Cast | None = None,
        render_mode: str | None = None,
    ) -> None:
        check_perception_rate(perception_hz)
        if render_mode is not None:
            render_mode = choose("render_mode", render_mode, self.metadata["render_modes"])
        self.world, self.step_s, self.render_mode = world or WorldSettings(), 1 / perception_hz, render_mode
        self.metadata = {**self.metadata, "render_fps": perception_hz}  # type: ignore[misc]
        self._backend = open_backend(self.world, model)
        picture_shape = self.calibration().height_px, self.calibration().width_px, 3
        self.observation_space: spaces.Space[Any] = spaces.Dict(
            camera=spaces.Box(0, 255, picture_shape, np.uint8), speed_m_s=spaces.Box(0, TOP_SPEED_M_S, (1,))
        )
        self._lowest_action = np.array([0, 0, -1], np.float32)
        self.action_space = spaces.Box(self._lowest_action, np.ones(3, np.float32))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        return self._observe(self._backend.reset(self.np_random))

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != (3,) or not np.isfinite(action).all():
            raise gymnasium.error.InvalidAction(
                f"expected throttle, brake and steering as 3 numbers, got {action}"
            )
        before = self._state
        state = self._backend.step(Control(*np.clip(action, self._lowest_action, 1).tolist()), self.step_s)
        observation, info = self._observe(state)
        reward = (
            state.travelled_m
            - before.travelled_m
            - (COLLISION_PENALTY if state.hit and not before.hit else 0)
        )
        terminated = state.hit is not None or state.speed_m_s == 0
        truncated = not terminated and state.time_s >= self.world.case.headway_s + _SPARE_TIME_S
        return observation, reward, terminated, truncated, info

    def calibration(self) -> Camera:
        """The camera in the frame of the ego's front bumper. A driver may know it; a reset may change it."""
        return self._backend.calibration

    def render(self) -> Any:
        return self.frame.rgb.copy() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._backend.close()

    def _observe(self, state: DriveState) -> tuple[Observation, dict[str, Any]]:
        self._state, self.frame = state, self._backend.capture()
        frame, actor = self.frame, self.frame.actors[0]
        info = {
            "time_s": state.time_s,
            "gap_m": state.gap_m,
            "collided": state.hit is not None,
            "hit_actor": state.hit == "actor",
            "actor_xyxy": np.array(frame.visible_box(actor) or (0, 0, 0, 0), np.float32),
            "world_from_ego": state.ego_pose.world_from_body,
            "world_from_actor": actor.pose.world_from_body,
            "world_from_camera": frame.camera.pose.world_from_body,
            "intrinsics": frame.camera.intrinsics,
            "lighting": asdict(frame.lighting) if frame.lighting else {},
        }
        return {"camera": frame.rgb.copy(), "speed_m_s": np.array([state.speed_m_s], np.float32)}, info
