"""The Gymnasium environment that replays nuScenes."""

import os
from dataclasses import replace

from ..sim.cast import Cast
from ..sim.mesh import ActorModel
from ..sim.settings import BackendSettings, WorldSettings
from ..storage import PathLike
from .driving import DrivingEnv


class NuScenesEnv(DrivingEnv):
    """Drive along a logged path towards an actor in its photos. Registered as ``camoloop/NuScenes-v0``.

    Spaces, reward, episode end and info are those of ``DrivingEnv``, but steering has no effect, and only
    the actor can be hit. See ``docs/nuscenes.md`` for what such a replay can show.

    ## Start
    The seed picks the scene and the place in it.

    ## Arguments
    ``root``: the folder that holds ``samples/`` and the tables. ``version``: of the tables, if there are
    several. Both default to those in ``world``. The others are as for ``DrivingEnv``.
    """

    def __init__(
        self,
        root: PathLike | None = None,
        version: str | None = None,
        world: WorldSettings | None = None,
        perception_hz: int = 10,
        model: ActorModel | Cast | None = None,
        render_mode: str | None = None,
    ) -> None:
        world = world or WorldSettings()
        world = replace(
            world,
            backend=BackendSettings("nuscenes", version or world.backend.version),
            backgrounds=os.fspath(root) if root else world.backgrounds,
        )
        super().__init__(world, perception_hz, model, render_mode)
