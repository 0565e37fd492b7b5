"""A long-sleeved shirt and long trousers, cut as grids that hang from a body's convex outline.

Rows of a grid run downwards, and its columns round by the wearer's left.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from ..mesh import unit
from .body import NECKLINE_NORMAL, Body
from .parts import (
    Dye,
    Hull,
    Part,
    bump,
    chain_weights,
    circle,
    grid_faces,
    neighbour_means,
    numbered,
    ramp,
    tube_faces,
)
from .skeleton import FITTING_ARM_DEG, LEFT_SIDE, SIDES, UP, Bone, Side, roll, shortest_turn

_TORSO_COLUMNS, _COLLAR_ROWS, _YOKE_ROWS, _WAIST_ROWS = 40, 2, 10, 16
_ARMPIT_ROW = _COLLAR_ROWS + _YOKE_ROWS
_ARMHOLE_ROWS, _ARMHOLE_COLUMNS = 6, 4
_CAP_ROWS, _SLEEVE_ROWS = 3, 24
_LEG_COLUMNS, _LEG_ROWS = 18, 40
_HEM_OVER_HIPS_M = -0.015
_TUCKED_M = 0.05  # How far the trousers reach up under the shirt.


class Fit(NamedTuple):
    """How loose each garment is, from 0 for a slim cut to 1 for a baggy one."""

    shirt: float = 0.0
    trousers: float = 0.0


class Panel(NamedTuple):
    """A piece of cloth between seams."""

    faces: np.ndarray  # (faces,), of the outfit
    corners: np.ndarray  # (faces, 3), of points of its own: a seam parts points that the outfit shares
    anchor: int  # The point on which the middle of the picture lies.
    below: int  # A point that is straight down from it in the picture.


class Outfit(NamedTuple):
    cloth: Part
    panels: list[Panel]
    linings: Part  # Dark lids in the openings, so that nobody looks hollow.


class _Cut(NamedTuple):
    """A panel as a grid of the outfit's points."""

    grid: np.ndarray  # (rows, columns)
    anchor: tuple[int, int]
    has_armholes: bool = False


def tailor(body: Body, fit: Fit) -> Outfit:
    leg_m = _trouser_leg(body, fit.trousers)
    legs_m = np.stack([leg_m, (leg_m * [1, -1, 1])[:, -np.arange(_LEG_COLUMNS)]])
    torso_m = _torso(body, legs_m.reshape(-1, 3), fit.shirt)
    # Out of sight the trousers narrow, so that a bent back does not push them through the shirt.
    legs_m[:, :2, :, :2] *= np.array([0.8, 0.94])[:, None, None]
    torso = numbered(torso_m)
    points_m, weights = [torso_m], [_trunk_weights(body, torso_m)]

    def add(rings_m: np.ndarray, ring_weights: np.ndarray) -> np.ndarray:
        start = sum(each[..., 0].size for each in points_m)
        points_m.append(rings_m)
        weights.append(ring_weights)
        return numbered(rings_m) + start

    sleeves = []
    for side in SIDES:
        armhole = _armhole(torso, side)
        sleeve_m = _sleeve(body, side, torso_m.reshape(-1, 3)[armhole], fit.shirt)
        sleeves.append(np.vstack([armhole, add(sleeve_m, _sleeve_weights(body, side, sleeve_m))]))
    legs = [add(each, _leg_weights(body, side, each)) for side, each in zip(SIDES, legs_m, strict=True)]

    faces, panels = _sew(_cuts(torso, sleeves, legs))
    dyes = np.where(faces[:, 0] < legs[0].min(), Dye.SHIRT, Dye.TROUSERS)
    cloth = Part.of(
        np.concatenate([each.reshape(-1, 3) for each in points_m]),
        faces,
        np.concatenate([each.reshape(-1, len(Bone)) for each in weights]),
        dyes,
    )
    cloth = _round_shoulders(cloth, body, [sleeve[0] for sleeve in sleeves], fit.shirt)
    openings = [torso[0, ::-1], *(tube[-1] for tube in (torso, *sleeves, *legs))]
    return Outfit(cloth, panels, Part.join([_lining(cloth, opening) for opening in openings]))


