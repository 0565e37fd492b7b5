"""The DAS data set: CARLA frames of one car, with poses and masks (Wang et al., CVPR 2021)."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputFileError, MisalignedDataError, first_line
from ..storage import PathLike
from .backend import Split, random_stream
from .frame import Actor, Frame
from .geometry import Camera, Pose
from .images import MOST_PIXELS, read_mask
from .mesh import ActorModel
from .render.rasterise import SAMPLES_PER_SIDE, rasterise, supersampled

_FOV_DEG = 90.0
_CENTRE_ABOVE_POSE_M = 0.2  # Of the car's bounding box, above the position that a frame records.
_LEAST_IOU = 0.95


class DasFolder:
    """The files in ``train/``, ``test/`` and ``masks/`` of a folder."""

    def __init__(self, root: PathLike, seed: int = 0) -> None:
        root = Path(root)
        if not root.is_dir():
            raise InputFileError(f"data: no such folder: {root}")
        folders = {folder.name.lower(): folder for folder in root.iterdir() if folder.is_dir()}
        if "masks" not in folders:
            raise InputFileError(f"data: {root} is not a DAS data set, which has train/, test/ and masks/")
        self._root, self._masks = root, _files(folders["masks"], ".png")
        self._files = {
            split: list(_files(folders.get(split), ".npz").values()) for split in ("train", "test")
        }
        # Neighbouring files show one place, so a subset must not be the first few.
        for files in self._files.values():
            files[:] = [files[index] for index in random_stream(seed, "data order").permutation(len(files))]

    def paths(self, split: str) -> list[Path]:
        if not self._files.get(split):
            raise InputFileError(f"data: no .npz frames in {self._root / split}")
        return self._files[split]

    def read_rgb(self, path: Path) -> np.ndarray:
        bgr = _read_array(path, "img", np.uint8)
        if bgr.ndim != 3 or bgr.shape[2] != 3 or not bgr.size:
            raise InputFileError(f"data: 'img' in {path} has shape {bgr.shape}, not (height, width, 3)")
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)

    def read_mask(self, path: Path) -> np.ndarray:
        if path.stem.lower() not in self._masks:
            raise InputFileError(f"data: {path} has no mask {self._root / 'masks' / path.stem}.png")
        return read_mask(self._masks[path.stem.lower()], "data")

    def read_silhouette(self, path: Path, size_wh: tuple[int, ...]) -> np.ndarray:
        return cv2.resize(self.read_mask(path), size_wh, interpolation=cv2.INTER_AREA) > 31


class DasFrames:
    """The frames of a DAS folder, with ``model`` standing where the car does."""

    def __init__(
        self, root: PathLike, model: ActorModel, seed: int = 0, renderer: str = "numba", device: str = "auto"
    ) -> None:
        self._folder, self._model = DasFolder(root, seed), model
        self._renderer, self._device = renderer, device

    def count(self, split: Split, most: int) -> int:
        return min(most, len(self._folder.paths(split)))

    def frames(
        self, split: Split, most: int, longest_side_px: int | None = None, start: int = 0
    ) -> Iterator[Frame]:
        for path in self._folder.paths(split)[start:most]:
            rgb, (actor, camera_pose) = self._folder.read_rgb(path), self._read_poses(path)
            camera = Camera.from_fov(camera_pose, rgb.shape[1], rgb.shape[0], _FOV_DEG).shrunk_to(
                longest_side_px
            )
            size = camera.width_px, camera.height_px
            rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
            instance_ids = self._folder.read_silhouette(path, size).astype(np.uint16)
            yield Frame(rgb, instance_ids, camera, (actor,), renderer=self._renderer, device=self._device)

    def check_alignment(self, split: Split, most: int) -> list[float]:
        """Each frame's IoU between its mask and the mesh's silhouette. Raises if one is too low."""
        overlaps = []
        for path in self._folder.paths(split)[:most]:
            (actor, camera_pose), mask = self._read_poses(path), self._folder.read_mask(path)
            height, width = mask.shape
            camera = Camera.from_fov(camera_pose, width, height, _FOV_DEG).seen_from(actor.pose)
            fragments = rasterise(
                [actor.model.mesh], supersampled(camera), renderer=self._renderer, device=self._device
            )
            hits = fragments.face_index >= 0
            ours = np.any(hits.reshape(height, SAMPLES_PER_SIDE, width, SAMPLES_PER_SIDE), axis=(1, 3))
            theirs = mask > 0
            union = max(1, int(np.count_nonzero(ours | theirs)))
            overlaps.append(int(np.count_nonzero(ours & theirs)) / union)
            # A distant car is mostly outline, where an error of one pixel must be allowed.
            outline = np.count_nonzero(theirs != cv2.erode(theirs.view(np.uint8), np.ones((3, 3), np.uint8)))
            least = min(_LEAST_IOU, max(0.8, 1 - int(outline) / union))
            if overlaps[-1] < least:
                raise MisalignedDataError(
                    f"data: the mesh does not line up with {path}: its silhouette overlaps the mask with "
                    f"IoU {overlaps[-1]:.3f}, below {least:.3f}; actor.mesh must be the car in these frames"
                )
        return overlaps

    def _read_poses(self, path: Path) -> tuple[Actor, Pose]:
        vehicle, camera = (_read_array(path, key, np.floating) for key in ("veh_trans", "cam_trans"))
        if not (vehicle.shape == camera.shape == (2, 3) and np.isfinite([vehicle, camera]).all()):
            raise InputFileError(
                f"data: 'veh_trans' and 'cam_trans' in {path} must be (2, 3) arrays of numbers"
            )
        ground_m = vehicle[0] + [0, 0, _CENTRE_ABOVE_POSE_M - self._model.mesh.size_m[2] / 2]
        actor = Actor(1, self._model, _from_carla(ground_m, pitch_deg=0, yaw_deg=vehicle[1, 1]))
        return actor, _from_carla(vehicle[0] + camera[0], pitch_deg=camera[1, 0], yaw_deg=camera[1, 1])


def _from_carla(position_m: np.ndarray, pitch_deg: float, yaw_deg: float) -> Pose:
    """CARLA's y points right, so y and yaw change sign."""
    return Pose.at(position_m[0], -position_m[1], position_m[2], -np.radians(yaw_deg), np.radians(pitch_deg))


def _files(folder: Path | None, suffix: str) -> dict[str, Path]:
    paths = sorted(folder.iterdir()) if folder else []
    return {
        path.stem.lower(): path for path in paths if path.suffix.lower() == suffix and path.name[0] != "."
    }


def _read_array(path: Path, key: str, kind: type[np.generic]) -> np.ndarray:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as member:
            if archive.getinfo(member.name).file_size > 4 * MOST_PIXELS:
                raise InputFileError(f"data: '{key}' in {path} has more than {MOST_PIXELS:,} pixels")
            array = np.lib.format.read_array(member, allow_pickle=False)
    except (OSError, ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputFileError(f"data: cannot read '{key}' from {path}: {first_line(error)}") from error
    if not np.issubdtype(array.dtype, kind):
        raise InputFileError(f"data: '{key}' in {path} has type {array.dtype}, not {kind.__name__}")
    return array
