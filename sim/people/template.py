"""Dressed figures from which any person is a linear mixture. Making them takes anny; using them does not."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..mesh import CLUSTER_FACES
from .body import Bodies, Body
from .flattening import flatten
from .hair import HAIR_STYLES, make_hair
from .makehuman import MakeHuman, Phenotype
from .parts import Part
from .shoes import make_shoes
from .skin import Skin
from .tailoring import Fit, tailor
from .wrinkles import crease_zones, fold_patterns

SEXES = Phenotype(gender=0.0), Phenotype(gender=1.0)
BODY_TRAITS: dict[str, dict] = {
    "old": {"age": 0.95},
    "slim": {"weight": 0.0},
    "heavy": {"weight": 1.0, "details": ("torso/measure-waist-circ-incr",)},
    "muscular": {"muscle": 1.0},
    "tall": {"height": 0.58},
    "african": {"african": 1.0},
    "asian": {"asian": 1.0},
    "round face": {"details": ("head/head-round", "nose/nose-scale-horiz-incr")},
    "long face": {"details": ("chin/chin-prominent-incr", "nose/nose-scale-vert-incr")},
}
FIT_TRAITS = {"loose shirt": Fit(shirt=1.0), "loose trousers": Fit(trousers=1.0)}
TRAITS = (*BODY_TRAITS, *FIT_TRAITS)
BONES_PER_POINT = 4


class Figure(NamedTuple):
    """A mesh for every mixture. Shapes hold, for each sex, the plain one and what each trait adds to it."""

    shapes_m: np.ndarray  # (sexes, 1 + traits, points, 3)
    faces: np.ndarray  # (faces, 3)
    bones: np.ndarray  # (points, BONES_PER_POINT)
    weights: np.ndarray  # (points, BONES_PER_POINT)
    dyes: np.ndarray  # (faces, dyes)


class Cloth(NamedTuple):
    """What is special to the garments, whose points and faces come first in the dressed figure."""

    patterns_m: np.ndarray  # (sexes, 1 + traits, faces, 3, 2), see ``flatten``
    folds_m: np.ndarray  # (patterns, points)
    crease_zones: np.ndarray  # (creasing bones, points)


class Template(NamedTuple):
    joints_m: np.ndarray  # (sexes, 1 + traits, bones, 3)
    dressed: Figure  # All but the hair.
    cloth: Cloth
    hair: tuple[Figure, ...]  # One for each style.


class _Fitting(NamedTuple):
    body: Body
    cloth: Part
    pattern_m: np.ndarray
    rest: Part
    hair: list[Part]


def build_template() -> Template:
    source = MakeHuman()
    bodies = Bodies(source)
    skin = Skin(source, bodies.make(Phenotype()))

    def dress(phenotype: Phenotype, fit: Fit) -> _Fitting:
        body = bodies.make(phenotype)
        outfit = tailor(body, fit)
        rest = Part.join([outfit.linings, skin.on(body), make_shoes(body)])
        return _Fitting(body, outfit.cloth, flatten(outfit), rest, make_hair(body))

    fittings = []
    for plain in SEXES:
        fittings.append(dress(plain, Fit()))
        fittings += [dress(replace(plain, **changes), Fit()) for changes in BODY_TRAITS.values()]
        fittings += [dress(plain, fit) for fit in FIT_TRAITS.values()]

    first = fittings[0]
    cloth_order = _compact_order(first.cloth)
    order = np.concatenate([cloth_order, len(cloth_order) + _compact_order(first.rest)])
    hair = [[each.hair[style] for each in fittings] for style in range(len(HAIR_STYLES))]
    return Template(
        _by_trait([each.body.joints_m for each in fittings]),
        _figure([Part.join([each.cloth, each.rest]) for each in fittings], order),
        Cloth(
            _by_trait([each.pattern_m[cloth_order] for each in fittings]),
            fold_patterns(first.cloth, first.body).astype(np.float32),
            crease_zones(first.cloth, first.body).astype(np.float32),
        ),
        tuple(_figure(parts, _compact_order(parts[0])) for parts in hair),
    )


def _by_trait(values: list[np.ndarray]) -> np.ndarray:
    stacked = np.reshape(values, (len(SEXES), 1 + len(TRAITS), *values[0].shape))
    stacked[:, 1:] -= stacked[:, :1]
    return stacked.astype(np.float32)


def _figure(parts: list[Part], order: np.ndarray) -> Figure:
    first = parts[0]
    bones = np.argsort(-first.weights, axis=1, kind="stable")[:, :BONES_PER_POINT]
    weights = np.take_along_axis(first.weights, bones, axis=1)
    return Figure(
        _by_trait([part.points_m for part in parts]),
        first.faces[order].astype(np.uint16),
        bones.astype(np.uint8),
        (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32),
        first.dyes[order].astype(np.float32),
    )


def _compact_order(part: Part) -> np.ndarray:
    """An order of the faces in which each of the rasteriser's clusters is small."""
    middles_m = part.points_m[part.faces].mean(axis=1)

    def halve(faces: np.ndarray) -> np.ndarray:
        if len(faces) <= CLUSTER_FACES:
            return faces
        longest = np.ptp(middles_m[faces], axis=0).argmax()
        faces = faces[middles_m[faces, longest].argsort(kind="stable")]
        half = max(1, round(len(faces) / 2 / CLUSTER_FACES)) * CLUSTER_FACES
        return np.concatenate([halve(faces[:half]), halve(faces[half:])])

    return halve(np.arange(len(middles_m)))
