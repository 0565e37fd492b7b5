"""nuScenes' tables, read through the devkit and put into our conventions."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ...checks import suggestion
from ...errors import InputFileError, SettingError, first_line
from ...extras import import_extra
from ..backend import Split
from ..geometry import Camera, Pose
from .album import CAMERA_SPLIT, ROLE, TRAINING_CAMERA, Shot, split_of
from .boxes import Boxes
from .sun import towards_sun

Record = dict[str, Any]

_OUR_AXES = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])  # Forward, left and up, in right, down and forward.
_LATITUDE_AND_LONGITUDE_DEG = {"boston": (42.34, -71.05), "singapore": (1.30, 103.79)}
_CLASS_OF_PREFIX = {
    "human": "person",
    "vehicle.bus": "bus",
    "vehicle.construction": "truck",
    "vehicle.trailer": "truck",
    "vehicle.emergency.ambulance": "truck",
    "vehicle.emergency.police": "car",
    "movable_object.trafficcone": "traffic cone",
}
"""Any other category is named by its last part."""


def versions_in(root: Path) -> list[str]:
    """The folders of tables in a root, whole or not."""
    return sorted(
        {
            path.parent.name
            for pattern in ("*/sample_data.json", "v1.0*/*.json")
            for path in root.glob(pattern)
        }
    )


def _choose_version(root: Path, version: str | None) -> str:
    versions = versions_in(root)
    if not versions:
        nearby = [
            folder for folder in (*root.absolute().parents[:2], *root.glob("*/")) if versions_in(folder)
        ]
        remedy = (
            f"did you mean {ROLE}={nearby[0]}?"
            if nearby
            else "unpack the metadata there, or use photos alone with backend=builtin and no backend.version"
        )
        raise InputFileError(f"{ROLE}: {root} has no nuScenes tables, such as v1.0-mini/scene.json; {remedy}")
    if version is None and len(versions) > 1:
        raise SettingError(f"backend.version: {root} holds {', '.join(versions)}; set it to one of them")
    if version not in (None, *versions):
        raise SettingError(
            f"backend.version: {root} has no '{version}'; {suggestion(str(version), versions)}"
        )
    return version or versions[0]


class Tables:
    """An ``Album`` of the photos that are on disk. A key is a ``sample_data`` token."""

    def __init__(self, root: Path, version: str | None) -> None:
        self.root, self._version = root, _choose_version(root, version)
        files = sorted((root / self._version).glob("*.json"))
        stamp = tuple((file.name, file.stat().st_mtime_ns) for file in files if file.exists())
        import_extra("nuscenes")
        with self._reading():
            self._devkit = _load(root.resolve(), self._version, stamp)
            self._index()

    def shot(self, key: str) -> Shot:
        with self._reading():
            row = self._devkit.get("sample_data", key)
            scene, vehicle = self._devkit.get("scene", self._scene_token(row)), self._vehicle(row)
            city = self._devkit.get("log", scene["log_token"]).get("location", "").partition("-")[0]
            place_deg = _LATITUDE_AND_LONGITUDE_DEG.get(city)
            return Shot(
                row["filename"],
                self.root / row["filename"],
                _camera(self._devkit.get("calibrated_sensor", row["calibrated_sensor_token"]), row),
                vehicle,
                self._boxes(key, vehicle) if scene["token"] in self._annotated_scenes else None,
                towards_sun(row["timestamp"] / 1e6, *place_deg) @ vehicle.rotation if place_deg else None,
            )

    def log(self, scene_token: str) -> tuple[list[Pose], list[str | None]]:
        """The vehicle's pose at each front picture of a scene, and that picture's key if it is on disk."""
        with self._reading():
            rows = sorted(self._front_rows[scene_token], key=lambda row: row["timestamp"])
            keys = [row["token"] if row["token"] in self._on_disk else None for row in rows]
            return list(map(self._vehicle, rows)), keys

    def _index(self) -> None:
        """One pass over the rows, and one listing of each folder."""
        listing = cache(lambda folder: _names_in(self.root / folder))
        self._front_rows: dict[str, list[Record]] = defaultdict(list)
        self._on_disk: set[str] = set()
        self.splits: dict[Split, list[str]] = {"train": [], "test": []}
        drivable, missing = set(), 0
        for row in self._devkit.sample_data:
            is_front = row["channel"] == TRAINING_CAMERA
            if row["sensor_modality"] != "camera" or not (is_front or row["is_key_frame"]):
                continue
            folder, _, name = row["filename"].rpartition("/")
            is_on_disk = name in listing(folder)
            if is_front:
                self._front_rows[self._scene_token(row)].append(row)
            if is_front and is_on_disk:
                self._on_disk.add(row["token"])
                drivable.add(self._scene_token(row))
            if row["is_key_frame"] and is_on_disk:
                self.splits[split_of(row["channel"])].append(row["token"])
            missing += row["is_key_frame"] and not is_on_disk
        if not (drivable or self.splits["test"]):
            raise InputFileError(
                f"{ROLE}: none of the photos that {self._version} lists is in {self.root}; "
                f"unpack them there, so that it holds samples/{TRAINING_CAMERA}"
            )
        self.drivable_scenes: Sequence[str] = sorted(drivable)
        self._annotated_scenes = {sample["scene_token"] for sample in self._devkit.sample if sample["anns"]}
        self.notes: dict[str, str | int] = {
            "kind": "nuScenes tables",
            "version": self._version,
            "train photos": len(self.splits["train"]),
            "test photos": len(self.splits["test"]),
            "missing photos": missing,
            "drivable scenes": len(drivable),
            "annotated": f"{len(self._annotated_scenes)} of {len(self._devkit.scene)} scenes",
            "split": CAMERA_SPLIT,
        }

    def _scene_token(self, row: Record) -> str:
        return self._devkit.get("sample", row["sample_token"])["scene_token"]

    def _vehicle(self, row: Record) -> Pose:
        return _pose(self._devkit.get("ego_pose", row["ego_pose_token"]))

    def _boxes(self, key: str, vehicle: Pose) -> Boxes:
        """The devkit interpolates the boxes of a picture between two samples."""
        boxes = self._devkit.get_boxes(key)
        if not boxes:
            return Boxes()
        rotation = vehicle.rotation.T @ _rotation([box.orientation.elements for box in boxes])
        size_m = _finite([box.wlh for box in boxes])[:, [1, 0, 2]]
        centre_m = (_finite([box.center for box in boxes]) - vehicle.position_m) @ vehicle.rotation
        return Boxes(
            centre_m - rotation[:, :, 2] * size_m[:, 2:] / 2,
            rotation,
            size_m,
            np.array([_class_name(box.name) for box in boxes]),
            np.array([self._has_rider(box.token) for box in boxes]),
        )

    def _has_rider(self, annotation_token: str) -> bool:
        tokens = self._devkit.get("sample_annotation", annotation_token)["attribute_tokens"]
        return any(self._devkit.get("attribute", token)["name"] == "cycle.with_rider" for token in tokens)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """The devkit checks little, and reports what it does check with bare exceptions of many kinds."""
        try:
            yield
        except (InputFileError, MemoryError):
            raise
        except Exception as error:
            raise InputFileError(
                f"{ROLE}: the tables in {self.root / self._version} are damaged or incomplete "
                f"({type(error).__name__}: {first_line(error)}); unpack the metadata again, with maps/"
            ) from error


@lru_cache(maxsize=1)
def _load(root: Path, version: str, stamp: object) -> Any:
    """The full tables take long to load, so the latest are kept until their files' ``stamp`` changes."""
    return import_extra("nuscenes").NuScenes(version, str(root), verbose=False)


