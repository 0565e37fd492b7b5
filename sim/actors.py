"""The model of the actor under test: a built-in car, or the user's OBJ file."""

import hashlib
import io
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..errors import InputFileError, first_line
from ..storage import PathLike, existing_file
from .builtin.car import build_car
from .colour import LINEAR_FROM_BYTE
from .images import read_mask
from .mesh import CAR_PAINT, ActorModel, Mesh, area_vectors, unit
from .settings import ActorSettings

MOST_TRIANGLES = 2_000_000
MOST_MESH_BYTES = 400_000_000
_MASK_PRECISION_M = 0.02
_MASK_PROBES = (
    np.array([[2, 2, 2], [4, 1, 1], [1, 4, 1], [1, 1, 4], [1, 2.5, 2.5], [2.5, 1, 2.5], [2.5, 2.5, 1]]) / 6
)


def load_actor(settings: ActorSettings) -> ActorModel:
    if settings.mesh is None:
        return build_car(settings.style, settings.paint_parts)
    return load_mesh(settings.mesh, settings.paint_mask, settings.length_m)


def load_mesh(
    path: PathLike, paint_mask: PathLike | None = None, length_m: float | None = None
) -> ActorModel:
    """Read an OBJ file with UVs, z up and its nose along +x, in metres unless ``length_m`` scales it.

    Without a mask, the paintable faces are those to which the UV layout gives full resolution:
    a layout made for a wrap shrinks glass, wheels and interior into its corners.
    """
    corners, albedo = _read_obj(existing_file(path, "actor.mesh"))
    corners[..., :3] = _stood_on_origin(corners[..., :3], length_m, path)
    layout = np.round(corners[..., 6:] * 4096).astype("<i4")
    layout_id = f"mesh-{hashlib.sha256(layout.tobytes()).hexdigest()[:16]}"
    if paint_mask is None:
        paintable = _at_full_resolution(corners)
    else:
        corners, parent, paintable = _cut_along_mask(corners, read_mask(paint_mask, "actor.paint_mask") > 127)
        albedo = albedo[parent]
    if not paintable.any():
        raise InputFileError(f"actor.paint_mask: {paint_mask} is white on no face of the mesh")
    finish = np.tile(CAR_PAINT, (len(corners), 1))
    finish[:, :3] = albedo
    mesh = Mesh(corners[..., :3], unit(corners[..., 3:6]), finish)
    return ActorModel(
        mesh, np.ascontiguousarray(corners[..., 6:], np.float32), paintable, paintable, layout_id
    )


