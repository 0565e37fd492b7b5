"""The nuScenes backend, with the devkit's own geometry as the oracle."""

import json
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import shapely
import yaml
from PIL import Image

from camoloop.envs import NuScenesEnv
from camoloop.errors import InputFileError, SettingError
from camoloop.sim import (
    BackendSettings,
    CameraSettings,
    CaseSettings,
    Pose,
    ViewSettings,
    WorldSettings,
    build_car,
    open_backend,
)
from camoloop.sim.dynamics import Control
from camoloop.sim.geometry import footprint_m
from camoloop.sim.real.backdrop import Backdrop
from camoloop.sim.real.route import Route
from camoloop.sim.real.sun import towards_sun
from camoloop.sim.real.tables import Tables

nuscenes = pytest.importorskip("nuscenes")
geometry = pytest.importorskip("nuscenes.utils.geometry_utils")
Quaternion = pytest.importorskip("pyquaternion").Quaternion

CATEGORIES = {
    "car": "vehicle.car",
    "pedestrian": "human.pedestrian.adult",
    "traffic_cone": "movable_object.trafficcone",
}
CAR = build_car()


def world(root, version=None, width_px=320, **settings):
    backend, camera = BackendSettings("nuscenes", version), CameraSettings(width_px)
    return WorldSettings(backend, camera=camera, backgrounds=root and str(root), **settings)


def read_table(root, name):
    return json.loads((root / "v1.0-mini" / f"{name}.json").read_text())


def write_table(root, name, rows):
    (root / "v1.0-mini" / f"{name}.json").write_text(json.dumps(rows))


def copy_of(source, root):
    """A root with tables of its own, and links to the other files."""

    def copy(file, to):
        return shutil.copyfile(file, to) if file.endswith(".json") else Path(to).symlink_to(file)

    shutil.copytree(source.resolve(), root, copy_function=copy)
    for folder in [root, *root.glob("**/")]:
        folder.chmod(0o755)
    return root


def record(token, **fields):
    return {"token": token, "prev": "", "next": "", **fields}


def box_row(token, sample, translation, wlh, rotation, attributes=()):
    shape = {"translation": list(translation), "size": list(wlh), "rotation": list(rotation.elements)}
    return record(token, sample_token=sample, instance_token=token, attribute_tokens=attributes, **shape)


def annotate(root, rows, category_names):
    token_of = {row["name"]: row["token"] for row in read_table(root, "category")}
    pairs = zip(rows, category_names, strict=True)
    write_table(root, "sample_annotation", rows)
    write_table(
        root, "instance", [record(row["token"], category_token=token_of[name]) for row, name in pairs]
    )


@pytest.fixture(scope="module")
def mini(data):
    return data("nuscenes/mini")


@pytest.fixture
def mini_copy(mini, tmp_path):
    return copy_of(mini, tmp_path / "root")


@pytest.fixture(scope="module")
def annotated(data, mini, tmp_path_factory):
    """Tables for the one sample that has real boxes."""
    source, root = data("nuscenes/bevdet_sample0"), copy_of(mini, tmp_path_factory.mktemp("boxes") / "root")
    sample = yaml.safe_load((source / "sample0000.yaml").read_text())
    sensors = {row["channel"]: row["token"] for row in read_table(root, "sensor")}
    scene, tables = read_table(root, "scene")[0], {"calibrated_sensor": [], "ego_pose": [], "sample_data": []}
    for name, camera in sample["cams"].items():
        (root / "samples" / f"{name}.jpg").symlink_to((source / "imgs" / f"{name}.jpg").resolve())
        mount, ego = (
            {part: camera[f"{step}_{part}"] for part in ("translation", "rotation")}
            for step in ("sensor2ego", "ego2global")
        )
        lens = {"sensor_token": sensors[name], "camera_intrinsic": camera["cam_intrinsic"]}
        links = {"sample_token": "sample", "ego_pose_token": name, "calibrated_sensor_token": name}
        picture = {"filename": f"samples/{name}.jpg", "width": 1600, "height": 900, "is_key_frame": True}
        tables["calibrated_sensor"].append(record(name, **lens, **mount))
        tables["ego_pose"].append(record(name, **ego))
        tables["sample_data"].append(record(name, timestamp=camera["timestamp"], **links, **picture))
    tables["sample"] = [record("sample", timestamp=sample["timestamp"], scene_token=scene["token"])]
    for name, rows in {**tables, "scene": [scene]}.items():
        write_table(root, name, rows)
    turn, rows = Quaternion(sample["ego2global_rotation"]), []
    for index, (*centre_m, length_m, width_m, height_m, yaw_rad, _, _) in enumerate(sample["ann_infos"][0]):
        place_m = turn.rotate(np.array(centre_m)) + sample["ego2global_translation"]
        rotation = turn * Quaternion(axis=[0, 0, 1], angle=yaw_rad)
        rows.append(box_row(str(index), "sample", place_m, (width_m, length_m, height_m), rotation))
    annotate(root, rows, [CATEGORIES[name] for name in sample["gt_names"]])
    return root


