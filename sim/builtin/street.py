"""A seeded, straight town street along the x axis, with one lane each way. Traffic keeps right."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..cast import CAR_COLOURS
from ..frame import Lighting
from ..geometry import Pose, footprint_m
from ..mesh import Finish, Mesh, unit
from ..render.scene import Scene
from .car import SHAPES, parked_car
from .solids import boxes, plates, revolved

LANE_WIDTH_M = 3.5
HALF_LENGTH_M = 130.0
_KERB_Y_M = LANE_WIDTH_M + 2.5
_FRONTAGE_Y_M = _KERB_Y_M + 3.2
_PAVEMENT_Z_M = 0.13
_STOREY_M = 3.1
_TALLEST_M = 20.0

# fmt: off
_WALL_COLOURS = (
    (0.3, 0.13, 0.08), (0.38, 0.2, 0.12), (0.56, 0.47, 0.34), (0.62, 0.59, 0.52),
    (0.34, 0.34, 0.33), (0.5, 0.36, 0.22), (0.33, 0.4, 0.42), (0.2, 0.12, 0.09),
)
# fmt: on
_SIGN_COLOURS = (
    (0.03, 0.1, 0.06),
    (0.2, 0.03, 0.03),
    (0.03, 0.05, 0.14),
    (0.04, 0.04, 0.04),
    (0.5, 0.45, 0.35),
)
_WINDOW = Finish(0.03, 0.04, 0.05, gloss=3.5)
_LIT_WINDOW = Finish(0.07, 0.055, 0.035, gloss=3.5, glow=7.0)
_STONE = Finish(0.55, 0.53, 0.49)
_METAL = Finish(0.07, 0.08, 0.085)

_Part = tuple[np.ndarray, Finish]


@dataclass(frozen=True, eq=False)
class Street:
    """Everything that stands still."""

    mesh: Mesh
    parked_m: list[np.ndarray]  # Footprints (4, 2) of the parked cars.

    def under(self, lighting: Lighting) -> Scene:
        reach_m = _FRONTAGE_Y_M + 1
        region_m = product((-HALF_LENGTH_M, HALF_LENGTH_M), (-reach_m, reach_m), (0, _TALLEST_M))
        return Scene(self.mesh, self.parked_m, np.array(list(region_m)), lighting)

    @property
    def obstacles_m(self) -> list[np.ndarray]:
        """Footprints of all that a vehicle can hit: parked cars, pavements and the street's ends."""
        sides = [(Pose.at(y_m=side * (_KERB_Y_M + 5)), (2 * HALF_LENGTH_M, 10, 0)) for side in (-1, 1)]
        ends = [(Pose.at(x_m=end * (HALF_LENGTH_M + 5)), (10, 2 * _KERB_Y_M, 0)) for end in (-1, 1)]
        return self.parked_m + [footprint_m(pose, np.array(size_m)) for pose, size_m in sides + ends]


def build_street(rng: np.random.Generator, no_parking_x_m: tuple[float, float] | None = None) -> Street:
    meshes, parked_m = [_flat_mesh(list(_road(rng)))], []
    # Each side is built as the left one; turning it about makes the right.
    for side in (Pose.at(), Pose.at(yaw_rad=np.pi)):
        meshes.append(_flat_mesh([*_pavement(rng), *_buildings(rng), *_lamps(rng)]).placed(side))
        meshes += [tree.placed(side) for tree in _trees(rng)]
        for style, pose in _parking(rng):
            shape, pose = SHAPES[style], side.carrying(pose)
            if no_parking_x_m and no_parking_x_m[0] < pose.position_m[0] < no_parking_x_m[1]:
                continue
            meshes.append(parked_car(style, CAR_COLOURS[rng.integers(len(CAR_COLOURS))]).placed(pose))
            parked_m.append(footprint_m(pose, np.array([shape.length_m, shape.width_m, 0])))
        closing_block = _flat_mesh(list(_building(rng, -_FRONTAGE_Y_M - 2, _FRONTAGE_Y_M + 2, HALF_LENGTH_M)))
        meshes.append(closing_block.placed(side.carrying(Pose.at(yaw_rad=np.pi / 2))))
    return Street(Mesh.join(meshes), parked_m)


def ground_height_m(y_m: float) -> float:
    return _PAVEMENT_Z_M if abs(y_m) > _KERB_Y_M else 0.0


def _flat_mesh(parts: list[_Part]) -> Mesh:
    finish = np.repeat([finish for _, finish in parts], [len(faces) for faces, _ in parts], axis=0)
    return Mesh.flat(np.concatenate([faces for faces, _ in parts]), finish)


