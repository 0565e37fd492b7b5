"""The user's BVH clips, as cycles that a distance can drive."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.ndimage import percentile_filter
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from ...errors import InputFileError
from ...storage import existing_file
from ..datasets.files import files_under, with_suffix
from .bvh import ROLE, BvhError, Recording, read_bvh
from .gaits import Bearing
from .retargeting import Take, retarget
from .skeleton import (
    HALF_HIPS_LEGS,
    LEFT,
    SIDES,
    SOLE_LEGS,
    THIGH_LEGS,
    TYPICAL_LEG_M,
    UP,
    Bone,
    Posture,
    joint_positions,
    pitch,
    roll,
    yaw,
)

MOST_CLIPS = 500
SHORTEST_S = 0.3
_FRAME_S = 1 / 60  # Quicker clips are thinned to about this.
_MOST_END_FRAMES = 600  # How far from each end to look for where the loop should close.
_GROUNDED_LEGS = 0.03  # A sole so near the floor is on it: recordings are no more exact.
_SLOWEST_LEGS_S = 0.05  # A pause has to take some distance, or it would be skipped.


@dataclass(frozen=True, eq=False)
class Clip:
    """A ``Motion`` whose last frame is its first again."""

    rotations: np.ndarray  # (frames, bones, 3, 3)
    lifts_legs: np.ndarray  # (frames,)
    travelled_legs: np.ndarray  # (frames,), ascending from 0
    speed_m_s: float  # With legs of typical length.
    habits: np.ndarray | None = None  # (bones, 3, 3), one person's own turn of each bone

    @property
    def cycle_legs(self) -> float:
        return self.travelled_legs[-1]

    def personal(
        self, rng: np.random.Generator, bearing: Bearing, leg_m: float, speed_m_s: float | None
    ) -> "Clip":
        """This clip with a person's own carriage of head and arms. The steps stay as they were recorded."""
        habits = np.tile(np.eye(3), (len(Bone), 1, 1))
        habits[Bone.HEAD] = yaw(bearing.gaze_deg) @ pitch(bearing.nod_deg - 4)
        for side in SIDES:
            habits[side.arm_bones] = roll(side.sign * (bearing.arms_out_deg - 6)) @ pitch(rng.normal(0, 2))
        return replace(self, habits=habits)

    def at(self, phase: float) -> Posture:
        place = np.interp(phase * self.cycle_legs, self.travelled_legs, np.arange(len(self.rotations)))
        frame = min(int(place), len(self.rotations) - 2)
        before, after = (Posture(self.rotations[at], self.lifts_legs[at]) for at in (frame, frame + 1))
        rotations, lift_legs = before.towards(after, float(place) - frame)
        return Posture(rotations if self.habits is None else self.habits @ rotations, lift_legs)


def load_clips(places: Iterable[str]) -> list[Clip]:
    """The clips in files, and in folders at any depth."""
    paths: list[Path] = []
    for place in (Path(each).expanduser() for each in places):
        if not place.is_dir():
            paths.append(existing_file(place, ROLE))
        elif found := with_suffix(files_under(place), ".bvh"):
            paths += found
        else:
            raise InputFileError(f"{ROLE}: {place} holds no .bvh file; name a clip, or a folder of them")
    if len(paths) > MOST_CLIPS:
        raise InputFileError(f"{ROLE}: {len(paths):,} clips are too many; choose at most {MOST_CLIPS}")
    return [load_clip(path) for path in paths]


def load_clip(path: Path) -> Clip:
    try:
        recording = _usable_part(read_bvh(path))
        take = _looped(retarget(recording))
    except BvhError as error:
        raise InputFileError(f"{ROLE}: {path}: {error}") from error
    rotations, lifts_legs = take.rotations, _lifts_legs(take, recording.frame_s)
    advances_legs = _advances_legs(rotations, lifts_legs).clip(_SLOWEST_LEGS_S * recording.frame_s)
    speed_m_s = advances_legs.mean() / recording.frame_s * TYPICAL_LEG_M
    return Clip(rotations, lifts_legs, np.append(0, advances_legs.cumsum()), speed_m_s)


