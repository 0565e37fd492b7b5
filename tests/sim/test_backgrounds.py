"""Still frames in plain folders of photos."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

from camoloop.errors import InputFileError
from camoloop.sim import (
    ActorSettings,
    CameraSettings,
    Texture,
    ViewSettings,
    WorldSettings,
    bake,
    build_car,
    load_actor,
    open_backend,
    paint_rgb,
)
from camoloop.sim.cast import Rigid
from camoloop.sim.colour import LINEAR_FROM_BYTE, srgb_from_linear
from camoloop.sim.real import backdrop

CAR = build_car()


class GreyCar(Rigid):
    def draw(self, rng, speed_m_s=None):
        return Rigid(self.model.coloured([0.3] * 3))


def opened(folder, seed=0, width_px=320, cast=None, **views):
    world = WorldSettings(
        camera=CameraSettings(width_px), views=ViewSettings(**views), backgrounds=str(folder)
    )
    return open_backend(world, cast or GreyCar(CAR), seed)


def names(backend, split, most):
    return [frame.background.name for frame in backend.frames(split, most, 32)]


def plain_photo(folder, name="CAM_FRONT.png", colour=(120, 120, 120), size=(320, 180)):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(folder / name)
    return folder


@pytest.fixture(scope="module")
def people():
    pytest.importorskip("anny")
    return load_actor(ActorSettings(kind="person"))


@pytest.fixture(scope="module")
def street_photos(data):
    return opened(data("nuscenes/images_only"))


@pytest.mark.parametrize(
    ("folder", "counts"), [("images_only", (11, 45)), ("mini/samples", (3, 15)), ("bevdet_sample0", (1, 5))]
)
def test_photos_from_the_front_camera_train(data, folder, counts):
    backend = opened(data(f"nuscenes/{folder}"))
    assert (backend.notes["train photos"], backend.notes["test photos"]) == counts
    assert not any(side in "".join(names(backend, "train", 3)) for side in ("BACK", "LEFT", "RIGHT"))


def test_frames_repeat_and_go_through_the_photos_evenly(street_photos):
    first, more = list(street_photos.frames("train", 3)), list(street_photos.frames("train", 22))
    assert all(np.array_equal(one.rgb, other.rgb) for one, other in zip(first, more, strict=False))
    assert list(Counter(frame.background.name for frame in more).values()) == [2] * 11
    assert street_photos.count("train", 22) == 22


def test_a_smaller_frame_shows_the_same_scene(street_photos):
    for large, small in zip(
        street_photos.frames("test", 4), street_photos.frames("test", 4, 160), strict=True
    ):
        assert (large.rgb.shape, small.rgb.shape) == ((180, 320, 3), (90, 160, 3))
        assert np.array_equal(large.actors[0].pose.world_from_body, small.actors[0].pose.world_from_body)
        assert np.abs(large.rgb.reshape(90, 2, 160, 2, 3).mean(axis=(1, 3)) - small.rgb).mean() < 1


def test_the_actor_is_where_the_views_ask_and_has_its_true_size(data):
    backend = opened(data("nuscenes/bevdet_sample0"), distance_m=(9, 11), azimuth_deg=(80, 100))
    for frame in backend.frames("test", 15):
        pose = frame.actors[0].pose
        x_m, y_m, z_m = frame.camera.pose.relative_to(pose).position_m
        assert 9 <= math.hypot(x_m, y_m) <= 11
        assert 80 <= math.degrees(math.atan2(y_m, x_m)) <= 100
        assert z_m == pytest.approx(1.55, abs=0.05)
        pixels = frame.camera.project(pose.to_world(CAR.mesh.corners_m.reshape(-1, 3))).clip(0, [320, 180])
        np.testing.assert_allclose(
            frame.visible_box(frame.actors[0]), [*pixels.min(0), *pixels.max(0)], atol=1.5
        )


def test_an_approach_sees_the_actor_ahead_and_from_behind(data):
    for frame in opened(data("nuscenes/bevdet_sample0"), layout="approach").frames("test", 5):
        pose = frame.actors[0].pose.relative_to(frame.camera.pose)
        assert abs(pose.position_m[1]) <= 0.451
        assert abs(math.degrees(pose.yaw_rad)) <= 3.01


def test_only_the_actor_and_the_ground_near_it_change(street_photos):
    for frame in street_photos.frames("train", 11):
        change = frame.rgb.astype(int) - frame.background.rgb
        rows, columns = np.nonzero(change.any(axis=2) & (frame.instance_ids == 0))
        assert len(rows) > 20
        assert (change[rows, columns] <= 0).all()
        rays = (
            np.column_stack([columns + 0.5, rows + 0.5, np.ones(len(rows))]) @ frame.camera.ray_from_pixel.T
        )
        eye_m = frame.camera.pose.position_m
        ground_m = eye_m - rays * eye_m[2] / rays[:, 2:]
        assert np.linalg.norm(ground_m - frame.actors[0].pose.position_m, axis=1).max() < 4.2


def test_a_near_person_is_cut_off_below_the_waist(tmp_path, people):
    for frame in opened(plain_photo(tmp_path), cast=people, distance_m=(1.2, 3)).frames("train", 16):
        actor = frame.actors[0]
        _, top, _, bottom = frame.visible_box(actor)
        waist_m = actor.pose.to_world(np.array([0, 0, actor.model.mesh.bounds_m[1, 2] / 2]))
        assert 0 < top < frame.camera.project(waist_m)[1] <= bottom == 180


def test_the_ground_is_dark_under_a_person(tmp_path, people):
    for frame in opened(plain_photo(tmp_path), cast=people, distance_m=(6, 8)).frames("train", 8):
        rows, columns = np.nonzero((frame.rgb[..., 1] < 105) & (frame.instance_ids == 0))
        foot_px = frame.camera.project(frame.actors[0].pose.position_m)
        assert len(rows) >= 10
        np.testing.assert_allclose([columns.mean(), rows.mean()], foot_px, atol=8)


def test_painting_is_exact_and_changes_paint_alone(street_photos):
    own_colour = srgb_from_linear(torch.full((3, 4, 4), 0.3))
    noise = Texture.noise(16, np.random.default_rng(0)).to_tensor()
    for frame in street_photos.frames("test", 6):
        view = bake(frame)
        assert np.abs(paint_rgb(view, own_colour).astype(int) - frame.rgb).max() <= 1
        changed = (paint_rgb(view, noise) != frame.rgb).any(axis=2)
        assert changed.sum() > 0.3 * frame.instance_ids.sum()
        assert frame.instance_ids[changed].all()


def test_the_actor_takes_the_photos_brightness_and_colour(tmp_path):
    def paint_colour(name, colour):
        frame = next(opened(plain_photo(tmp_path / name, colour=colour)).frames("train", 1))
        return np.median(LINEAR_FROM_BYTE[frame.rgb.reshape(-1, 3)[frame.paint_light.pixel_index]], axis=0)

    bright, dim = paint_colour("bright", (140, 140, 140)), paint_colour("dim", (70, 70, 70))
    assert 3 < bright[1] / dim[1] < 5  # The photos differ by 4.3.
    assert bright[0] == pytest.approx(bright[2], rel=0.03)
    red, _, blue = paint_colour("warm", (150, 120, 90))
    assert red > 1.5 * blue


def test_the_actor_keeps_off_what_does_not_look_like_ground(tmp_path):
    photo = np.full((180, 320, 3), 110, np.uint8)
    photo[:165, :120] = np.random.default_rng(0).integers(0, [90, 200, 60], (165, 120, 3))
    Image.fromarray(photo).save(tmp_path / "CAM_FRONT.png")
    for frame in opened(tmp_path, distance_m=(10, 14)).frames("train", 12):
        assert frame.camera.project(frame.actors[0].pose.position_m)[0] > 120


def test_other_photos_keep_their_split_when_more_are_added(tmp_path):
    def splits(count):
        for number in range(count):
            plain_photo(tmp_path, f"{number % 3}/{number}.jpg", size=(32, 24))
        backend = opened(tmp_path, seed=count, width_px=32)
        return [set(names(backend, split, backend.notes[f"{split} photos"])) for split in ("train", "test")]

    assert list(map(len, splits(2))) == [1, 1]
    (train, test), (more_train, more_test) = splits(12), splits(24)
    assert train < more_train
    assert test < more_test
    assert len(more_train ^ more_test) == 24


@pytest.mark.parametrize(
    ("mode", "size", "orientation", "shape"),
    [
        ("L", (50, 50), 1, (96, 96)),
        ("RGBA", (300, 100), 6, (288, 96)),
        ("I;16", (960, 10), 1, (1, 96)),
        ("P", (1, 1), 1, (96, 96)),
    ],
)
def test_any_picture_will_do(tmp_path, mode, size, orientation, shape):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new(mode, size).save(tmp_path / "photo.PNG", exif=exif)
    backend = opened(tmp_path, width_px=96)
    frame = next(backend.frames("train" if backend.notes["train photos"] else "test", 1))
    assert frame.rgb.shape[:2] == shape
    assert frame.camera.focal_px == pytest.approx((48 / math.tan(math.pi / 6),) * 2)
    assert frame.instance_ids.any()


def test_a_frame_does_not_depend_on_what_is_cached(data, monkeypatch):
    expected = list(opened(data("nuscenes/mini/samples")).frames("train", 5))
    monkeypatch.setattr(backdrop, "_MOST_CACHED_BYTES", 1)
    for frame, same in zip(opened(data("nuscenes/mini/samples")).frames("train", 5), expected, strict=True):
        assert np.array_equal(frame.rgb, same.rgb)


def test_drives_stay_in_the_street(tmp_path):
    world = WorldSettings(camera=CameraSettings(64, 48), backgrounds=str(plain_photo(tmp_path)))
    with_photos, without = open_backend(world, CAR), open_backend(replace(world, backgrounds=None), CAR)
    for backend in (with_photos, without):
        backend.reset(np.random.default_rng(0))
    assert np.array_equal(with_photos.capture().rgb, without.capture().rgb)


def test_faults_in_the_folder_are_named(tmp_path):
    with pytest.raises(InputFileError, match=r"backgrounds: .* holds no photos"):
        opened(tmp_path)
    with pytest.raises(InputFileError, match=r"no photo for the test split.*CAM_FRONT for train"):
        opened(plain_photo(tmp_path)).count("test", 1)
    (tmp_path / "CAM_BACK.jpg").write_text("not a picture")
    with pytest.raises(InputFileError, match=r"CAM_BACK\.jpg is not a readable picture"):
        next(opened(tmp_path).frames("test", 1))
