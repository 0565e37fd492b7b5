"""Bodies in the fitting posture, with relaxed hands, for clothes and hair to be fitted to."""

from dataclasses import dataclass

import numpy as np

from ..mesh import unit
from .makehuman import MakeHuman, Phenotype
from .parts import ramp
from .skeleton import FITTING_ARM_DEG, FORWARD, SIDES, UP, Bone, roll, shortest_turn

BODY_HEIGHT_M = 1.7
"""Every body is fitted at this height, barefoot on z = 0, and scaled with its clothes afterwards."""

NECKLINE_NORMAL = unit(np.array([0.42, 0.0, 1.0]))
_NECKLINE_RISE_M = 0.01  # Above the joint of the neck.
_SHOULDER_DROP_DEG = 7.0  # anny's arms are raised, and its shoulders with them.

_LIMBS = "upperarm", "lowerarm", "hand", "thigh", "calf", "foot"
_RIG_NAMES = ["pelvis", "spine_02", "spine_03", "neck_01", "head"]
_RIG_NAMES += [f"{limb}_{side}" for side in "lr" for limb in _LIMBS]
# Of each bone of a finger, from the line of the hand towards the palm.
_CURL_DEG = {"index": (14, 44, 64), "middle": (20, 56, 78), "ring": (24, 64, 88), "pinky": (28, 70, 94)}


@dataclass(frozen=True)
class Body:
    points_m: np.ndarray  # (points, 3), of the skin
    joints_m: np.ndarray  # (bones, 3)
    eyes_m: np.ndarray  # (2, 3), the centres of the left and the right eyeball
    eye_radius_m: float
    neckline_m: np.ndarray  # (points, 3), on the skin around the base of the neck
    # The rest is the same on all bodies.
    weights: np.ndarray  # (points, bones)
    over_neckline_m: np.ndarray  # (points,), on the average body
    is_ear: np.ndarray  # (points,)

    def region(self, *bones: Bone) -> np.ndarray:
        """Which points move mostly with these bones."""
        return self.weights[:, list(bones)].sum(axis=1) > 0.5

    @property
    def neck_centre_m(self) -> np.ndarray:
        return (self.neckline_m.min(axis=0) + self.neckline_m.max(axis=0)) / 2


class Bodies:
    """Makes the body of any phenotype."""

    def __init__(self, source: MakeHuman) -> None:
        self._source, self._skin = source, source.group("body")
        self._names = sorted((name for name in source.rig if name != "Root"), key=self._depth)
        self._rig_weights = source.weights[self._skin][:, [list(source.rig).index(n) for n in self._names]]
        self._weights = self._rig_weights @ np.eye(len(Bone))[[self._our_bone(name) for name in self._names]]
        self._is_ear = np.isin(self._skin, source.quads[source.mask("ears") > 0.3])
        average_m = source.shape(Phenotype())
        from_neck_m = average_m[self._skin] - self._joint(average_m, "neck_01", "head")
        self._over_neckline_m = from_neck_m @ NECKLINE_NORMAL - _NECKLINE_RISE_M
        edges = np.column_stack([source.quads.ravel(), np.roll(source.quads, 1, axis=1).ravel()])
        starts_m, ends_m = self._over_neckline_m[edges.T]
        crosses = (starts_m > 0) & (ends_m <= 0)
        self._neckline_edges = edges[crosses]
        self._neckline_shares = (starts_m / (starts_m - ends_m).clip(1e-9))[crosses, None]
        # Skin at the collar has to stay with it when the head turns.
        neck_and_head = [Bone.NECK, Bone.HEAD]
        held = self._weights[:, neck_and_head] * ramp(self._over_neckline_m, 0.035, 0.005)[:, None]
        self._weights[:, neck_and_head] -= held
        self._weights[:, Bone.CHEST] += held.sum(axis=1)

    def make(self, phenotype: Phenotype) -> Body:
        shape_m = self._source.shape(phenotype)
        transforms = self._to_fitting_posture(shape_m)
        blended = (self._rig_weights @ np.reshape(list(transforms.values()), (-1, 12))).reshape(-1, 3, 4)
        points_m = np.einsum("pij,pj->pi", blended[..., :3], shape_m[self._skin]) + blended[..., 3]
        joints_m = np.array([transforms[n] @ [*self._joint(shape_m, n, "head"), 1] for n in _RIG_NAMES])
        joints_m[Bone.PELVIS] = joints_m[[side.thigh for side in SIDES]].mean(axis=0)
        eyeballs_m = shape_m[[self._source.group(f"helper-{side}-eye") for side in "lr"]]
        origin_m = np.array([joints_m[Bone.PELVIS, 0], 0, points_m[:, 2].min()])
        scale = BODY_HEIGHT_M / np.ptp(points_m[:, 2])
        points_m = (points_m - origin_m) * scale
        above_m, below_m = points_m[self._neckline_edges.T]
        return Body(
            points_m,
            (joints_m - origin_m) * scale,
            ((eyeballs_m.min(axis=1) + eyeballs_m.max(axis=1)) / 2 - origin_m) * scale,
            np.ptp(eyeballs_m[0], axis=0).mean() / 2 * scale,
            above_m + self._neckline_shares * (below_m - above_m),
            self._weights,
            self._over_neckline_m,
            self._is_ear,
        )

    def _to_fitting_posture(self, shape_m: np.ndarray) -> dict[str, np.ndarray]:
        """The transform (3, 4) of each bone of the rig."""
        aims, transforms = _fitting_directions(), {"Root": np.eye(3, 4)}
        for name in self._names:
            parent = transforms[self._source.rig[name]["parent"]]
            head_m, tail_m = (self._joint(shape_m, name, end) for end in ("head", "tail"))
            turn = np.eye(3) if name.startswith("foot") else parent[:, :3]
            if name.startswith("clavicle"):
                turn = roll(-np.sign(tail_m[1]) * _SHOULDER_DROP_DEG)
            elif name in aims:
                turn = shortest_turn(turn @ (tail_m - head_m), aims[name]) @ turn
            transforms[name] = np.column_stack([turn, parent @ [*head_m, 1] - turn @ head_m])
        return {name: transforms[name] for name in self._names}

    def _joint(self, shape_m: np.ndarray, name: str, end: str) -> np.ndarray:
        return shape_m[self._source.group(self._source.rig[name][end]["cube_name"])].mean(axis=0)

    def _depth(self, name: str) -> int:
        return 0 if name == "Root" else 1 + self._depth(self._source.rig[name]["parent"])

    def _our_bone(self, name: str) -> int:
        if name in _RIG_NAMES:
            return _RIG_NAMES.index(name)
        return self._our_bone(self._source.rig[name]["parent"])


def _fitting_directions() -> dict[str, np.ndarray]:
    aims: dict[str, np.ndarray] = {}
    for side, suffix in zip(SIDES, "lr", strict=True):
        along = roll(side.sign * FITTING_ARM_DEG) @ -UP
        of_side = {"thigh": -UP, "calf": -UP, "upperarm": along, "lowerarm": along, "hand": along}
        for finger, curls_deg in _CURL_DEG.items():
            for number, curl_deg in enumerate(curls_deg, 1):
                of_side[f"{finger}_0{number}"] = roll(-side.sign * curl_deg) @ along
        for number, spread in enumerate((0.5, 0.12, -0.15), 1):
            of_side[f"thumb_0{number}"] = roll(-side.sign * 28) @ along + spread * FORWARD
        aims |= {f"{name}_{suffix}": aim for name, aim in of_side.items()}
    return aims
