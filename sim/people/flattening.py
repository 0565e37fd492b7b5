"""Laying the panels of a garment flat, as rigidly as possible."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..mesh import area_vectors, unit
from .tailoring import Outfit, Panel

_ROUNDS = 12


def flatten(outfit: Outfit) -> np.ndarray:
    """Where each corner (faces, 3, 2) lies on the cloth, in metres right of and below its panel's anchor."""
    corners_m = outfit.cloth.points_m[outfit.cloth.faces]
    flat_m = np.concatenate([_flatten_panel(corners_m[panel.faces], panel) for panel in outfit.panels])
    return np.stack([flat_m.real, -flat_m.imag], axis=-1)


def _flatten_panel(corners_m: np.ndarray, panel: Panel) -> np.ndarray:
    """Corners (faces, 3) as complex numbers, in which a product is a rotation."""
    gradient, conjugate_gradient, areas_m2 = _derivatives(corners_m, panel.corners)
    # The conformal map with two points pinned has no folds, and so is a good start.
    conformal = (conjugate_gradient.conj().T @ sparse.diags(areas_m2) @ conjugate_gradient).tocsc()
    flat_m, pins = np.zeros(gradient.shape[1], complex), [panel.anchor, panel.below]
    free, flat_m[panel.below] = np.delete(np.arange(len(flat_m)), pins), -1j
    flat_m[free] = splu(conformal[free][:, free]).solve(-(conformal @ flat_m)[free])

    pull = gradient.conj().T @ sparse.diags(areas_m2)
    free = np.delete(np.arange(len(flat_m)), panel.anchor)
    rigid = splu((pull @ gradient + conformal).tocsc()[free][:, free])
    for _ in range(_ROUNDS):
        rotations = np.exp(1j * np.angle(gradient @ flat_m))
        flat_m[free] = rigid.solve((pull @ rotations)[free])

    area_ratios = np.abs(gradient @ flat_m) ** 2 - np.abs(conjugate_gradient @ flat_m) ** 2
    upright = -1j * np.exp(-1j * np.angle(flat_m[panel.below]))
    return (flat_m * upright / np.sqrt(np.average(area_ratios, weights=areas_m2)))[panel.corners]


def _derivatives(
    corners_m: np.ndarray, index: np.ndarray
) -> tuple[sparse.csr_matrix, sparse.csr_matrix, np.ndarray]:
    """The matrices that give, for each face, a flat map's turn and scale, and its shear; and the areas."""
    normals = area_vectors(corners_m)
    areas_m2, right = np.linalg.norm(normals, axis=1), unit(corners_m[:, 1] - corners_m[:, 0])
    in_plane_m = np.einsum("fck,fk->fc", corners_m, right + 1j * np.cross(unit(normals), right))
    opposite_edges_m = np.roll(in_plane_m, 1, axis=1) - np.roll(in_plane_m, -1, axis=1)
    slopes = 1j * opposite_edges_m / (4 * areas_m2[:, None])
    shear = sparse.csr_matrix((slopes.ravel(), (np.arange(len(index)).repeat(3), index.ravel())))
    return shear.conj(), shear, areas_m2