def _usable_part(recording: Recording) -> Recording:
    """Without the T pose that many converters put first, and with no more frames than are needed."""
    columns = [at for joint in recording.joints for name, at in joint.columns.items() if "rotation" in name]
    changes_deg = np.abs((np.diff(recording.values[:, columns], axis=0) + 180) % 360 - 180).sum(axis=1)
    first = int(changes_deg[0] > 30 + 4 * np.median(changes_deg))
    step = max(1, round(_FRAME_S / recording.frame_s))
    values, frame_s = recording.values[first::step], recording.frame_s * step
    if len(values) < 4 or len(values) * frame_s < SHORTEST_S:
        raise BvhError(f"it has under 4 frames or {SHORTEST_S} s of motion; use a clip of two steps or more")
    return replace(recording, values=values, frame_s=frame_s)


def _soles_legs(rotations: np.ndarray) -> np.ndarray:
    """Heels and toes (frames, 4, 3) of typical legs, from the pelvis."""
    rest = np.zeros((len(Bone), 3))
    for side in SIDES:
        rest[side.leg_bones] = side.sign * HALF_HIPS_LEGS * LEFT - np.outer([0, THIGH_LEGS, 1], UP)
    feet = [side.foot for side in SIDES]
    soles = joint_positions(rest, rotations)[:, feet, None] + SOLE_LEGS @ rotations[:, feet].swapaxes(2, 3)
    return soles.reshape(-1, 4, 3)


def _lifts_legs(take: Take, frame_s: float) -> np.ndarray:
    """The floor is where the lowest sole often is within a step or so, which levels slopes and drift."""
    lowest = (take.hips_z_legs + _soles_legs(take.rotations)[..., 2].min(axis=1))[:-1]
    floor = percentile_filter(lowest, 20, min(round(0.6 / frame_s), len(lowest)), mode="wrap")
    lifts_legs = (lowest - floor - _GROUNDED_LEGS).clip(0)
    return np.append(lifts_legs, lifts_legs[0])


def _looped(take: Take) -> Take:
    """Cut between the most alike frames near the two ends, and spread what differs over the whole."""
    flat = take.rotations.reshape(len(take.rotations), -1)
    states, span = np.hstack([flat, 4 * np.gradient(flat, axis=0)]), min(len(flat) // 3, _MOST_END_FRAMES)
    first, from_end = np.unravel_index(cdist(states[:span], states[::-1][:span]).argmin(), (span, span))
    rotations, hips_z_legs = (each[first : len(flat) - from_end] for each in take)
    shares = np.linspace(0, 1, len(rotations))
    misfits = Rotation.from_matrix(rotations[0] @ rotations[-1].swapaxes(1, 2)).as_rotvec()
    # Half goes to each end, so that no frame is changed by more.
    mending = Rotation.from_rotvec(((shares - 0.5)[:, None, None] * misfits).reshape(-1, 3)).as_matrix()
    level_legs = hips_z_legs + shares * (hips_z_legs[0] - hips_z_legs[-1])
    return Take(mending.reshape(rotations.shape) @ rotations, level_legs)


def _advances_legs(rotations: np.ndarray, lifts_legs: np.ndarray) -> np.ndarray:
    """How far the body goes from each frame to the next if the sole that carries it does not slide.

    The feet tell this on any legs, and in clips that run on the spot, where the root's travel would not.
    """
    soles = _soles_legs(rotations)
    backwards, heights = -np.diff(soles[..., 0], axis=0), soles[1:, :, 2] + soles[:-1, :, 2]
    is_low = heights < heights.min(axis=1, keepdims=True) + 2 * _GROUNDED_LEGS
    advances = np.where(is_low, backwards, -np.inf).max(axis=1)
    grounded = lifts_legs[1:] + lifts_legs[:-1] == 0
    if grounded.any():  # In flight, no sole tells the speed, and little changes it.
        advances[~grounded] = np.median(advances[grounded])
    return advances
