"""The backends that use real photos: nuScenes replayed, and the built-in street with photos for stills."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ...errors import InputFileError, SettingError
from ..backend import DriveState, Split
from ..builtin.backend import BuiltinBackend
from ..cast import Cast
from ..drive import Drive
from ..dynamics import Control, road_grip_m_s2
from ..frame import Frame
from ..geometry import Camera
from ..settings import WorldSettings
from .album import ROLE, TRAINING_CAMERA, Album
from .backdrop import scaled_to_width
from .folder import PhotoFolder
from .route import Route
from .stills import Stills
from .stretch import BUMPER, CENTRE, Stretch, choose_stretch
from .tables import Tables, versions_in


class StreetWithPhotos(BuiltinBackend):
    """A ``Backend`` whose still frames are drawn into photos, and whose drives are in the built-in street."""

    def __init__(self, settings: WorldSettings, cast: Cast, seed: int = 0) -> None:
        super().__init__(settings, cast, seed)
        root, version = _root(settings), settings.backend.version
        has_tables = version is not None or versions_in(root)
        album: Album = Tables(root, version) if has_tables else PhotoFolder(root, settings.camera)
        self._stills, self.notes = Stills(album, settings, cast, seed), album.notes

    def count(self, split: Split, most: int) -> int:
        return self._stills.count(split, most)

    def frames(
        self, split: Split, most: int, longest_side_px: int | None = None, start: int = 0
    ) -> Iterator[Frame]:
        return self._stills.frames(split, most, longest_side_px, start)


class NuScenesBackend(Stills):
    """A ``Backend`` that replays nuScenes: the driver sets the speed along a logged path."""

    _drive: Drive
    _stretch: Stretch

    def __init__(self, settings: WorldSettings, cast: Cast, seed: int = 0) -> None:
        self._tables = Tables(_root(settings), settings.backend.version)
        super().__init__(self._tables, settings, cast, seed)

    @property
    def calibration(self) -> Camera:
        return self._camera.seen_from(BUMPER)

    def reset(self, rng: np.random.Generator) -> DriveState:
        case, size_px = self._settings.case, (self._camera.width_px, self._camera.height_px)
        speed_m_s = rng.uniform(*case.speed_kmh) / 3.6
        self._drive = Drive(case, self._cast, rng, speed_m_s, (0.0, 0.0), road_grip_m_s2(wetness=0))
        self._stretch = choose_stretch(self._tables, self._drive, self._cast.size_m, case.headway_s, rng)
        self._camera = self._front_camera(self._stretch.route).resized(*size_px)
        return self._state

    def step(self, control: Control, duration_s: float) -> DriveState:
        self._drive.advance(replace(control, steering=0.0), duration_s)
        return self._state

    def capture(self) -> Frame:
        state, actor = self._drive.state, self._drive.actor
        backdrop = self._backdrops[self._stretch.photo(state.ego_pose)]
        vehicle = self._stretch.vehicle(state.ego_pose)
        pose = self._stretch.to_world(actor.pose).relative_to(vehicle)
        frame = backdrop.draw(actor.model, pose, self._camera, vehicle, self._settings)
        return replace(frame, time_s=state.time_s)

    def close(self) -> None:
        """Nothing is held open."""

    @property
    def _state(self) -> DriveState:
        state = self._drive.state
        return replace(state, ego_pose=self._stretch.vehicle(state.ego_pose).carrying(CENTRE))

    @cached_property
    def _camera(self) -> Camera:
        """In the vehicle's frame. Until a reset picks a scene, it is the first one's."""
        if not self._tables.drivable_scenes:
            raise InputFileError(
                f"{ROLE}: a drive needs photos from {TRAINING_CAMERA}; "
                f"unpack them into {self._tables.root / 'samples' / TRAINING_CAMERA}"
            )
        route = Route(*self._tables.log(self._tables.drivable_scenes[0]))
        return scaled_to_width(self._front_camera(route), self._settings.camera.width_px)

    def _front_camera(self, route: Route) -> Camera:
        return self._tables.shot(route.nearest_photo(0)).camera


def _root(settings: WorldSettings) -> Path:
    if not settings.backgrounds:
        raise SettingError(
            f"{ROLE}: backend=nuscenes needs {ROLE}=ROOT, the folder that holds samples/ and the tables"
        )
    root = Path(settings.backgrounds).expanduser()
    if not root.is_dir():
        raise InputFileError(f"{ROLE}: no such folder: {root}; name a nuScenes root or a folder of photos")
    return root
