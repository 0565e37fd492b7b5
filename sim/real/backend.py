"""The backends that use real photos: nuScenes replayed, and the built-in street with photos for stills."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ...errors import InputFileError, SettingError
from ..backend import DriveState, Split
from ..builtin.backend import BuiltinBackend
from ..cast import Cast
from ..drive import Drive
from ..dynamics import EGO_SIZE_M, Control, road_grip_m_s2
from ..frame import Frame
from ..geometry import Camera, Pose
from ..settings import WorldSettings
from .album import ROLE, TRAINING_CAMERA, Album
from .backdrop import scaled_to_width
from .folder import PhotoFolder
from .placing import box_corners_m, rectangles_in_view
from .route import Route
from .stills import Stills
from .tables import Tables, versions_in

_BUMPER = Pose.at(3.43)  # Of nuScenes' Renault Zoe, from its rear axle, where its frame starts.
_CENTRE = _BUMPER.carrying(Pose.at(-EGO_SIZE_M[0] / 2))
_STRETCHES_TRIED = 16
_LOOKS_PER_STRETCH = 5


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

    def frames(self, split: Split, most: int, longest_side_px: int | None = None) -> Iterator[Frame]:
        return self._stills.frames(split, most, longest_side_px)


@dataclass(frozen=True)
class _Stretch:
    """Where on a route a drive takes place."""

    route: Route
    meeting_m: float  # Along the route; x = 0 in the road's frame.

    def along_m(self, ego_on_road: Pose) -> float:
        """How far along the route the ego's rear axle is."""
        return float(self.meeting_m + ego_on_road.position_m[0] - _CENTRE.position_m[0])

    def to_world(self, on_road: Pose) -> Pose:
        return self.route.to_world(Pose.at(self.meeting_m).carrying(on_road))


class NuScenesBackend(Stills):
    """A ``Backend`` that replays nuScenes: the driver sets the speed along a logged path."""

    _drive: Drive
    _stretch: _Stretch

    def __init__(self, settings: WorldSettings, cast: Cast, seed: int = 0) -> None:
        self._tables = Tables(_root(settings), settings.backend.version)
        super().__init__(self._tables, settings, cast, seed)

    @property
    def calibration(self) -> Camera:
        return self._camera.seen_from(_BUMPER)

    def reset(self, rng: np.random.Generator) -> DriveState:
        case, size_px = self._settings.case, (self._camera.width_px, self._camera.height_px)
        speed_m_s = rng.uniform(*case.speed_kmh) / 3.6
        self._drive = Drive(case, self._cast, rng, speed_m_s, (0.0, 0.0), road_grip_m_s2(wetness=0))
        self._stretch = self._choose_stretch(rng)
        self._camera = self._front_camera(self._stretch.route).resized(*size_px)
        return self._state

    def step(self, control: Control, duration_s: float) -> DriveState:
        self._drive.advance(replace(control, steering=0.0), duration_s)
        return self._state

    def capture(self) -> Frame:
        state, actor, route = self._drive.state, self._drive.actor, self._stretch.route
        along_m = self._stretch.along_m(state.ego_pose)
        backdrop, vehicle = self._backdrops[route.nearest_photo(along_m)], route.pose_at(along_m)
        pose = self._stretch.to_world(actor.pose).relative_to(vehicle)
        frame = backdrop.draw(actor.model, pose, self._camera, vehicle, self._settings)
        return replace(frame, time_s=state.time_s)

    def close(self) -> None:
        """Nothing is held open."""

    @property
    def _state(self) -> DriveState:
        state = self._drive.state
        vehicle = self._stretch.route.pose_at(self._stretch.along_m(state.ego_pose))
        return replace(state, ego_pose=vehicle.carrying(_CENTRE))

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

    def _choose_stretch(self, rng: np.random.Generator) -> _Stretch:
        """The first faultless one of a few random stretches, or else the best."""
        scenes, tried = self._tables.drivable_scenes, []
        approach_m = _CENTRE.position_m[0] - self._drive.state.ego_pose.position_m[0]
        for _ in range(_STRETCHES_TRIED):
            route = Route(*self._tables.log(scenes[rng.integers(len(scenes))]))
            first_m, last_m = route.photographed_m
            stretch = _Stretch(route, rng.uniform(first_m, max(first_m, last_m - approach_m)) + approach_m)
            tried.append((self._faults(stretch, approach_m), stretch))
            if not any(tried[-1][0]):
                break
        return min(tried, key=lambda each: each[0])[1]

    def _faults(self, stretch: _Stretch, approach_m: float) -> tuple[float, int, bool]:
        """The worst first: objects in the actor's way, a bend (m), and photos that end early.

        They are rounded, so that stretches which are about as good are equally likely.
        """
        route, size_m, blocked, bend_m = stretch.route, self._cast.size_m, [], 0.0
        last_look_m = min(approach_m, _BUMPER.position_m[0] + size_m[0])
        for to_go_m in np.linspace(approach_m, last_look_m, _LOOKS_PER_STRETCH):
            along_m = stretch.meeting_m - to_go_m
            pose = route.pose_at(stretch.meeting_m).relative_to(route.pose_at(along_m))
            bend_m, shot = (
                max(bend_m, abs(pose.position_m[1])),
                self._tables.shot(route.nearest_photo(along_m)),
            )
            if shot.boxes:
                corners_m = box_corners_m(pose.position_m[None], np.array([pose.yaw_rad]), size_m)
                range_m = np.linalg.norm(pose.position_m[None, :2] - shot.camera.pose.position_m[:2], axis=1)
                xyxy, _ = rectangles_in_view(shot.camera, corners_m)
                hidden, _ = shot.boxes.seen_by(shot.camera).overlaps(xyxy, range_m)
                blocked.append(hidden[0] if shot.boxes.has_room_for(pose, size_m) else 1.0)
        ends_early = route.photographed_m[1] < stretch.meeting_m - approach_m / 2
        return round(sum(blocked) / _LOOKS_PER_STRETCH, 1), round(bend_m), ends_early


def _root(settings: WorldSettings) -> Path:
    if not settings.backgrounds:
        raise SettingError(
            f"{ROLE}: backend=nuscenes needs {ROLE}=ROOT, the folder that holds samples/ and the tables"
        )
    root = Path(settings.backgrounds).expanduser()
    if not root.is_dir():
        raise InputFileError(f"{ROLE}: no such folder: {root}; name a nuScenes root or a folder of photos")
    return root
