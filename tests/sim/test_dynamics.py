import numpy as np
import pytest
from shapely import MultiPoint, Polygon

from camoloop.sim import Pose
from camoloop.sim.dynamics import STEP_S, Control, Vehicle, first_contact, gap_m
from camoloop.sim.geometry import footprint_m


def random_footprint(rng):
    return footprint_m(Pose.at(*rng.uniform(-6, 6, 2), 0, rng.uniform(0, 7)), rng.uniform(0.2, 5, 3))


def test_coasting_covers_speed_times_time():
    vehicle = Vehicle(0, 0, np.pi / 2, 20)
    for _ in range(round(2 / STEP_S)):
        vehicle = vehicle.advanced(Control(), 8)
    assert (vehicle.x_m, vehicle.y_m) == pytest.approx((0, 40), abs=1e-9)


def test_stopping_distance_includes_the_rise_of_brake_pressure():
    vehicle = Vehicle(0, 0, 0, 12)
    while vehicle.speed_m_s:
        vehicle = vehicle.advanced(Control(brake=1), 8)
    assert vehicle.x_m == pytest.approx(12**2 / (2 * 8) + 12 * 0.2 / 2, abs=0.03)


def test_steering_left_turns_left_within_the_grip():
    vehicle = Vehicle(0, 0, 0, 20).advanced(Control(steering=1), 8)
    assert vehicle.y_m > 0
    assert vehicle.yaw_rad / STEP_S * 20 == pytest.approx(8, rel=0.01)


def test_gaps_match_shapely():
    rng = np.random.default_rng(0)
    for _ in range(300):
        one, other = random_footprint(rng), random_footprint(rng)
        assert gap_m(one, other) == pytest.approx(Polygon(one).distance(Polygon(other)), abs=1e-9)


def test_no_speed_tunnels_through_an_obstacle():
    rng, hits = np.random.default_rng(1), 0
    for _ in range(400):
        start, obstacle = random_footprint(rng), random_footprint(rng)
        move = rng.normal(size=2) * 10 ** rng.uniform(0, 3)
        share = first_contact(start, start + move, obstacle[None])[0]
        swept = MultiPoint([*start, *(start + move)]).convex_hull
        assert np.isfinite(share) == swept.intersects(Polygon(obstacle))
        if 0 < share <= 1:
            hits += 1
            at_contact = Polygon(start + share * move)
            assert at_contact.distance(Polygon(obstacle)) < 1e-6
            assert at_contact.intersection(Polygon(obstacle)).area < 1e-6
    assert hits > 30