@pytest.fixture
def long_log(mini_copy):
    """Two scenes of 21 front pictures, 5 m apart and uphill. In scene 0, a row of cars stands in the lane."""
    root, scenes = mini_copy, read_table(mini_copy, "scene")
    front = next(row for row in read_table(root, "sample_data") if "CAM_FRONT__" in row["filename"])
    uphill = Quaternion(axis=[0, 1, 0], degrees=-5)
    tables = {"sample": [], "ego_pose": [], "sample_data": []}
    (root / "sweeps").mkdir()
    for number, scene in enumerate(scenes):
        tables["sample"].append(record(str(number), timestamp=0, scene_token=scene["token"]))
        for step in range(21):
            token = f"{number}-{step}"
            Image.new("RGB", (160, 90), (100 + step,) * 3).save(root / "sweeps" / f"{token}.png")
            tables["ego_pose"].append(
                record(token, translation=[5 * step, 50 * number, 0], rotation=list(uphill.elements))
            )
            links = {"token": token, "sample_token": str(number), "ego_pose_token": token}
            picture = {"filename": f"sweeps/{token}.png", "timestamp": step, "is_key_frame": step == 0}
            tables["sample_data"].append(front | links | picture)
    for name, rows in tables.items():
        write_table(root, name, rows)
    cars = [box_row(str(x_m), "0", [x_m, 0, 0.75], [1.8, 4.5, 1.5], Quaternion()) for x_m in range(8, 200, 6)]
    annotate(root, cars, ["vehicle.car"] * len(cars))
    return root


def devkit_of(root):
    devkit = nuscenes.NuScenes("v1.0-mini", str(root), verbose=False)
    return devkit, {row["filename"]: row for row in devkit.sample_data}


def all_frames(backend):
    for split in ("train", "test"):
        yield from backend.frames(split, backend.notes[f"{split} photos"])


def transform(devkit, table, row, inverse=False):
    pose = devkit.get(table, row[f"{table}_token"])
    return geometry.transform_matrix(pose["translation"], Quaternion(pose["rotation"]), inverse)


def test_points_project_as_in_the_devkit_and_the_actor_stands_on_the_egos_ground(mini):
    (devkit, rows), rng, channels = devkit_of(mini), np.random.default_rng(0), set()
    for frame in all_frames(open_backend(world(mini), CAR)):
        row = rows[frame.background.name]
        channels.add(row["channel"])
        in_camera_m = rng.uniform([-0.6, -0.3, 1], [0.6, 0.3, 1], (50, 3)) * rng.uniform(1, 60, (50, 1))
        intrinsics = devkit.get("calibrated_sensor", row["calibrated_sensor_token"])["camera_intrinsic"]
        expected_px = geometry.view_points(in_camera_m.T, np.array(intrinsics), normalize=True)[:2].T
        to_world = transform(devkit, "ego_pose", row) @ transform(devkit, "calibrated_sensor", row)
        pixels = frame.camera.resized(1600, 900).project(in_camera_m @ to_world[:3, :3].T + to_world[:3, 3])
        np.testing.assert_allclose(pixels - 0.5, expected_px, atol=1e-4)
        on_ego = transform(devkit, "ego_pose", row, inverse=True) @ frame.actors[0].pose.world_from_body
        np.testing.assert_allclose(on_ego[2], [0, 0, 1, 0], atol=1e-9)
        assert frame.background.objects is None
    assert len(channels) == 6


