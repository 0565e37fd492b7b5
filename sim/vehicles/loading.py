"""The model of the actor under test: a built-in car, or the user's mesh."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...errors import InputFileError, SettingError
from ...storage import PathLike
from ..builtin.car import build_car
from ..mesh import CAR_PAINT, ActorModel, FileFaces, Mesh, unit
from ..settings import CAR_PARTS, ActorSettings
from . import paintable
from .layout import fault_of_layout, layout_id, own_layout_ids, unwrap
from .notes import BODYWORK, GLTF_FROM_ACTOR, PAINT, ExportNotes
from .parts import Parts, find_parts, finishes
from .placing import likely_length_m, upright
from .projections import survey
from .reading import is_obj, read_mesh
from .refining import Pieces, cut_along_colours
from .source import SourceMesh

_ROLE = "actor.mesh"
_NOMINAL_WIDTH_M = 2.0
_log = logging.getLogger(__name__)


def load_vehicle(settings: ActorSettings) -> ActorModel:
    """The vehicle that the settings describe."""
    if settings.mesh is None:
        model = build_car(settings.style, settings.paint_parts)
    else:
        model = _load_mesh(read_mesh(settings.mesh, _ROLE), settings)
    bodywork = np.zeros_like(model.bodywork) if settings.keep_colours else model.bodywork
    return replace(model, bodywork=bodywork, category=settings.category)


def load_mesh(
    path: PathLike,
    paint_mask: PathLike | None = None,
    length_m: float | None = None,
    *,
    paint_parts: Sequence[str] = CAR_PARTS,
    paint_faces: PathLike | None = None,
    up: str | None = None,
    forward: str | None = None,
    uv: str = "auto",
    keep_colours: bool = False,
    category: str = "car",
) -> ActorModel:
    """Read a vehicle from an OBJ, GLB or glTF file. The arguments are those of ``ActorSettings``.

    Its up axis, nose, size and paintable faces are inferred unless they are given.
    """
    settings = ActorSettings(
        mesh=os.fspath(path),
        paint_parts=[paint_parts] if isinstance(paint_parts, str) else list(paint_parts),
        paint_mask=None if paint_mask is None else os.fspath(paint_mask),
        paint_faces=None if paint_faces is None else os.fspath(paint_faces),
        length_m=length_m,
        up=up,
        forward=forward,
        uv=uv,
        keep_colours=keep_colours,
        category=category,
    )
    return load_vehicle(settings)


def _load_mesh(source: SourceMesh, settings: ActorSettings) -> ActorModel:
    for name in dict.fromkeys(filter(None, (each.missing_picture for each in source.materials))):
        _log.warning(
            "%s: '%s' is not in the folder of %s; a plain colour stands in", _ROLE, name, source.path
        )
    as_exported = source if is_obj(source.path) else source.turned(GLTF_FROM_ACTOR.T)
    notes = None if settings.up or settings.forward else ExportNotes.of(as_exported, _ROLE)
    if notes:
        source = as_exported
        scale = settings.length_m / source.size[0] if settings.length_m else 1
        placed = replace(source, corners=source.corners * scale)
    else:
        source = upright(source, settings.up, settings.forward)
        placed = source.stood_on_origin(settings.length_m or likely_length_m(source, _ROLE))
    # Parts and charts are found at one width, so that a texture still fits when the length is corrected.
    nominal = source.stood_on_origin(_NOMINAL_WIDTH_M * source.size[0] / source.size[1])

    if notes and not settings.selects_paint:
        pieces = Pieces.whole(len(source))
        finish, chosen, bodywork = _as_noted(source, notes)
    else:
        pieces, finish, chosen = _dress(placed, nominal, settings)
        bodywork = chosen
    faces = placed.cut(*pieces)
    if not faces.areas[chosen].any():
        raise InputFileError(
            f"{_ROLE}: {source.path} has no surface to paint; choose it with actor.paint_parts"
        )

    fault = fault_of_layout(faces.uv[chosen], faces.areas[chosen], may_overlap=settings.uv == "keep")
    if fault and settings.uv == "keep":
        raise SettingError(f"actor.uv: cannot be 'keep', since {source.path} {fault}")
    is_noted = notes and notes.layout_id and not settings.selects_paint
    is_unwrapped = settings.uv == "unwrap" or (fault is not None and not is_noted)
    if is_unwrapped:
        whole_uv = unwrap(nominal, np.bincount(pieces.parent, chosen) > 0)
        uv, ids = pieces.weights @ whole_uv[pieces.parent], [layout_id(whole_uv)]
    else:
        uv, ids = faces.uv, [str(notes.layout_id)] if notes and is_noted else own_layout_ids(source)
    return ActorModel(
        Mesh(faces.corners, unit(faces.normals), finish),
        np.ascontiguousarray(uv, np.float32),
        chosen,
        bodywork,
        ids[0],
        former_layout_ids=tuple(ids[1:]),
        file_faces=FileFaces(*pieces, is_unwrapped),
    )


def _as_noted(source: SourceMesh, notes: ExportNotes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each face's finish, whether it takes paint, and whether it is bodywork."""
    names = np.array([each.name for each in source.materials])
    surfaces = np.array([notes.surfaces.get(name, [0, 0, 0]) for name in names], float)
    is_paint, is_bodywork = (np.char.startswith(names, role)[source.material] for role in (PAINT, BODYWORK))
    return np.hstack([source.albedo, surfaces[source.material]]), is_paint, is_paint | is_bodywork


