"""Estimating the light on a car's body from a picture of it in one plain colour."""

import numpy as np

from ..colour import LINEAR_FROM_BYTE
from ..frame import PaintLight

_SCENE_ALBEDO = 0.2  # A street's mean reflectance, which tells how bright white would be in it.
_BRIGHTEST_ALBEDO = 0.85
_HIGHLIGHT_PENALTY = 0.01  # On grey paint, light and highlight look alike; this prefers light.
_BRIGHTEST_SHADING = 1.6  # In multiples of the typical shading. Anything above is a highlight.
_FILL = 0.25  # Metallic paint turns darker at a slant than a printed wrap does.


def borrow_light(rgb: np.ndarray, coverage: np.ndarray, corner_px: tuple[int, int]) -> PaintLight:
    """Split each paintable pixel into shading times the body's colour, plus a white highlight.

    ``coverage`` is the share of paint in each pixel of a rectangle whose top left is ``corner_px``.
    """
    rows, columns = np.nonzero(coverage)
    share = coverage[rows, columns, None]
    rows, columns = rows + corner_px[1], columns + corner_px[0]
    pixel_index, seen = rows * rgb.shape[1] + columns, LINEAR_FROM_BYTE[rgb[rows, columns]]
    if not len(seen):
        return PaintLight(pixel_index, seen, seen)

    body = np.median(seen[share[:, 0] == share.max()], axis=0) + 1e-3
    basis = np.stack([body, np.ones(3)])
    fit = np.linalg.solve(basis @ basis.T + np.diag([0, _HIGHLIGHT_PENALTY]), basis @ seen.T)
    highlight = fit[1].clip(0, seen.min(axis=1))[:, None]
    shading = ((seen - highlight) @ body / (body @ body)).clip(0, _BRIGHTEST_SHADING)[:, None]
    highlight = np.maximum(highlight, (seen - shading * body).min(axis=1, keepdims=True))

    white = max(LINEAR_FROM_BYTE[rgb[::4, ::4]].mean() / _SCENE_ALBEDO, body.max() / _BRIGHTEST_ALBEDO)
    gain = share * white * (_FILL + (1 - _FILL) * shading) * np.ones(3)
    # At the paint's edge, the old paint must go from the pixel and its surroundings must stay.
    rest = np.maximum(
        seen - share * (shading * body + highlight), (1 - share) * seen.min(axis=1, keepdims=True)
    )
    offset = share * highlight + np.where(share < 1, rest, 0)
    return PaintLight(pixel_index, gain.astype(np.float32), offset.astype(np.float32))