def test_the_front_camera_trains_and_the_others_test(mini):
    backend = open_backend(world(mini), CAR)
    folders = {
        split: {frame.background.name.split("/")[1] for frame in backend.frames(split, 15, 64)}
        for split in ("train", "test")
    }
    assert folders["train"] == {"CAM_FRONT"}
    assert len(folders["test"] - folders["train"]) == 5


def test_objects_are_the_devkits_boxes(annotated):
    (devkit, rows), people = devkit_of(annotated), 0
    for frame in all_frames(open_backend(world(annotated, views=ViewSettings(distance_m=(4, 30))), CAR)):
        token, objects = rows[frame.background.name]["token"], frame.background.objects
        _, boxes, intrinsics = devkit.get_sample_data(token, geometry.BoxVisibility.ALL)
        for box in boxes:
            corners_px = (geometry.view_points(box.corners(), intrinsics, normalize=True)[:2] + 0.5) / 5
            errors_px = np.abs(objects.xyxy - [*corners_px.min(axis=1), *corners_px.max(axis=1)]).max(axis=1)
            assert errors_px.min() < 1e-4
            assert (objects.class_name[errors_px.argmin()] == "person") == box.name.startswith("human")
            people += box.name.startswith("human")
        assert len(boxes) <= len(objects) <= len(devkit.get_sample_data(token)[1]) + 1
    assert people >= 8


def test_a_rider_is_also_a_person(annotated, tmp_path):
    root = copy_of(annotated, tmp_path / "root")
    ridden = next(row["token"] for row in read_table(root, "attribute") if row["name"] == "cycle.with_rider")
    rows = read_table(root, "sample_annotation")
    for attributes, names in (([], {"bicycle"}), ([ridden], {"bicycle", "person"})):
        annotate(root, [row | {"attribute_tokens": attributes} for row in rows], ["vehicle.bicycle"] * 37)
        assert (
            set(next(open_backend(world(root), CAR).frames("test", 1)).background.objects.class_name) == names
        )


def test_actors_keep_out_of_boxes_and_mostly_in_view(annotated):
    devkit, _ = devkit_of(annotated)
    boxes = [shapely.Polygon(box.bottom_corners()[:2].T) for box in devkit.get_boxes("CAM_FRONT")]
    backend = open_backend(world(annotated, views=ViewSettings(distance_m=(4, 25))), CAR)
    for frame in [*backend.frames("train", 8), *backend.frames("test", 40)]:
        pose = frame.actors[0].pose
        assert not shapely.intersects(shapely.Polygon(footprint_m(pose, CAR.mesh.size_m)), boxes).any()
        outline = shapely.multipoints(frame.camera.project(pose.to_world(CAR.mesh.corners_m[::20, 0])))
        assert np.count_nonzero(frame.instance_ids) > 0.4 * outline.convex_hull.area


def test_a_real_car_hides_an_actor_behind_it_and_not_one_before_it(annotated):
    _, boxes, intrinsics = devkit_of(annotated)[0].get_sample_data("CAM_FRONT")
    nearest = min((box for box in boxes if box.name == "vehicle.car"), key=lambda box: box.center[2])
    column, row = (geometry.view_points(nearest.center[:, None], intrinsics, True)[:2, 0] / 5).astype(int)
    backdrop = Backdrop.read(Tables(annotated, None).shot("CAM_FRONT"), 320)

    def drawn(further_m):
        pose = Pose.at(1.7 + nearest.center[2] + further_m, -nearest.center[0], yaw_rad=np.pi / 2)
        return backdrop.draw(CAR, pose, backdrop.camera, Pose.at(), world(annotated))

    behind, around = drawn(4), np.s_[row - 10 : row + 10, column - 20 : column + 20]
    assert behind.instance_ids[row - 10, :column].any()
    assert not behind.instance_ids[around].any()
    assert np.array_equal(behind.rgb[around], behind.background.rgb[around])
    assert drawn(-3.5).instance_ids[row + 10 : row + 20, column].all()