def _torso(body: Body, trousers_m: np.ndarray, looseness: float) -> np.ndarray:
    around, hem_z_m = circle(_TORSO_COLUMNS), _hem_z_m(body)
    tilted = around @ shortest_turn(UP, NECKLINE_NORMAL).T
    neck = Hull((body.neckline_m - body.neck_centre_m) @ shortest_turn(UP, NECKLINE_NORMAL)[:, :2])
    neck_radii_m = gaussian_filter(neck.reach_m(np.zeros(3), around), (1.5, 0), mode="wrap")
    collar_m = [
        body.neck_centre_m + tilted * (neck_radii_m + gap_m) + NECKLINE_NORMAL * rise_m
        for gap_m, rise_m in ((0.002, 0.007), (0.009, 0.003), (0.012, -0.008))
    ]

    trunk_m = body.points_m[body.region(Bone.PELVIS, Bone.SPINE, Bone.CHEST) & (body.over_neckline_m < 0)]
    covered_m = np.vstack([trunk_m, trousers_m])
    hull = Hull(covered_m[covered_m[:, 2] > hem_z_m - 0.05])
    ease_m = 0.006 + 0.012 * looseness
    chest_m = body.joints_m[Bone.LEFT_ARM] * [1, 0, 1] - UP * (0.125 + 0.015 * looseness)

    share = np.linspace(0, 1, _YOKE_ROWS + 1)[1:-1, None, None]
    rays = unit((1 - share) * unit(collar_m[-1] - chest_m) + share * around)
    # Cloth rests on the shoulders, and stands off lower down.
    yoke_m = chest_m + rays * (hull.reach_m(chest_m, rays) + 0.006 + (ease_m - 0.006) * share)

    share = np.linspace(0, 1, _WAIST_ROWS + 1)[:, None, None]
    axis_m = chest_m + share * (UP * hem_z_m - chest_m)
    # At the sides and the back, where the outline bridges a hollow.
    taken_in_m = 0.02 * (1 - 0.7 * looseness) * bump(share, 0.55, 0.25) * ramp(around[:, :1], 0.9, 0.2)
    radii_m = hull.reach_m(axis_m, around) + ease_m + 0.002 * share - taken_in_m
    rings_m = np.concatenate([collar_m, yoke_m, axis_m + around * radii_m])
    smooth_m = gaussian_filter(rings_m, (0.9, 0.7, 0), mode=("nearest", "wrap", "nearest"))
    rings_m[_COLLAR_ROWS + 1 : -2] = smooth_m[_COLLAR_ROWS + 1 : -2]
    return rings_m


def _armhole(torso: np.ndarray, side: Side) -> np.ndarray:
    """The torso's points around an arm, from the armpit on, in the order of a sleeve's columns."""
    middle, half = side.sign * _TORSO_COLUMNS // 4, _ARMHOLE_COLUMNS // 2
    rows = slice(_ARMPIT_ROW - _ARMHOLE_ROWS, _ARMPIT_ROW + 1)
    block = torso[rows].take(range(middle - half, middle + half + 1), axis=1)
    loop = np.concatenate([block[-1, :0:-1], block[:0:-1, 0], block[0, :-1], block[:-1, -1]])
    return np.roll(loop, -half)