def _flat(start_x_m: float | np.ndarray, length_m: float, y_m: tuple[float, float], z_m: float) -> np.ndarray:
    return plates((start_x_m, y_m[0], z_m), (start_x_m + length_m, y_m[1], z_m), "+z")


def _road(rng: np.random.Generator) -> Iterator[_Part]:
    start_m, length_m = -HALF_LENGTH_M, 2 * HALF_LENGTH_M
    grey = rng.uniform(0.085, 0.16)
    yield _flat(start_m, length_m, (-_KERB_Y_M, _KERB_Y_M), 0), Finish(grey, grey, grey * 1.03, grain=0.17)
    for shade in (0.8, 1.18):
        for x_m, y_m in rng.uniform((start_m, -5), (-start_m - 8, 3.5), (5, 2)):
            patch = _flat(x_m, rng.uniform(2, 8), (y_m, y_m + rng.uniform(0.6, 1.5)), 0.001 * shade)
            yield patch, Finish(grey * shade, grey * shade, grey * shade, grain=0.17)
    white = Finish(0.62, 0.62, 0.6, grain=0.2)
    centre_line = white if rng.random() < 0.7 else Finish(0.62, 0.45, 0.06, grain=0.2)
    yield _flat(np.arange(start_m + rng.uniform(0, 4), -start_m - 3, 8), 3, (-0.07, 0.07), 0.003), centre_line
    for edge_m in (-LANE_WIDTH_M, LANE_WIDTH_M):
        yield _flat(start_m, length_m, (edge_m - 0.06, edge_m + 0.06), 0.003), white
    crossing_m = rng.uniform(start_m, -start_m - 3)
    for y_m in np.arange(-LANE_WIDTH_M + 0.25, LANE_WIDTH_M, 1.0):
        yield _flat(crossing_m, 3, (y_m, y_m + 0.5), 0.004), white


def _pavement(rng: np.random.Generator) -> Iterator[_Part]:
    grey = rng.uniform(0.24, 0.36)
    start_m, length_m, inner_m = -HALF_LENGTH_M, 2 * HALF_LENGTH_M, _KERB_Y_M + 0.18
    yield (
        boxes((start_m, _KERB_Y_M, 0), (-start_m, inner_m, _PAVEMENT_Z_M)),
        Finish(0.4, 0.4, 0.38, grain=0.15),
    )
    yield (
        _flat(start_m, length_m, (inner_m, 200), _PAVEMENT_Z_M),
        Finish(grey, grey * 0.96, grey * 0.9, grain=0.14),
    )
    joints = _flat(np.arange(start_m, -start_m, 1.5), 0.03, (_KERB_Y_M, _FRONTAGE_Y_M), _PAVEMENT_Z_M + 0.002)
    yield joints, Finish(grey * 0.6, grey * 0.6, grey * 0.56)


def _buildings(rng: np.random.Generator) -> Iterator[_Part]:
    start_m = -HALF_LENGTH_M
    while start_m < HALF_LENGTH_M:
        end_m = start_m + rng.uniform(9, 22)
        yield from _building(rng, start_m, end_m, _FRONTAGE_Y_M + rng.uniform(0, 0.8))
        start_m = end_m + (rng.uniform(3, 9) if rng.random() < 0.25 else 0)