def test_no_room_is_an_error(annotated):
    backend = open_backend(world(annotated, views=ViewSettings("approach", (7, 8))), CAR)
    with pytest.raises(SettingError, match=r"views\.distance_m.*no room"):
        next(backend.frames("train", 1))


@pytest.mark.parametrize(
    ("when", "place_deg", "east_north_up"),
    [
        # At the solstice's solar noon the sun is due south, and 23.44 degrees above the equator's height.
        ("2018-06-21T16:46+00:00", (42.34, -71.05), (0, -np.sin(np.radians(18.9)), np.cos(np.radians(18.9)))),
        # At the equinox it rises due east, six hours before solar noon.
        ("2018-03-20T06:07+00:00", (0, 0), (1, 0, 0)),
    ],
)
def test_the_sun(when, place_deg, east_north_up):
    sun = towards_sun(datetime.fromisoformat(when).timestamp(), *place_deg)
    np.testing.assert_allclose(sun, east_north_up, atol=0.01)


def test_a_route_follows_an_arc_and_runs_straight_beyond_it():
    angles_rad = np.repeat(np.linspace(2.5, 4, 31), 2)  # The vehicle stands at each place for a while.
    poses = [Pose.at(20 * np.sin(each), -20 * np.cos(each), 0, each) for each in angles_rad]
    route = Route(poses, [str(index) if index % 20 == 1 else None for index in range(62)])
    inside = route.to_world(Pose.at(10.5, 2, 0, 0.1))
    np.testing.assert_allclose(
        inside.position_m, 18 * np.array([np.sin(3.025), -np.cos(3.025), 0]), atol=0.01
    )
    assert inside.yaw_rad == pytest.approx(3.125, abs=1e-3)
    np.testing.assert_allclose(route.pose_at(37).relative_to(poses[-1]).position_m, [7, 0, 0], atol=0.01)
    np.testing.assert_allclose(route.pose_at(-3).relative_to(poses[0]).position_m, [-3, 0, 0], atol=1e-9)
    assert [route.nearest_photo(along_m) for along_m in (-9, 4.9, 5.1, 99)] == ["1", "1", "21", "61"]


def test_a_drive_takes_the_clear_scene_and_shows_the_nearest_photo_on_disk(long_log):
    for step in (7, 8, 20):
        (long_log / "sweeps" / f"1-{step}.png").unlink()
    on_disk, starts_m = np.setdiff1d(range(21), [7, 8, 20]), set()
    backend = open_backend(world(long_log, width_px=96, case=CaseSettings(headway_s=4)), CAR)
    for seed in range(4):
        state = backend.reset(np.random.default_rng(seed))
        starts_m.add(state.ego_pose.position_m[0])
        while not state.hit:
            frame = backend.capture()
            axle_m = frame.camera.pose.position_m[0] - 1.70079
            assert frame.background.name == f"sweeps/1-{on_disk[np.abs(5 * on_disk - axle_m).argmin()]}.png"
            assert state.ego_pose.position_m[1] == pytest.approx(50)
            state = backend.step(Control(steering=1), 0.5)
        assert state.hit == "actor"
    assert len(starts_m) == 4


def test_past_the_logs_end_the_last_photo_stays_and_the_actor_still_nears(mini):
    env, scenes = NuScenesEnv(mini, world=world(None), perception_hz=2, model=CAR), set()
    for seed in range(6):
        env.reset(seed=seed)
        shown = []
        for _ in range(4):
            box = env.step(np.zeros(3))[4]["actor_xyxy"]
            shown.append((env.frame.background.name[-10:-4], box[2] - box[0]))
        assert len({name for name, _ in shown}) == 1
        assert (np.diff([width_px for _, width_px in shown]) > 0).all()
        scenes.add(shown[0][0])
    assert scenes == {"612460", "012404"}


