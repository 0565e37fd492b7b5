"""Finding a vehicle's up, its nose and its size from its shape."""

import numpy as np

from ...errors import InputFileError
from ..mesh import area_vectors
from ..settings import LENGTH_RANGE_M
from .parts import find_wheels, lab, named
from .projections import depth_map
from .source import SourceMesh
from .topology import components, welded

_UNITS_M = (1.0, 0.3048, 0.1, 0.0254, 0.01, 0.001)
_UNIT_TOLERANCE = 1.35  # Between the width in a true unit, and the width that the proportions suggest.
_CAR_LENGTH_M, _WIDTH_M = (3.0, 8.0), (1.2, 3.3)
_FRONT = "front headlight headlamp bonnet hood windscreen windshield grill grille steering"
_REAR = "rear back tail taillight taillamp tailgate boot trunk exhaust spoiler"
_VOTE_WEIGHTS = (3.0, 1.5, 1.5, 1.0, 1.2)  # Of names, lights, mirrors, bulk and lean.
_HABIT = 0.05  # The vote for a positive axis, which settles what the shape leaves open.


def direction(axis: str) -> np.ndarray:
    """The unit vector of an axis such as "-y"."""
    return np.eye(3)["xyz".index(axis[1])] * (-1 if axis[0] == "-" else 1)


def rotation_to_actor(forward: np.ndarray, up: np.ndarray) -> np.ndarray:
    return np.stack([forward, np.cross(up, forward), up])


def upright(source: SourceMesh, up_axis: str | None = None, forward_axis: str | None = None) -> SourceMesh:
    """The mesh with z up and its nose along +x. An axis that is not given is inferred."""
    up = direction(up_axis) if up_axis else None
    if forward_axis:
        forward = direction(forward_axis)
    else:
        forward = np.eye(3)[np.argmax(source.size * (1 if up is None else up == 0))]
    if up is None:
        # A vehicle mirrors from side to side, but not from top to bottom. A tie goes to z.
        first, last = np.flatnonzero(forward == 0).tolist()
        up = np.eye(3)[first if _asymmetry(source, first) > _asymmetry(source, last) + 0.005 else last]
        label = components(welded(source.corners))
        upwards, downwards = (
            _footing(source.turned(rotation_to_actor(forward, sign * up)), label) for sign in (1, -1)
        )
        up = up if upwards + _HABIT >= downwards else -up
    if forward_axis is None:
        standing = source.turned(rotation_to_actor(forward, up)).stood_on_origin(1.0)
        forward = forward if _nose_votes(standing) + _HABIT >= 0 else -forward
    return source.turned(rotation_to_actor(forward, up))


def likely_length_m(source: SourceMesh, role: str) -> float:
    """Of an upright mesh: its length in a common unit if one makes a vehicle of it, or else a usual one."""
    length, width, height = source.size
    if _CAR_LENGTH_M[0] <= length <= _CAR_LENGTH_M[1] and _WIDTH_M[0] < width < _WIDTH_M[1]:
        return length
    # Roads hold widths within narrow limits. Stubby models are toys; long or tall ones are lorries.
    width_m = max(
        np.interp(length / width, [1.7, 2.4, 2.8, 3.8], [2.25, 1.95, 2.05, 2.6]),
        np.interp(height / width, [0.95, 1.3], [0, 2.4]),
    )
    for unit_m in _UNITS_M:
        misfit = abs(np.log(width * unit_m / width_m))
        if misfit < np.log(_UNIT_TOLERANCE) and _CAR_LENGTH_M[0] <= length * unit_m <= LENGTH_RANGE_M[1]:
            return length * unit_m
    if not LENGTH_RANGE_M[0] <= length / width * width_m <= LENGTH_RANGE_M[1]:
        raise InputFileError(
            f"{role}: {source.path} measures {length:.3g} x {width:.3g} x {height:.3g}, which are not a "
            "vehicle's proportions; remove what else is in it, or set actor.length_m"
        )
    return length / width * width_m


def _asymmetry(source: SourceMesh, axis: int) -> float:
    """How differently the mesh looks from the two ends of an axis."""
    return float(np.nan_to_num(np.abs(depth_map(source, axis, 1) - depth_map(source, axis, -1))).mean())


def _footing(source: SourceMesh, label: np.ndarray) -> float:
    """How much the lowest side looks like one to stand on: wheels, feet far apart, and the bulk."""
    along, across = np.nonzero(touching := depth_map(source, 2, -1) < 0.03)
    if not len(along):
        return -1.0
    span, filled = (np.ptp(along) + 1) / len(touching), len(np.unique(along)) / len(touching)
    feet = (span - 0.8 * filled) * np.ptp(across) / len(touching)
    heights = np.nonzero(np.isfinite(depth_map(source, 1, 1)))[1] / len(touching)
    return float(find_wheels(source, label).any() + feet - (heights.mean() if len(heights) else 0))


def _nose_votes(source: SourceMesh) -> float:
    """Above 0 if the nose of a standing mesh of length 1 is at +x. Any one sign can mislead."""
    x, y, z = source.corners.mean(axis=1).T
    _, width, height = source.size

    def mean_x(weights: np.ndarray) -> float:
        return float(weights @ x / (weights.sum() + 1e-12))

    names = mean_x(source.areas * named(source, _FRONT)) - mean_x(source.areas * named(source, _REAR))

    # Tail lights are red, and so may the body be: only the difference between the ends counts.
    _, redness, yellowness = lab(source.albedo).T
    lengthwise = np.abs(area_vectors(source.corners)[:, 0]) * (np.abs(x) > 0.35)
    red = lengthwise * ((redness > 30) & (redness > yellowness))
    lights = -(red @ np.sign(x)) / (red.sum() + 0.01 * width * height)

    # Mirrors stand out above the waist, ahead of the middle.
    reach = np.abs(source.corners[..., 1]).max(axis=1)
    outermost = source.areas * ((reach > 0.49 * width) & (np.abs(y) > 0.45 * width))
    are_mirrors = outermost @ (z > 0.5 * height) > 0.9 * outermost.sum() and outermost.sum() < 0.1 * width**2
    mirrors = np.tanh(20 * mean_x(outermost)) * are_mirrors

    # A bonnet is lower and longer than a boot, and a windscreen leans more than a cab's or a van's back.
    roofline = np.nan_to_num(1 - depth_map(source, 2, 1))[:, 28:-28].mean(axis=1)
    stations = np.linspace(-0.5, 0.5, len(roofline))
    bulk = -(roofline**3) @ stations / ((roofline**3).sum() + 1e-12)
    rise = -np.diff(roofline) * height * len(roofline)  # Towards the tail, in metres a metre.
    is_leaning = (roofline[1:] + roofline[:-1] > 1.1) & (np.abs(rise) > 0.3) & (np.abs(rise) < 4)
    lean = (np.sign(rise) * np.hypot(1, rise) * is_leaning).mean() / height
    votes = [np.tanh(5 * names), lights, mirrors, np.tanh(20 * bulk), np.tanh(8 * lean)]
    return float(np.dot(_VOTE_WEIGHTS, votes))