def _building(rng: np.random.Generator, start_m: float, end_m: float, front_m: float) -> Iterator[_Part]:
    """A house whose front is at y = ``front_m`` and looks along -y."""
    storeys = rng.integers(2, 6)
    height_m = storeys * _STOREY_M + 1.2
    wall = np.array(_WALL_COLOURS[rng.integers(len(_WALL_COLOURS))]) * rng.uniform(0.85, 1.15)
    yield boxes((start_m, front_m, 0), (end_m, front_m + 12, height_m)), Finish(*wall)._replace(grain=0.1)
    yield boxes((start_m, front_m - 0.25, height_m - 0.3), (end_m, front_m + 12.1, height_m + 0.05)), _STONE

    def on_front(
        x_m: np.ndarray, half_width_m: float, z_m: float | np.ndarray, tall_m: float, proud_m: float
    ) -> np.ndarray:
        y_m = front_m - proud_m
        return plates((x_m - half_width_m, y_m, z_m), (x_m + half_width_m, y_m, z_m + tall_m), "-y")

    bays = max(2, round((end_m - start_m) / rng.uniform(2.4, 3.4)))
    bay_m = (end_m - start_m) / bays
    bay_x_m = start_m + bay_m * (np.arange(bays) + 0.5)
    x_m, z_m = (grid.ravel() for grid in np.meshgrid(bay_x_m, np.arange(1, storeys) * _STOREY_M + 1.3))
    half_m, tall_m, lit = rng.uniform(0.5, 0.85), rng.uniform(1.4, 1.8), rng.random(len(x_m)) < 0.3
    yield on_front(x_m, half_m + 0.09, z_m - 0.12, tall_m + 0.22, 0.02), _STONE
    yield on_front(x_m[lit], half_m, z_m[lit], tall_m, 0.03), _LIT_WINDOW
    yield on_front(x_m[~lit], half_m, z_m[~lit], tall_m, 0.03), _WINDOW
    yield on_front(x_m, 0.03, z_m, tall_m, 0.04), _STONE

    sign = Finish(*_SIGN_COLOURS[rng.integers(len(_SIGN_COLOURS))])
    is_door, is_shop = np.arange(bays) == rng.integers(bays), rng.random() < 0.6
    half_m, sill_m = (bay_m / 2 - 0.3, 0.6) if is_shop else (half_m, 1.2)
    yield on_front(bay_x_m[is_door], 0.6, _PAVEMENT_Z_M, 2.4, 0.03), sign
    yield on_front(bay_x_m[~is_door], half_m, sill_m, 2.7 - sill_m, 0.03), _LIT_WINDOW if is_shop else _WINDOW
    band = boxes((start_m + 0.2, front_m - 0.15, 2.95), (end_m - 0.2, front_m, 3.55 if is_shop else 3.15))
    yield band, sign if is_shop else _STONE


def _lamps(rng: np.random.Generator) -> Iterator[_Part]:
    x_m, y_m = np.arange(rng.uniform(0, 28) - HALF_LENGTH_M, HALF_LENGTH_M, 28), _KERB_Y_M + 0.45
    yield boxes((x_m - 0.06, y_m - 0.06, 0), (x_m + 0.06, y_m + 0.06, 7)), _METAL
    yield boxes((x_m - 0.04, y_m - 1.6, 6.92), (x_m + 0.04, y_m, 7)), _METAL
    yield boxes((x_m - 0.14, y_m - 2.2, 6.85), (x_m + 0.14, y_m - 1.6, 7)), Finish(0.5, 0.45, 0.35, glow=6.0)


def _trees(rng: np.random.Generator) -> Iterator[Mesh]:
    trunk = Mesh.flat(revolved([(0.16, 0), (0.1, 3.6)], 6), Finish(0.09, 0.065, 0.045, grain=0.4))
    tuft = revolved([(0, -0.8), (0.9, -0.35), (0.8, 0.45), (0, 0.85)], 5)
    tuft = tuft[np.ptp(tuft, axis=1).min(axis=1) > 0]
    for x_m in np.arange(-HALF_LENGTH_M + 5, HALF_LENGTH_M - 5, 11):
        if rng.random() < 0.45:
            centres_m = (
                unit(rng.normal(size=(26, 1, 1, 3))) * rng.uniform(0.5, 1.25, (26, 1, 1, 1)) * [1.2, 1, 1.2]
            )
            leaves_m = (tuft * rng.uniform(0.45, 0.85, (26, 1, 1, 3)) + centres_m).reshape(-1, 3, 3)
            finish = np.tile(Finish(0.07, 0.14, 0.03, grain=0.7), (len(leaves_m), 1))
            finish[:, :3] *= rng.uniform(0.6, 1.4, (len(leaves_m), 1)) * rng.uniform(0.8, 1.3, 3)
            crown = Mesh.flat(leaves_m + np.array([0, 0, 4.6]), finish)
            yield Mesh.join([trunk, crown]).placed(Pose.at(x_m + rng.uniform(-2, 2), _KERB_Y_M + 0.9))


def _parking(rng: np.random.Generator) -> Iterator[tuple[str, Pose]]:
    occupancy = rng.uniform(0.15, 0.4)
    for x_m in np.arange(-0.7 * HALF_LENGTH_M, 0.7 * HALF_LENGTH_M, 6.2):
        if rng.random() < occupancy:
            y_m, yaw_rad = _KERB_Y_M - rng.uniform(1.05, 1.25), np.pi + rng.normal(0, 0.012)
            yield str(rng.choice(list(SHAPES))), Pose.at(x_m + rng.uniform(-0.5, 0.5), y_m, 0, yaw_rad)
