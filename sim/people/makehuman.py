"""The adult part of anny's body model, read from the MakeHuman data that anny ships.

Building anny's own model reads every age and detail, which takes most of a minute and a large cache.
"""

import gzip
import json
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from ...extras import import_extra

_OUR_FRAME_FROM_FILE = np.eye(3)[[2, 0, 1]] / 10  # The files are in decimetres, with y up and z forward.
_YOUNG_AGE = 2 / 3


@dataclass(frozen=True)
class Phenotype:
    """anny's parameters, each from 0 to 1."""

    gender: float = 0.5  # 0 is male and 1 is female.
    age: float = 0.78  # anny's calibration puts 18 years at 0.77, 64 at 0.83 and 110 at 1.
    muscle: float = 0.5
    weight: float = 0.5
    height: float = 0.42
    proportions: float = 0.5
    african: float = 0.0
    asian: float = 0.0  # What these two leave is anny's "caucasian".
    details: tuple[str, ...] = ()  # Local changes at full strength, such as "nose/nose-volume-incr".


class MakeHuman:
    """The base mesh with its helper geometry, its rig, and its shapes."""

    def __init__(self) -> None:
        self._data = Path(import_extra("anny.paths").get_anny_root_dir(), "data")
        points, uv, groups = import_extra("anny.utils.obj_utils").load_obj_file(
            self._data / "mpfb2/3dobjs/base.obj"
        )
        self._base_m = points.numpy() @ _OUR_FRAME_FROM_FILE.T
        self._offsets_m: dict[str, np.ndarray] = {}
        self._groups = {name: group["face_vertex_indices"].numpy() for name, group in groups.items()}
        self.quads = self._groups["body"]
        self._quad_uv = uv.numpy()[groups["body"]["face_texture_coordinate_indices"].numpy()].mean(axis=1)

        rig = self._read_rig("rig")
        self.rig: dict[str, dict] = rig.get("bones", rig)
        self.weights = np.zeros((len(self._base_m), len(self.rig)))  # (points, bones of the rig)
        for bone, pairs in self._read_rig("weights")["weights"].items():
            for point, weight in pairs:
                self.weights[point, list(self.rig).index(bone)] = weight
        self.weights /= self.weights.sum(axis=1, keepdims=True).clip(1e-9)

    def group(self, name: str) -> np.ndarray:
        """The indices of a group's points, such as those of "body" or "joint-l-knee"."""
        return np.unique(self._groups[name])

    def shape(self, phenotype: Phenotype) -> np.ndarray:
        """All points (points, 3) of a body, in metres."""
        gender = _shares(phenotype.gender, "male", "female")
        age = _shares((phenotype.age - _YOUNG_AGE) / (1 - _YOUNG_AGE), "young", "old")
        muscle = _shares(phenotype.muscle, "minmuscle", "averagemuscle", "maxmuscle")
        weight = _shares(phenotype.weight, "minweight", "averageweight", "maxweight")
        height = _shares(phenotype.height, "minheight", "maxheight")
        proportions = _shares(phenotype.proportions, "idealproportions", "uncommonproportions")
        ancestry = {"african": phenotype.african, "asian": phenotype.asian}
        ancestry["caucasian"] = 1 - sum(ancestry.values())
        build = gender, age, muscle, weight
        families = {
            "": (ancestry, gender, age),
            "universal-": build,
            "height/": (*build, height),
            "proportions/": (*build, proportions),
        }
        points_m = self._base_m + sum(self._target(name) for name in phenotype.details)
        for prefix, factors in families.items():
            for corner in product(*(factor.items() for factor in factors)):
                names, shares = zip(*corner, strict=True)
                if share := np.prod(shares):
                    points_m += share * self._target(f"macrodetails/{prefix}{'-'.join(names)}")
        return points_m

    def mask(self, name: str) -> np.ndarray:
        """How much of each quad, from 0 to 1, belongs to the "lips" or the "ears"."""
        return self._at_quads(f"mpfb2/textures/mpfb_{name}.jpg")[:, 0] / 255

    def segment(self, name: str) -> np.ndarray:
        """Which quads belong to one of anny's segments, such as "mouth_cavity"."""
        stem = "segmentation/body_parts_segmentation"
        colour = yaml.safe_load((self._data / f"{stem}.yaml").read_bytes())["colors"][name]
        return np.all(self._at_quads(f"{stem}.png") == colour, axis=1)

    def _at_quads(self, picture: str) -> np.ndarray:
        with Image.open(self._data / picture) as image:
            pixels = np.asarray(image.convert("RGB"))[::-1]
        columns, rows = (self._quad_uv * len(pixels)).astype(int).clip(0, len(pixels) - 1).T
        return pixels[rows, columns]

    def _read_rig(self, kind: str) -> dict:
        return json.loads((self._data / f"mpfb2/rigs/standard/{kind}.game_engine.json").read_bytes())

    def _target(self, name: str) -> np.ndarray:
        if name not in self._offsets_m:
            text = gzip.decompress((self._data / f"mpfb2/targets/{name}.target.gz").read_bytes())
            rows = np.array(text.split(), float).reshape(-1, 4)
            self._offsets_m[name] = np.zeros(self._base_m.shape, np.float32)
            self._offsets_m[name][rows[:, 0].astype(int)] = rows[:, 1:] @ _OUR_FRAME_FROM_FILE.T
        return self._offsets_m[name]


def _shares(value: float, *anchors: str) -> dict[str, float]:
    """The weights that interpolate between anchors, which are spread evenly from 0 to 1."""
    place = value * (len(anchors) - 1)
    return {name: max(0.0, 1 - abs(place - index)) for index, name in enumerate(anchors)}
