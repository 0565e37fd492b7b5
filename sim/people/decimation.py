"""Fewer triangles by collapsing edges onto points that remain, so that all bodies can share the result."""

import numpy as np

from ..mesh import area_vectors, unit

_TRIED_SHARE = 0.2  # Of the edges, in each round.
_LEAST_COSINE = 0.5  # Between a face's normals before and after a collapse.
_EVENNESS = 2e-3  # How much a long edge costs, even where the surface is flat.


def decimate(points_m: np.ndarray, faces: np.ndarray, importance: np.ndarray, count: int) -> np.ndarray:
    """About ``count`` faces, by the least quadric error times each point's importance. Borders stay."""
    homogeneous = np.column_stack([points_m, np.ones(len(points_m))])
    quadrics = _quadrics(points_m, faces) * importance[:, None, None]
    refused: set[tuple[int, int]] = set()
    while len(faces) > count:
        edges = np.stack([faces, np.roll(faces, -1, axis=1)], axis=2).reshape(-1, 2)
        has_twin = np.isin(edges @ [len(points_m), 1], edges @ [1, len(points_m)])
        neighbours: list[set[int]] = [set() for _ in points_m]
        for start, end in edges.tolist():
            neighbours[start].add(end)
            neighbours[end].add(start)
        edges = edges[~np.isin(edges[:, 0], edges[~has_twin])]
        ends = homogeneous[edges[:, 1]]
        costs = np.einsum("ei,eij,ej->e", ends, quadrics[edges].sum(axis=1), ends)
        ranked = [(start, end) for start, end in edges[costs.argsort(kind="stable")].tolist()]
        allowed = [edge for edge in ranked if edge not in refused][: int(_TRIED_SHARE * len(edges))]
        collapses = _apart(allowed, neighbours)[: (len(faces) - count + 1) // 2]
        if not collapses:
            break

        target = np.arange(len(points_m))
        target[[start for start, _ in collapses]] = [end for _, end in collapses]
        before, after = (unit(area_vectors(points_m[each])) for each in (faces, target[faces]))
        folding = faces[_is_whole(target[faces]) & ((before * after).sum(axis=1) < _LEAST_COSINE)].ravel()
        refused.update(zip(folding.tolist(), target[folding].tolist(), strict=True))
        target[folding] = folding
        moved = np.flatnonzero(target != np.arange(len(target)))
        quadrics[target[moved]] += quadrics[moved]
        faces = target[faces][_is_whole(target[faces])]
    return faces


def _quadrics(points_m: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """For each point, the form (4, 4) that sums squared distances from its faces' planes and from itself."""
    normals = area_vectors(points_m[faces])
    planes = np.column_stack([unit(normals), -(unit(normals) * points_m[faces[:, 0]]).sum(axis=1)])
    quadrics = np.zeros((len(points_m), 4, 4))
    np.add.at(quadrics, faces, (planes[:, :, None] * planes[:, None])[:, None])
    axes = np.concatenate([np.broadcast_to(np.eye(3), (len(points_m), 3, 3)), -points_m[..., None]], axis=2)
    return quadrics + 6 * _EVENNESS * axes.transpose(0, 2, 1) @ axes


def _apart(edges: list[tuple[int, int]], neighbours: list[set[int]]) -> list[tuple[int, int]]:
    """The first edges that share no face, and whose collapse leaves a manifold."""
    chosen, taken = [], set()
    for start, end in edges:
        if start not in taken and end not in taken and len(neighbours[start] & neighbours[end]) == 2:
            chosen.append((start, end))
            taken |= neighbours[start] | {start}
    return chosen


def _is_whole(faces: np.ndarray) -> np.ndarray:
    return (faces != np.roll(faces, 1, axis=1)).all(axis=1)
