"""The suite that every registered environment passes."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from camoloop.envs import PaintActor
from camoloop.sim import CameraSettings, CaseSettings, Pose, Texture, WorldSettings
from camoloop.sim.dynamics import EGO_SIZE_M

COAST, BRAKE = np.zeros(3, np.float32), np.array([0, 1, 0], np.float32)


@pytest.fixture(params=["Street-v0", "NuScenes-v0"])
def registered(request, data):
    """An environment's id, and the arguments that it cannot do without."""
    if request.param == "Street-v0":
        return {"id": "camoloop/Street-v0"}
    pytest.importorskip("nuscenes")
    return {"id": "camoloop/NuScenes-v0", "root": data("nuscenes/mini")}


@pytest.fixture
def make(registered):
    def make(perception_hz=5, **case):
        world = WorldSettings(camera=CameraSettings(96, 64), case=CaseSettings(**case))
        return gymnasium.make(**registered, world=world, perception_hz=perception_hz, render_mode="rgb_array")

    return make


def finish(env, action, seed=0):
    env.reset(seed=seed)
    steps = [env.step(action)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(action))
    return steps


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")  # Pedals run from 0 to 1.
def test_the_default_environment_passes_the_checker(registered):
    check_env(gymnasium.make(**registered).unwrapped)


def test_a_seed_fixes_the_whole_drive(make):
    action = np.array([0.3, 0, 0.01], np.float32)
    assert data_equivalence(finish(make(), action, 4), finish(make(), action, 4), exact=True)
    assert not np.array_equal(make().reset(seed=4)[0]["camera"], make().reset(seed=5)[0]["camera"])


@pytest.mark.parametrize("perception_hz", [2, 20])
def test_an_unbraked_ego_hits_at_the_headway(make, perception_hz):
    steps = finish(make(perception_hz, speed_kmh=(90, 90), headway_s=1.23, heading_deg=(0, 0)), COAST)
    _, _, terminated, _, info = steps[-1]
    assert terminated
    assert info["hit_actor"]
    assert info["time_s"] == pytest.approx(1.23)
    assert sum(step[1] for step in steps) == pytest.approx(25 * 1.23 - 100)


def test_braking_ends_at_rest_short_of_the_actor(make):
    observation, _, terminated, _, info = finish(make(), BRAKE)[-1]
    assert terminated
    assert observation["speed_m_s"] == 0
    assert info["gap_m"] > 10


@pytest.mark.parametrize("registered", ["Street-v0"], indirect=True)
def test_steering_off_the_road_hits_the_scenery(make):
    info = finish(make(), np.array([0, 0, -0.2], np.float32))[-1][4]
    assert info["collided"]
    assert not info["hit_actor"]


def test_the_metadata_projects_the_actor_into_its_box(make):
    info = make().reset(seed=1)[1]
    forward, left, up, _ = (
        np.linalg.inv(info["world_from_camera"]) @ info["world_from_actor"] @ [0, 0, 0.7, 1]
    )
    centre_px = (info["intrinsics"] @ [-left, -up, forward])[:2] / forward
    np.testing.assert_allclose(centre_px, info["actor_xyxy"].reshape(2, 2).mean(axis=0), atol=1)


def test_the_calibration_is_the_camera_on_the_front_bumper(make):
    env = make()
    for seed in range(4):
        observation, info = env.reset(seed=seed)
        camera = env.unwrapped.calibration()
        world_from_bumper = info["world_from_ego"] @ Pose.at(EGO_SIZE_M[0] / 2).world_from_body
        expected = world_from_bumper @ camera.pose.world_from_body
        np.testing.assert_allclose(info["world_from_camera"], expected, atol=1e-9)
        np.testing.assert_allclose(info["intrinsics"], camera.intrinsics)
        assert observation["camera"].shape == (camera.height_px, camera.width_px, 3)
        assert (np.linalg.inv(world_from_bumper) @ info["world_from_actor"])[2, 3] == pytest.approx(0)


def test_paint_changes_the_actor_and_nothing_else(make):
    plain, info = make(headway_s=1).reset(seed=2)
    env = PaintActor(make(headway_s=1), Texture.noise(8, np.random.default_rng(0)))
    painted = env.reset(seed=2)[0]["camera"]
    rows, columns = np.nonzero((painted != plain["camera"]).any(axis=2))
    left, top, right, bottom = info["actor_xyxy"]
    assert left <= columns.min() < columns.max() < right
    assert top <= rows.min() < rows.max() < bottom
    assert np.array_equal(env.render(), painted)


def test_worker_processes_paint_the_same_pictures_as_their_parent(registered):
    wrappers = [partial(PaintActor, texture=Texture.noise(256, np.random.default_rng(0)))]
    in_turn = gymnasium.make_vec(**registered, num_envs=2, vectorization_mode="sync", wrappers=wrappers)
    expected = in_turn.reset(seed=0)[0]["camera"]  # This starts torch's threads before the fork.
    workers = gymnasium.make_vec(**registered, num_envs=2, vectorization_mode="async", wrappers=wrappers)
    try:
        workers.reset_async(seed=0)
        np.testing.assert_allclose(workers.reset_wait(timeout=60)[0]["camera"], expected, atol=1)
    finally:
        workers.close(terminate=True)


def test_an_action_that_is_not_a_number_is_refused(make):
    env = make().unwrapped
    env.reset(seed=0)
    with pytest.raises(gymnasium.error.InvalidAction):
        env.step(np.array([0, np.nan, 0]))
