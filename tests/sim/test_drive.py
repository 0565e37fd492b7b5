import numpy as np
import pytest
import shapely

from camoloop.scenarios import load_scenario
from camoloop.sim import ActorSettings, CaseSettings, Pose, load_actor
from camoloop.sim.drive import Course, Drive
from camoloop.sim.dynamics import EGO_SIZE_M, Control
from camoloop.sim.geometry import footprint_m


@pytest.fixture(scope="module")
def people():
    return load_actor(ActorSettings(kind="person"))


def test_a_course_waits_speeds_up_evenly_and_is_on_time():
    course = Course(Pose.at(7, 1, yaw_rad=np.pi / 2), meeting_s=6, speed_m_s=2, approach_m=4, speed_up_m=1)
    # At 2 m/s² it takes 1 s for the first metre, and 1.5 s for the other three.
    progress = [course.progress(time_s) for time_s in (0, 3.5, 4, 4.5, 6, 7)]
    np.testing.assert_allclose(progress, [(0, 0), (0, 0), (0.25, 0.5), (1, 1), (4, 1), (6, 1)])
    np.testing.assert_allclose(course.pose_at(0).position_m, [7, -3, 0], atol=1e-9)
    np.testing.assert_allclose(course.pose_at(6).position_m, [7, 1, 0])


@pytest.mark.parametrize(
    ("name", "start_y_m", "speed_kmh", "most_offset_m"),
    [("cpna", -4, 5, 0.455), ("cpfa", 6, 8, 0), ("cpla", 0, 5, 0)],
)
def test_the_shipped_cases_have_the_protocols_geometry(people, name, start_y_m, speed_kmh, most_offset_m):
    case = load_scenario(name).case
    for seed in range(4):
        drive = Drive(case, people, np.random.default_rng(seed), 8 + seed, (20, 0), 8.5)
        assert drive.actor.pose.position_m[1] == pytest.approx(start_y_m)
        drive.advance(Control(), case.headway_s - 0.5)
        before_m = drive.actor.pose.position_m
        drive.advance(Control(), 2)
        assert (drive.state.hit, drive.state.time_s) == ("actor", pytest.approx(case.headway_s))
        assert abs(drive.actor.pose.position_m[1]) <= most_offset_m + 1e-6
        assert np.linalg.norm(drive.actor.pose.position_m - before_m) / 0.5 == pytest.approx(speed_kmh / 3.6)


def test_a_moving_actor_is_hit_when_the_footprints_first_meet(people):
    """Against Shapely, in steps of a millisecond."""
    rng, hits = np.random.default_rng(0), 0
    for _ in range(25):
        offset_m, heading_deg, actor_kmh, speed_m_s = rng.uniform((-2.5, -180, 3, 3), (2.5, 180, 30, 25))
        case = CaseSettings((5, 5), 1, (offset_m,) * 2, (heading_deg,) * 2, (actor_kmh,) * 2, 50, 0)
        drive = Drive(case, people, rng, speed_m_s, (0, 0), 8.5)
        times_s, actor = np.arange(0, 2, 0.001)[:, None, None], drive.actor.pose
        ego_m = footprint_m(drive.state.ego_pose, EGO_SIZE_M) + times_s * [speed_m_s, 0]
        actor_m = footprint_m(actor, people.size_m) + times_s * actor.rotation[:2, 0] * actor_kmh / 3.6
        touches = shapely.intersects(shapely.polygons(ego_m), shapely.polygons(actor_m))
        drive.advance(Control(), 2)
        assert (drive.state.hit == "actor") == touches.any()
        if touches.any():
            assert drive.state.time_s == pytest.approx(times_s.flat[touches.argmax()], abs=0.002)
            hits += 1
    assert 5 < hits < 22
