import numpy as np
import pytest

from camoloop.detectors import OBSTACLE_CLASSES, Detections
from camoloop.envs import DriverSettings, DrivingEnv, EmergencyBrakingDriver
from camoloop.envs.tracking import Sighting, Tracker, locate
from camoloop.errors import SettingError
from camoloop.evaluation import run_episode
from camoloop.scenarios import load_scenario
from camoloop.sim import CameraSettings, CaseSettings, Pose, WorldSettings
from camoloop.sim.backend import mounted_camera

LENS = CameraSettings(256, 192, 35)
CAMERA = mounted_camera(LENS, Pose.at())


def drive(sees_as, seed=0, settings=None, **case):
    return drive_in(
        DrivingEnv(WorldSettings(camera=LENS, case=CaseSettings(**case)), 5), sees_as, seed, settings
    )


def drive_in(env, sees_as, seed, settings=None):
    """One drive whose perception is the actor's true box under this class, or nothing."""

    def perceive(rgb):
        box = env.frame.visible_box(env.frame.actors[0])
        return (
            Detections(np.array([box]), np.ones(1), np.array([sees_as]))
            if box and sees_as
            else Detections.empty()
        )

    return run_episode(env, EmergencyBrakingDriver(perceive, env.calibration, env.step_s, settings), seed)


def box_at(range_m, right_m, left_m):
    return CAMERA.project(np.array([[range_m, left_m, 1.5], [range_m, right_m, 0]])).ravel()


@pytest.mark.parametrize("seed", range(4))
def test_a_blind_driver_crashes_and_a_perfect_one_does_not(seed):
    case = {"speed_kmh": (30, 50), "offset_m": (-0.9, 0.9)}
    blind, perfect = drive(None, seed, **case), drive("car", seed, **case)
    assert blind.collided
    assert blind.speed_m_s[-1] == blind.speed_m_s[0]
    assert not perfect.collided
    assert 1 < perfect.braking_gap_m / perfect.speed_m_s[0] < 1.6


@pytest.mark.parametrize("backend", ["builtin", "nuscenes"])
@pytest.mark.parametrize("name", ["cpna", "cpfa", "cpla"])
def test_a_blind_driver_hits_the_pedestrian_and_a_perfect_one_stops(name, backend, data):
    overrides = [f"backend={backend}", "camera={width_px:320,height_px:192}", "case.headway_s=3"]
    overrides += [f"backgrounds={data('nuscenes/mini')}"] * (backend == "nuscenes")
    for seed, speed_kmh in enumerate((20, 50)):
        env = DrivingEnv(load_scenario(name, [*overrides, f"case.speed_kmh={speed_kmh}"]).world, 5)
        blind, perfect = drive_in(env, None, seed), drive_in(env, "person", seed)
        assert (blind.collided, blind.time_s[-1]) == (True, pytest.approx(3))
        assert (perfect.collided, perfect.speed_m_s[-1]) == (False, 0)


@pytest.mark.parametrize(
    ("start_m", "speed_m_s", "is_threat"), [(-4, 1.4, True), (-2, 0, False), (-1.5, -1.4, False)]
)
def test_only_someone_who_walks_towards_the_path_is_a_threat(start_m, speed_m_s, is_threat):
    tracker, rng = Tracker(0.1), np.random.default_rng(0)
    for step in range(12):
        middle_m = start_m + speed_m_s * step / 10 + rng.normal(0, 0.05)
        tracks = tracker.update([Sighting(27 - step, middle_m - 0.3, middle_m + 0.3)], 10)
    assert tracks[0].enters_path(0.9, 1.6) == is_threat


def test_a_driver_with_another_camera_is_refused():
    driver = EmergencyBrakingDriver(lambda rgb: Detections.empty(), LENS, 0.1)
    with pytest.raises(SettingError, match="256 x 192 px, not 64 x 36"):
        driver.act({"camera": np.zeros((36, 64, 3), np.uint8), "speed_m_s": np.ones(1)})


@pytest.mark.parametrize("name", [*OBSTACLE_CLASSES, "suitcase"])
def test_it_brakes_for_every_vehicle_person_and_cycle_class_only(name):
    assert drive(name, headway_s=2).collided == (name == "suitcase")


def test_it_passes_a_car_in_the_other_lane():
    assert not any(drive("car", offset_m=(3.5, 3.5), headway_s=2).braking)


def test_the_delay_postpones_braking():
    prompt, slow = (drive("car", settings=DriverSettings(delay_s=delay_s)) for delay_s in (0, 0.4))
    assert slow.braking.index(True) - prompt.braking.index(True) == 2


def test_a_box_is_located_where_it_stands():
    (sighting,) = locate(box_at(17, -0.5, 1.3)[None], CAMERA)
    assert (sighting.range_m, sighting.right_m, sighting.left_m) == pytest.approx((17, -0.5, 1.3))


def test_a_box_around_the_cars_of_both_kerbs_is_no_obstacle_but_a_crossing_bus_is():
    wide = box_at(20, -5.5, 5.5)
    assert len(locate(np.array([box_at(20, -5.5, -3.7), box_at(25, 3.7, 5.5), wide]), CAMERA)) == 2
    assert len(locate(wide[None], CAMERA)) == 1


def test_one_sighting_is_not_acted_on_and_a_lost_track_expires():
    tracker = Tracker(0.2)
    counts = [len(tracker.update([Sighting(20, -1, 1)] if seen else [], 0)) for seen in [1, 1, 0, 0, 0, 0]]
    assert counts == [0, 1, 1, 1, 1, 0]


def test_an_obstacle_that_keeps_its_distance_is_no_threat():
    tracker = Tracker(0.1)
    for _ in range(30):
        tracks = tracker.update([Sighting(15, -1, 1)], 10)
    assert tracks[0].time_to_collision_s(10) > 10


def test_a_box_cut_off_by_the_picture_does_not_seem_to_move_away():
    tracker = Tracker(0.2)
    for range_m in (9, 7, 5, 3, 1):
        tracks = tracker.update([Sighting(max(range_m, 4.5), -1, 1, is_cut_off=range_m < 4.5)], 10)
    assert tracks[0].along.state == pytest.approx([1, 0])