def test_missing_photos_are_left_out_and_counted(mini_copy):
    shutil.rmtree(mini_copy / "samples" / "CAM_BACK")
    for photo in (mini_copy / "samples" / "CAM_FRONT").glob("n008*"):
        photo.unlink()
    backend = open_backend(world(mini_copy), CAR)
    counts = [
        backend.notes[key] for key in ("train photos", "test photos", "missing photos", "drivable scenes")
    ]
    assert counts == [1, 12, 5, 1]
    assert len({frame.background.name for frame in all_frames(backend)}) == 13
    backend.reset(np.random.default_rng(0))
    assert "n015" in backend.capture().background.name

    shutil.rmtree(mini_copy / "samples" / "CAM_FRONT")
    with pytest.raises(InputFileError, match="a drive needs photos from CAM_FRONT"):
        NuScenesEnv(mini_copy, model=CAR)
    shutil.rmtree(mini_copy / "samples")
    with pytest.raises(InputFileError, match="none of the photos"):
        open_backend(world(mini_copy), CAR)


def test_a_wrong_root_or_version_says_what_to_do(mini_copy, data):
    for root, version, error, message in [
        (None, None, SettingError, "needs backgrounds=ROOT"),
        (mini_copy / "nowhere", None, InputFileError, "no such folder"),
        (mini_copy / "v1.0-mini", None, InputFileError, "did you mean backgrounds=.*root[?]"),
        (mini_copy.parent, None, InputFileError, "did you mean backgrounds=.*root[?]"),
        (data("nuscenes/images_only"), None, InputFileError, "no nuScenes tables.*backend=builtin"),
        (mini_copy, "v1.0-trainval", SettingError, "backend.version.*v1.0-mini"),
    ]:
        with pytest.raises(error, match=message):
            open_backend(world(root, version), CAR)
    shutil.copytree(mini_copy / "v1.0-mini", mini_copy / "v1.0-test")
    with pytest.raises(SettingError, match=r"v1\.0-mini, v1\.0-test; set it"):
        open_backend(world(mini_copy), CAR)
    assert open_backend(world(mini_copy, "v1.0-test"), CAR).notes["version"] == "v1.0-test"


@pytest.mark.parametrize(
    "damage",
    [
        lambda root: (root / "v1.0-mini" / "ego_pose.json").unlink(),
        lambda root: (root / "v1.0-mini" / "sample.json").write_text('[{"token'),
        lambda root: shutil.rmtree(root / "maps"),
        lambda root: write_table(root, "ego_pose", []),
        lambda root: write_table(
            root, "ego_pose", [row | {"translation": [np.nan] * 3} for row in read_table(root, "ego_pose")]
        ),
    ],
)
def test_damaged_tables_are_named(mini_copy, damage, capsys):
    damage(mini_copy)
    with pytest.raises(InputFileError, match=r"v1\.0-mini are damaged.*unpack"):
        next(open_backend(world(mini_copy), CAR).frames("test", 1))
    assert capsys.readouterr() == ("", "")


def test_photos_need_no_devkit_and_tables_import_it_without_side_effects(mini):
    script = f"""
import sys, matplotlib, PIL.Image, pytest
from camoloop.sim import WorldSettings, open_backend

sys.modules["nuscenes"] = None
next(open_backend(WorldSettings(backgrounds={str(mini / "samples")!r})).frames("test", 1))
with pytest.raises(ImportError, match="pip install.*ROOT/samples"):
    open_backend(WorldSettings(backgrounds={str(mini)!r}))
del sys.modules["nuscenes"]
matplotlib.use("svg")
before = matplotlib.get_backend(), PIL.Image.MAX_IMAGE_PIXELS
open_backend(WorldSettings(backgrounds={str(mini)!r}))
assert (matplotlib.get_backend(), PIL.Image.MAX_IMAGE_PIXELS) == before
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
