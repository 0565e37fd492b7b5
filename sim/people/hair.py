"""Hair styles: a shell that runs in strands from the crown to the hairline, or falls past it."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from .body import Body
from .parts import Dye, Hull, Part, chain_weights, circle, numbered, ramp, tube_faces
from .skeleton import FORWARD, UP, Bone, pitch

_COLUMNS, _ROWS = 40, 11
_BEARINGS_DEG = 0, 28, 45, 58, 72, 82, 92, 108, 125, 150, 180  # From the forehead round to the nape.
# At those bearings, the angle down from the crown at which the hair ends.
_HAIRLINE_DEG = 55, 56, 60, 80, 106, 104, 94, 100, 120, 131, 134
_PARTED_DEG = 52, 62, 80, 104, 104, 104, 104, 104, 104, 104, 104
_FRINGE_DEG = 76, 76, 80, 104, 104, 104, 104, 104, 104, 104, 104


class Knot(NamedTuple):
    """Hair that is gathered at the back."""

    from_crown_deg: float
    length_m: float
    radius_m: float
    droop_deg: float  # How far it bends down along its length.


class HairStyle(NamedTuple):
    shares: tuple[float, float]  # How often men and women wear it.
    top_m: float  # Thickness.
    sides_m: float
    ends_deg: tuple[int, ...] = _HAIRLINE_DEG
    fall_m: float = 0.0  # How far it hangs down from there, beside and behind the face.
    curl_m: float = 0.0
    knot: Knot | None = None


HAIR_STYLES = {
    "cropped": HairStyle((0.25, 0.0), 0.006, 0.003),
    "short": HairStyle((0.55, 0.06), 0.02, 0.008, curl_m=0.002),
    "curly": HairStyle((0.14, 0.1), 0.034, 0.024, curl_m=0.005),
    "bob": HairStyle((0.03, 0.22), 0.013, 0.018, _FRINGE_DEG, fall_m=0.085),
    "long": HairStyle((0.0, 0.28), 0.012, 0.017, _PARTED_DEG, fall_m=0.19),
    "bun": HairStyle((0.03, 0.14), 0.01, 0.007, knot=Knot(62, 0.075, 0.04, 0)),
    "ponytail": HairStyle((0.0, 0.2), 0.01, 0.007, knot=Knot(78, 0.24, 0.027, 105)),
}


def make_hair(body: Body) -> list[Part]:
    """One part for each of the styles."""
    head_m = body.points_m[body.region(Bone.HEAD, Bone.NECK) & ~body.is_ear]
    eye_m = body.eyes_m[0]
    is_face = (head_m[:, 0] > eye_m[0] - 0.03) & (head_m[:, 2] < eye_m[2] + 0.02)
    skull_m = head_m[~is_face & (head_m[:, 2] > eye_m[2] - 0.09)]
    centre_m = np.array([(skull_m[:, 0].min() + skull_m[:, 0].max()) / 2, 0, eye_m[2] + 0.012])
    skull = Hull(skull_m)
    return [_style(style, skull, centre_m) for style in HAIR_STYLES.values()]


def _style(style: HairStyle, skull: Hull, centre_m: np.ndarray) -> Part:
    rng, around = np.random.default_rng(0), circle(_COLUMNS)
    bearings_deg = np.degrees(np.arccos(around[:, 0]))
    ends_rad = np.radians(np.interp(bearings_deg, _BEARINGS_DEG, style.ends_deg))
    ends_rad += rng.normal(0, 0.015, _COLUMNS)
    down = np.linspace(0.001, 1, _ROWS)[:, None]
    rays = np.sin(down * ends_rad)[..., None] * around + np.cos(down * ends_rad)[..., None] * UP

    falls = ramp(bearings_deg, 48, 64) * (style.fall_m > 0)
    thickness_m = style.sides_m + (style.top_m - style.sides_m) * ramp(rays[..., 2], 0.1, 0.8)
    thickness_m *= 1 - 0.7 * ramp(down, 0.7, 1.05) * (1 - falls)
    strands = rng.normal(size=_COLUMNS)
    relief_m = 0.0008 * strands + style.curl_m * rng.normal(size=(_ROWS, _COLUMNS))
    thickness_m = (thickness_m + relief_m * ramp(down, 0, 0.3)).clip(0.002)
    scalp_m = skull.reach_m(centre_m, rays)
    rings_m = centre_m + rays * (scalp_m + thickness_m[..., None])

    if style.fall_m:
        rings_m = np.concatenate([rings_m, _falling(rings_m[-1], style.fall_m, falls, bearings_deg, rng)])
        roots_m = rings_m[-1] - 0.02 * around + 0.005 * UP
    else:
        roots_m = centre_m + rays[-1] * (scalp_m[-1] - 0.008)
    rings_m = np.concatenate([rings_m, roots_m[None]])
    shell = _strands(rings_m, centre_m, rng)
    return Part.join([shell, _knot(style.knot, skull, centre_m, rng)]) if style.knot else shell


def _falling(
    edge_m: np.ndarray, length_m: float, falls: np.ndarray, bearings_deg: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Rings that hang from an edge. Hair that would reach the shoulders is swept behind them."""
    lengths_m = np.minimum(length_m, 0.11 + length_m * ramp(bearings_deg, 80, 170))
    lengths_m *= falls * (1 + gaussian_filter(rng.normal(0, 0.08, len(falls)), 0.7, mode="wrap"))
    drop_m = np.linspace(0.25, 1, 4)[:, None, None] * (lengths_m[:, None] + 0.001)
    rings_m = edge_m - drop_m * UP - 0.045 * ramp(drop_m, 0.04, 0.22) * FORWARD
    rings_m[..., 1] *= 1 - 0.14 * ramp(drop_m[..., 0], 0.02, 0.14)
    return rings_m


def _knot(knot: Knot, skull: Hull, centre_m: np.ndarray, rng: np.random.Generator) -> Part:
    outward = pitch(-knot.from_crown_deg) @ UP
    along = np.linspace(0, 1, 8)
    frames = np.array([pitch(180 - knot.from_crown_deg - knot.droop_deg * share**0.6) for share in along])
    path_m = np.cumsum(frames @ -UP, axis=0) * knot.length_m / len(along)
    path_m += centre_m + outward * (skull.reach_m(centre_m, outward) - 0.012) - path_m[0]
    radii_m = knot.radius_m * np.sqrt(np.sin(np.pi * (0.08 + 0.919 * along)))
    rings_m = path_m[:, None] + radii_m[:, None, None] * (circle(10) @ frames.transpose(0, 2, 1))
    return _strands(rings_m, centre_m, rng)


def _strands(rings_m: np.ndarray, centre_m: np.ndarray, rng: np.random.Generator) -> Part:
    """Hair with lighter and darker streaks, whose ends stay with the back when the head turns."""
    faces, (rows, columns) = tube_faces(numbered(rings_m)), rings_m.shape[:2]
    shade = rng.uniform(0, 0.35, (columns, 1)).repeat(2, axis=1) + rng.uniform(0, 0.1, (rows - 1, columns, 1))
    dyes = np.zeros((len(faces), len(Dye)))
    dyes[:, Dye.SHADOW], dyes[:, Dye.HAIR] = shade.ravel(), 1 - shade.ravel()
    resting = 0.8 * ramp(rings_m[..., 2], centre_m[2] - 0.08, centre_m[2] - 0.22)
    return Part.of(rings_m, faces, chain_weights([Bone.HEAD, Bone.CHEST], [resting]), dyes)