def _dress(
    placed: SourceMesh, nominal: SourceMesh, settings: ActorSettings
) -> tuple[Pieces, np.ndarray, np.ndarray]:
    """The faces to draw, each one's finish, and whether it takes paint."""
    listed, (seen_share, is_seen) = _listed_faces(placed, settings), survey(nominal)
    wrapped = paintable.by_wrap_layout(nominal, seen_share)
    pieces = cut_along_colours(nominal, is_seen)
    faces = nominal.cut(*pieces)
    if len(faces) > len(nominal):
        seen_share, is_seen = survey(faces)
    # A wrap in one material is a finished design, which guesses at glass and tyres would only disturb.
    is_finished = wrapped is not None and len(faces.materials) == 1 and len(faces.parts) == 1
    parts = Parts.none(len(faces)) if is_finished else find_parts(faces, seen_share)
    if settings.selects_paint:
        chosen = listed[pieces.parent]
    elif wrapped is not None:
        chosen = wrapped[pieces.parent] & parts.body
    else:
        chosen = paintable.by_default(faces, parts, seen_share, is_seen)
    finish = finishes(faces, parts)

    if settings.paint_mask is not None:
        smaller, is_white = paintable.by_mask(placed.cut(*pieces), settings.paint_mask)
        pieces, finish, chosen = (
            pieces.cut_again(smaller),
            finish[smaller.parent],
            chosen[smaller.parent] & is_white,
        )
        if not chosen.any():
            raise InputFileError(
                f"actor.paint_mask: {settings.paint_mask} is white on no face that may be painted"
            )
    elif not settings.keep_colours:  # Paint hides the detail that its faces were cut for.
        pieces, kept = pieces.rejoined(chosen)
        finish, chosen = finish[kept], chosen[kept]
    finish[chosen, 3] = CAR_PAINT.gloss
    return pieces, finish, chosen


def _listed_faces(source: SourceMesh, settings: ActorSettings) -> np.ndarray:
    chosen = np.ones(len(source), bool)
    if settings.names_parts:
        chosen &= paintable.by_names(source, settings.paint_parts)
    if settings.paint_faces is not None:
        chosen &= paintable.by_face_list(source, settings.paint_faces)
        if not chosen.any():
            raise SettingError(
                f"actor.paint_faces: {settings.paint_faces} lists no face of actor.paint_parts"
            )
    return chosen