def _read_obj(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Position, normal and UV of each corner (faces, 3, 8), and each face's albedo (faces, 3)."""
    import trimesh  # Slow to import, and not needed for the built-in car.

    if path.suffix.lower() != ".obj":
        raise InputFileError(f"actor.mesh: {path} is not an OBJ file")
    if path.stat().st_size > MOST_MESH_BYTES:
        raise InputFileError(f"actor.mesh: {path} is larger than {MOST_MESH_BYTES // 10**6} MB")
    # trimesh finds a keyword only at the very start of a line, and only before a space.
    lines = path.read_text(encoding="utf-8-sig", errors="replace").replace("\t", " ").splitlines()
    text = io.StringIO("\n".join(line.strip() for line in lines))
    try:
        scene = trimesh.load_scene(
            text, "obj", resolver=trimesh.resolvers.FilePathResolver(str(path)), process=False
        )
    except (ValueError, IndexError, KeyError, TypeError) as error:
        raise InputFileError(f"actor.mesh: {path} is not a readable OBJ file: {first_line(error)}") from error
    # Sorted, because the layout's id must not depend on the order in which trimesh lists materials.
    parts = [
        part
        for _, part in sorted(scene.geometry.items())
        if isinstance(part, trimesh.Trimesh) and len(part.faces)
    ]
    if not 0 < sum(len(part.faces) for part in parts) <= MOST_TRIANGLES:
        raise InputFileError(f"actor.mesh: {path} must have from 1 to {MOST_TRIANGLES:,} triangles")
    corners, albedo = (np.concatenate(arrays) for arrays in zip(*map(_part_arrays, parts), strict=True))
    if not np.isfinite(corners).all():
        raise InputFileError(f"actor.mesh: {path} has coordinates that are not numbers")
    if not _uv_areas(corners).any():
        raise InputFileError(f"actor.mesh: {path} has no UV coordinates; unwrap it first")
    if np.abs(corners[..., 6:] - 0.5).max() > 0.51:
        raise InputFileError(f"actor.mesh: {path} has UV coordinates outside 0 to 1; unwrap it into one tile")
    return corners, albedo


def _part_arrays(part: Any) -> tuple[np.ndarray, np.ndarray]:
    uv = getattr(part.visual, "uv", None)
    uv = np.zeros((len(part.vertices), 2)) if uv is None else uv * [1, -1] + [0, 1]  # OBJ counts v upwards.
    corners = np.hstack([part.vertices, part.vertex_normals, uv])[part.faces]
    material = getattr(part.visual, "material", None)
    image = getattr(material, "image", None)
    if image is not None:
        return corners, LINEAR_FROM_BYTE[
            _look_up(np.asarray(image.convert("RGB")), corners[..., 6:].mean(axis=1))
        ]
    return corners, np.tile(
        LINEAR_FROM_BYTE[getattr(material, "main_color", [102] * 3)[:3]], (len(corners), 1)
    )


def _stood_on_origin(corners_m: np.ndarray, length_m: float | None, path: PathLike) -> np.ndarray:
    low, high = corners_m.min(axis=(0, 1)), corners_m.max(axis=(0, 1))
    size = high - low
    described = f"actor.mesh: {path} measures {size[0]:.3g} x {size[1]:.3g} x {size[2]:.3g}"
    if size.argmax() != 0 or size.min() <= 0:
        raise InputFileError(f"{described}; export it with z up and the nose along +x")
    if length_m is None and not 2 <= size[0] <= 8:
        raise InputFileError(f"{described}, which is no car in metres; set actor.length_m to its real length")
    return (corners_m - [*(low + high)[:2] / 2, low[2]]) * (length_m or size[0]) / size[0]


def _uv_areas(corners: np.ndarray) -> np.ndarray:
    (across_1, down_1), (across_2, down_2) = (corners[:, 1:, 6:] - corners[:, :1, 6:]).transpose(1, 2, 0)
    return np.abs(across_1 * down_2 - down_1 * across_2) / 2


def _at_full_resolution(corners: np.ndarray) -> np.ndarray:
    uv_area = _uv_areas(corners)
    density = np.sqrt(uv_area / (np.linalg.norm(area_vectors(corners[..., :3]), axis=1) + 1e-12))
    order = density.argsort()
    median_texel = order[np.searchsorted(uv_area[order].cumsum(), uv_area.sum() / 2)]
    return density >= density[median_texel] / 2


def _cut_along_mask(corners: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Subdivide faces on the mask's border. Returns the faces, their parents, and which are white."""
    border = mask != cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8))
    to_border_uv = cv2.distanceTransform((~border).view(np.uint8), cv2.DIST_L2, 3) / max(mask.shape)
    parent, finished = np.arange(len(corners)), []
    while len(corners):
        uv, centre = corners[..., 6:], corners[..., 6:].mean(axis=1)
        probes = _look_up(mask, _MASK_PROBES @ uv)
        side_m = np.linalg.norm(corners[..., :3] - np.roll(corners[..., :3], 1, axis=1), axis=2).max(axis=1)
        near_border = _look_up(to_border_uv, centre) < np.linalg.norm(uv - centre[:, None], axis=2).max(
            axis=1
        )
        # Probes can miss a small hole in a large face, so those are split wherever the border is near.
        is_large = np.linalg.norm(area_vectors(corners[..., :3]), axis=1) > (8 * _MASK_PRECISION_M) ** 2
        is_mixed = probes.any(axis=1) & ~probes.all(axis=1)
        split = (side_m > _MASK_PRECISION_M) & (is_mixed | (near_border & is_large))
        split &= 4 * split.sum() <= MOST_TRIANGLES
        finished.append((corners[~split], parent[~split], probes[~split, 0]))
        points = np.concatenate(
            [corners[split], (corners[split] + np.roll(corners[split], -1, axis=1)) / 2], axis=1
        )
        corners = points[:, [0, 3, 5, 3, 1, 4, 5, 4, 2, 3, 4, 5]].reshape(-1, 3, corners.shape[2])
        parent = parent[split].repeat(4)
    corners, parent, is_white = (np.concatenate(arrays) for arrays in zip(*finished, strict=True))
    order = parent.argsort(kind="stable")
    return corners[order], parent[order], is_white[order]


def _look_up(image: np.ndarray, uv: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    columns, rows = np.moveaxis(np.nan_to_num(uv) * [width, height], -1, 0)
    return image[rows.clip(0, height - 1).astype(int), columns.clip(0, width - 1).astype(int)]
