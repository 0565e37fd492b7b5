"""A plain folder of photos, whose cameras have to be assumed."""

import hashlib
import math
import re
from pathlib import Path

from ...errors import InputFileError
from ..backend import Split
from ..datasets.files import files_under, folded, with_suffix
from ..geometry import Camera, Pose
from ..images import PICTURE_SUFFIXES
from ..settings import CameraSettings
from .album import CAMERA_SPLIT, ROLE, Shot, split_of

_CAMERA_NAME = re.compile(r"(?<![A-Z])CAM_(FRONT|BACK)(_LEFT|_RIGHT)?(?![A-Z])")
_TYPICAL_SIZE_PX = 1600, 900
# Means over nuScenes' two vehicles: position (m), yaw and pitch (degrees), focal length and centre (px).
_TYPICAL_CAMERAS = {
    "CAM_FRONT": ((1.71, 0.01, 1.50), (0.5, 0.1), 1260, (822, 481)),
    "CAM_FRONT_LEFT": ((1.55, 0.50, 1.51), (55.2, 0.6), 1265, (827, 466)),
    "CAM_FRONT_RIGHT": ((1.57, -0.50, 1.51), (-57.0, -0.2), 1259, (813, 474)),
    "CAM_BACK": ((0.04, 0.01, 1.57), (179.7, 0.7), 803, (844, 480)),
    "CAM_BACK_LEFT": ((1.04, 0.48, 1.58), (108.6, 0.1), 1256, (811, 480)),
    "CAM_BACK_RIGHT": ((1.04, -0.47, 1.56), (-111.7, -0.1), 1255, (816, 482)),
}
_NAME_SPLIT = "half each, by a hash of the file's name"


class PhotoFolder:
    """An ``Album`` of all the pictures under a folder. A key is a path from that folder."""

    def __init__(self, root: Path, lens: CameraSettings) -> None:
        self.root = root
        self._level_camera = Camera.from_fov(Pose.at(z_m=lens.height_m), *_TYPICAL_SIZE_PX, lens.fov_deg)
        paths = with_suffix(files_under(root), *PICTURE_SUFFIXES)
        self._camera_names = {path.relative_to(root).as_posix(): _camera_name(path) for path in paths}
        if not paths:
            raise InputFileError(
                f"{ROLE}: {root} holds no photos ({', '.join(PICTURE_SUFFIXES)}) and no nuScenes tables"
            )
        named = {key: name for key, name in self._camera_names.items() if name}
        # Beside nuScenes' photos lie its maps, which are pictures too.
        others = [
            key for key in self._camera_names if key not in named and not (named and "/maps/" in f"/{key}")
        ]
        self.splits = _split_by_name(others)
        for key, name in named.items():
            self.splits[split_of(name)].append(key)
        self.notes: dict[str, str | int] = {
            "kind": "folder of photos",
            "train photos": len(self.splits["train"]),
            "test photos": len(self.splits["test"]),
            "annotated": "no",
            "split": "; ".join(rule for rule, keys in ((CAMERA_SPLIT, named), (_NAME_SPLIT, others)) if keys),
        }

    def shot(self, key: str) -> Shot:
        name = self._camera_names[key]
        return Shot(key, self.root / key, _typical_camera(name) if name else self._level_camera)


def _camera_name(path: Path) -> str | None:
    """The nuScenes camera that a file's name, or else its folder's, mentions."""
    found = _CAMERA_NAME.search(f"{path.name}/{path.absolute().parent.name}".upper())
    return found[0] if found else None


def _typical_camera(name: str) -> Camera:
    (x_m, y_m, z_m), (yaw_deg, pitch_deg), focal_px, centre_px = _TYPICAL_CAMERAS[name]
    pose = Pose.at(x_m, y_m, z_m, math.radians(yaw_deg), math.radians(pitch_deg))
    return Camera(pose, *_TYPICAL_SIZE_PX, (focal_px, focal_px), centre_px)


def _split_by_name(keys: list[str]) -> dict[Split, list[str]]:
    """A photo keeps its split when others come and go, except that two photos never leave a split empty."""
    ranked = sorted((hashlib.sha256(ascii(folded(Path(key).name)).encode()).digest(), key) for key in keys)
    train_count = sum(digest[0] < 128 for digest, _ in ranked)
    if len(keys) > 1:
        train_count = min(max(train_count, 1), len(keys) - 1)
    keys = [key for _, key in ranked]
    return {"train": keys[:train_count], "test": keys[train_count:]}