def _sleeve(body: Body, side: Side, armhole_m: np.ndarray, looseness: float) -> np.ndarray:
    frame, shoulder_m = roll(side.sign * FITTING_ARM_DEG), body.joints_m[side.arm]
    length_m = np.linalg.norm(body.joints_m[side.hand] - shoulder_m) - 0.004
    arm_m = (body.points_m[body.region(*side.arm_bones)] - shoulder_m) @ frame
    around = np.roll(circle(len(armhole_m)), side.sign * len(armhole_m) // 4, axis=0)
    depths_m = np.append(np.linspace(0.135, length_m - 0.035, _SLEEVE_ROWS - 2), [length_m - 0.027, length_m])
    centres_m, radii_m = _sections(arm_m, -depths_m, around, 0.02)
    full_m = np.maximum(radii_m + 0.005 + 0.011 * looseness, 0.034 + 0.014 * looseness)
    radii_m = np.concatenate([full_m[:-3], (full_m[-3:-2] + radii_m[-1]) / 2 + 0.004, radii_m[-2:] + 0.004])
    tube_m = (centres_m + around * radii_m) @ frame.T + shoulder_m
    share = np.linspace(0, 1, _CAP_ROWS + 2)[1:-1, None, None]
    return np.concatenate([armhole_m + share * (tube_m[0] - armhole_m), tube_m])


def _trouser_leg(body: Body, looseness: float) -> np.ndarray:
    """The left one, which at the top is half of the seat."""
    points_m = body.points_m[body.region(Bone.PELVIS, Bone.SPINE, *LEFT_SIDE.leg_bones)]
    knee_z_m, ankle_z_m = body.joints_m[[Bone.LEFT_SHIN, Bone.LEFT_FOOT], 2]
    points_m = points_m[(points_m[:, 1] > -1e-4) & (points_m[:, 2] > ankle_z_m + 0.02)]
    around, heights_m = circle(_LEG_COLUMNS), np.linspace(_hem_z_m(body) + _TUCKED_M, ankle_z_m, _LEG_ROWS)
    centres_m, radii_m = _sections(points_m, heights_m, around, 0.035)
    z_m = heights_m[:, None, None]
    radii_m += 0.003 + (0.003 + 0.012 * looseness) * ramp(z_m, heights_m[0], heights_m[6])
    # From the knee the leg falls straight, to a hem that the calf does not shape.
    straight_m = np.interp(z_m, [ankle_z_m, knee_z_m], [0.052, 0.063]) + 0.018 * looseness
    radii_m = gaussian_filter(np.maximum(radii_m, straight_m), (1.5, 0, 0), mode="nearest")
    leg_m = centres_m + around * radii_m
    leg_m[..., 1] = leg_m[..., 1].clip(0)
    leg_m[..., 2] += ramp(z_m[..., 0], ankle_z_m + 0.15, ankle_z_m) * (0.013 * around[:, 0] - 0.002)
    return leg_m


def _sections(
    points_m: np.ndarray, heights_m: np.ndarray, around: np.ndarray, half_band_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Smoothed centres (rows, 1, 3) and radii (rows, columns, 1) of an upright limb's convex sections."""
    bands_m = [points_m[np.abs(points_m[:, 2] - z_m) < half_band_m, :2] for z_m in heights_m]
    middles_m = np.array([(band_m.min(axis=0) + band_m.max(axis=0)) / 2 for band_m in bands_m])
    centres_m = np.column_stack([gaussian_filter(middles_m, (3, 0), mode="nearest"), heights_m])
    radii_m = [Hull(band_m).reach_m(at_m, around) for band_m, at_m in zip(bands_m, centres_m, strict=True)]
    return centres_m[:, None], gaussian_filter(radii_m, (1.5, 0.6, 0), mode=("nearest", "wrap", "nearest"))


def _round_shoulders(cloth: Part, body: Body, armholes: list[np.ndarray], looseness: float) -> Part:
    """Relax the cloth around the square armholes, while the shoulders hold it out."""
    points_m, weights = cloth.points_m.copy(), cloth.weights.copy()
    means = neighbour_means(cloth.faces, len(points_m))
    for side, armhole in zip(SIDES, armholes, strict=True):
        nearness = np.isin(np.arange(len(points_m)), armhole).astype(float)
        for _ in range(4):
            nearness = means @ nearness
        near = np.flatnonzero(nearness > 0.002)
        freedom, near_means = ramp(nearness[near, None], 0, 0.15), means[near]
        shoulder_m, is_arm = body.joints_m[side.arm], body.weights[:, side.arm] > 0.45
        hull = Hull(body.points_m[is_arm])
        centre_m = shoulder_m + 0.15 * (body.joints_m[side.forearm] - shoulder_m)
        for _ in range(8):
            offsets_m = points_m[near] + freedom * (near_means @ points_m - points_m[near]) - centre_m
            least_m = hull.reach_m(centre_m, unit(offsets_m)) + 0.005 + 0.004 * looseness
            distances_m = np.linalg.norm(offsets_m, axis=1, keepdims=True)
            points_m[near] = centre_m + offsets_m * np.maximum(1, least_m / distances_m)
            weights[near] += freedom * (near_means @ weights - weights[near])
        for _ in range(2):
            points_m[near] += freedom * (near_means @ points_m - points_m[near])
    return cloth._replace(points_m=points_m, weights=weights)


def _hem_z_m(body: Body) -> float:
    return body.joints_m[Bone.PELVIS, 2] + _HEM_OVER_HIPS_M


def _trunk_weights(body: Body, points_m: np.ndarray, side: Side | None = None) -> np.ndarray:
    """Weights by place alone, so that the shirt's hem and the trousers beneath it move as one."""
    y_m, z_m = points_m[..., 1], points_m[..., 2]
    hips_z_m, spine_z_m, chest_z_m = body.joints_m[: Bone.NECK, 2]
    handovers = ramp(z_m, hips_z_m + 0.03, spine_z_m + 0.04), ramp(z_m, spine_z_m, chest_z_m + 0.12)
    trunk = chain_weights([Bone.PELVIS, Bone.SPINE, Bone.CHEST], handovers)
    leftness = ramp(y_m, -0.07, 0.07)
    if side is not None:
        leftness += ramp(z_m, hips_z_m - 0.06, hips_z_m - 0.17) * ((side.sign > 0) - leftness)
    thighs = chain_weights([Bone.RIGHT_THIGH, Bone.LEFT_THIGH], [leftness])
    return trunk + ramp(z_m, hips_z_m + 0.08, hips_z_m - 0.15)[..., None] * (thighs - trunk)


def _leg_weights(body: Body, side: Side, leg_m: np.ndarray) -> np.ndarray:
    z_m, (knee_z_m, ankle_z_m) = leg_m[..., 2], body.joints_m[[side.shin, side.foot], 2]
    lower = chain_weights([side.shin, side.foot], [0.45 * ramp(z_m, ankle_z_m + 0.1, ankle_z_m)])
    upper = _trunk_weights(body, leg_m, side)
    return upper + ramp(z_m, knee_z_m + 0.07, knee_z_m - 0.07)[..., None] * (lower - upper)


def _sleeve_weights(body: Body, side: Side, sleeve_m: np.ndarray) -> np.ndarray:
    along = roll(side.sign * FITTING_ARM_DEG) @ -UP
    past_elbow_m = (sleeve_m - body.joints_m[side.forearm]) @ along
    return chain_weights([side.arm, side.forearm], [ramp(past_elbow_m, -0.05, 0.05)])


def _cuts(torso: np.ndarray, sleeves: list[np.ndarray], legs: list[np.ndarray]) -> list[_Cut]:
    """A front and a back; sleeves with a seam under the arm; trouser legs with one on the inside."""

    def opened(tube: np.ndarray, first: int, count: int) -> np.ndarray:
        return tube.take(range(first, first + count + 1), axis=1, mode="wrap")

    quarter = _TORSO_COLUMNS // 4
    cuts = [
        _Cut(opened(torso, first, 2 * quarter), (_ARMPIT_ROW + 3, quarter), has_armholes=True)
        for first in (-quarter, quarter)
    ]
    for side, sleeve, leg in zip(SIDES, sleeves, legs, strict=True):
        columns, inside = sleeve.shape[1], -side.sign * (_LEG_COLUMNS // 4)
        cuts.append(_Cut(opened(sleeve, 0, columns), (_CAP_ROWS + 4, columns // 2)))
        cuts.append(_Cut(opened(leg, inside, _LEG_COLUMNS), (_LEG_ROWS // 3, -inside % _LEG_COLUMNS)))
    return cuts


def _sew(cuts: list[_Cut]) -> tuple[np.ndarray, list[Panel]]:
    faces, panels = np.zeros((0, 3), int), []
    for grid, (row, column), has_armholes in cuts:
        own = numbered(grid[..., None])
        is_cloth = np.ones(np.subtract(grid.shape, 1), bool)
        if has_armholes:
            rows, half = slice(_ARMPIT_ROW - _ARMHOLE_ROWS, _ARMPIT_ROW), _ARMHOLE_COLUMNS // 2
            is_cloth[rows, :half] = is_cloth[rows, -half:] = False
        corners = grid_faces(own)[is_cloth.ravel().repeat(2)]
        used, renumbered = np.unique(corners, return_inverse=True)
        anchor, below = np.searchsorted(used, own[[row, -4], column])
        panels.append(Panel(len(faces) + np.arange(len(corners)), renumbered.reshape(-1, 3), anchor, below))
        faces = np.vstack([faces, grid.ravel()[corners]])
    return faces, panels


def _lining(cloth: Part, opening: np.ndarray) -> Part:
    rim_m, weights = cloth.points_m[opening], cloth.weights[opening]
    rings_m = np.stack([rim_m, (rim_m + rim_m.mean(axis=0)) / 2])
    faces = tube_faces(numbered(rings_m))
    return Part.of(rings_m, faces, np.stack([weights, (weights + weights.mean(axis=0)) / 2]), Dye.SHADOW)