def _names_in(folder: Path) -> set[str]:
    return set(os.listdir(folder)) if folder.is_dir() else set()  # noqa: PTH208 (a Path for each is slow)


def _finite(numbers: Any) -> np.ndarray:
    return np.asarray_chkfinite(numbers, float)


def _rotation(wxyz: Any) -> np.ndarray:
    return Rotation.from_quat(np.roll(_finite(wxyz), -1, axis=-1)).as_matrix()


def _pose(record: Record) -> Pose:
    return Pose(_finite(record["translation"]).reshape(3), _rotation(record["rotation"]))


def _camera(calibration: Record, row: Record) -> Camera:
    (focal_x, _, centre_x), (_, focal_y, centre_y), _ = _finite(calibration["camera_intrinsic"]).tolist()
    if min(focal_x, focal_y, row["width"], row["height"]) <= 0:
        raise ValueError(f"{row['filename']} has no size or no focal length")
    pose = _pose(calibration).carrying(Pose(np.zeros(3), _OUR_AXES))
    # The devkit puts the first pixel's centre at (0, 0).
    return Camera(pose, row["width"], row["height"], (focal_x, focal_y), (centre_x + 0.5, centre_y + 0.5))


def _class_name(category: str) -> str:
    names = (name for prefix, name in _CLASS_OF_PREFIX.items() if category.startswith(prefix))
    return next(names, category.rpartition(".")[2].replace("_", " "))
