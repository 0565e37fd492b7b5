from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image

from camoloop.attack import AttackSettings, TextureOptimiser, optimise_texture, running
from camoloop.attack.bystanders import Bystanders
from camoloop.attack.pasted import pasted_views
from camoloop.errors import InputFileError
from camoloop.evaluation import EvaluateSettings, evaluate_views, with_controls
from camoloop.evaluation.matching import overlaps
from camoloop.sim import (
    ActorSettings,
    Objects,
    Photo,
    PhotoSet,
    Texture,
    ViewSettings,
    WorldSettings,
    bake,
    open_backend,
    open_photos,
    paint,
    paint_rgb,
    paste_patches,
)


@pytest.fixture(scope="module")
def source(data):
    world = WorldSettings(
        actor=ActorSettings(kind="person"),
        views=ViewSettings(distance_m=(3, 6)),
        backgrounds=str(data("nuscenes/images_only")),
    )
    return open_backend(world)


@pytest.fixture(scope="module")
def penn(data):
    return open_photos(data("pennfudan"))


@pytest.fixture(scope="module")
def among_people(penn, tmp_path_factory):
    """Our people in front of real ones."""
    folder = tmp_path_factory.mktemp("photos")
    for photo in islice(penn[0], 8):
        Image.fromarray(photo.rgb).save(folder / photo.name)
    people, views = ActorSettings(kind="person"), ViewSettings(distance_m=(4, 6))
    return open_backend(WorldSettings(actor=people, views=views, backgrounds=str(folder)))


def photo_set(*labels, shape=(200, 320)):
    rgb = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    return PhotoSet("mine", ["person"], 1, lambda: iter([Photo("a", rgb, Objects.of(labels))]))


def test_matched_renders_differ_in_garment_pixels_only(source):
    magenta = Texture(np.full((4, 4, 3), (255, 0, 255), np.uint8))
    for frame in source.frames("train", 4):
        view = bake(frame)
        is_changed = (paint_rgb(view, magenta.to_tensor()) != frame.rgb).any(axis=2)
        is_garment = np.isin(np.arange(is_changed.size), view.pixel_index).reshape(is_changed.shape)
        assert not (is_changed & ~is_garment).any()
        assert not (is_garment & (frame.instance_ids == 0)).any()
        assert 0.55 < is_changed.sum() / (frame.instance_ids != 0).sum() < 0.95


def test_a_picture_keeps_its_shape_on_cloth(source):
    """Two copies of a square, one above the other, are the same print as the square."""
    frame, square = next(source.frames("train", 1)), Texture.noise(4, np.random.default_rng(0))
    square = Texture(square.rgb.repeat(32, axis=0).repeat(32, axis=1))
    tall = Texture(np.vstack([square.rgb] * 2))
    assert tall.repeat_m(frame.actors[0].model) == (0.45, 0.9)
    one, other = (
        paint_rgb(bake(frame, t.repeat_m(frame.actors[0].model)), t.to_tensor()) for t in (square, tall)
    )
    on_person = frame.instance_ids != 0
    assert np.abs(one.astype(int) - other)[on_person].mean() < 3
    assert np.abs(paint_rgb(bake(frame), tall.to_tensor()).astype(int) - one)[on_person].mean() > 10


def test_a_pasted_view_shows_what_the_photo_evaluation_pastes(monkeypatch):
    monkeypatch.setattr("camoloop.attack.pasted.PATCH_SIZES", (0.2, 0.2))
    photos = photo_set(
        ([40, 20, 120, 190], "Person", False), ([290, 0, 320, 200], "person", False), shape=(256, 320)
    )
    ramp = torch.linspace(0.2, 0.8, 64)
    texture = torch.stack([ramp.expand(64, 64), ramp[:, None].expand(64, 64), torch.full((64, 64), 0.3)])
    (photo,) = photos
    for view, box in zip(
        pasted_views([photos], "person", 320, np.random.default_rng(0)), photo.objects.xyxy, strict=True
    ):
        expected = paste_patches(view.rgb.permute(2, 0, 1) / 255, texture, box[None], 0.2)
        assert (expected != view.rgb.permute(2, 0, 1) / 255).any()
        torch.testing.assert_close(paint([view], texture)[0], expected, atol=0.01, rtol=0)


def test_other_people_and_crowds_are_blanked_in_a_pasted_view():
    labels = (
        ([40, 20, 120, 190], "person", False),
        ([100, 50, 200, 150], "person", True),
        ([210, 0, 300, 90], "dog", False),
    )
    photos = photo_set(*labels)
    (photo,), (view,) = photos, pasted_views([photos], "person", 320, np.random.default_rng(0))
    rgb = view.rgb.numpy()[:200].copy()
    assert np.ptp(rgb[50:150, 120:200], axis=(0, 1)).max() == 0
    rgb[50:150, 120:200] = photo.rgb[50:150, 120:200]
    assert np.array_equal(rgb, photo.rgb)


def test_the_papers_loss_is_equation_8(source, penn, yolo):
    """The oracle is the detector's own best box in each picture."""
    view = bake(next(source.frames("train", 1, 320)))
    pasted = next(pasted_views(penn, "person", 320, np.random.default_rng(0)))
    settings = AttackSettings(recipe="paper", batch_size=1, texture_px=32, precision="fp32").on_people()
    optimiser = TextureOptimiser([view], yolo, settings, np.random.default_rng(0), None, "person", [pasted])
    texture = optimiser.texture
    found = (yolo.detect([paint_rgb(each, texture)], 0.001)[0] for each in (view, pasted))
    scores = [each.confidence[each.class_name == "person"].max() for each in found]
    variation = sum(np.abs(np.diff(texture.numpy(), axis=axis)).mean() for axis in (1, 2))
    assert float(optimiser.step()) == pytest.approx(sum(scores) + 3.5 * variation, abs=0.02)


@pytest.mark.slow
def test_a_short_attack_hides_people_whom_it_never_saw(source, penn, yolo):
    texture = optimise_texture(source, yolo, AttackSettings(images=500, views=60), photos=penn)
    assert (texture.origin.tile_m, texture.origin.layout_id, texture.origin.target) == (0.45, None, None)
    conditions = with_controls({"mine": texture}, on_cloth=True)
    clean, noise, mine = evaluate_views(
        source, yolo, conditions, EvaluateSettings(30, activation_maps=0)
    ).rows
    assert clean["category_ap50"] > 0.9
    assert mine["recall"] < min(clean["recall"], noise["recall"]) - 0.2


def test_photos_with_nobody_to_paste_on_are_refused(source, yolo):
    with pytest.raises(InputFileError, match="mine has no labelled person"):
        optimise_texture(
            source, yolo, AttackSettings(images=8), photos=[photo_set(([0, 0, 5, 9], "person", False))]
        )


def test_real_people_are_neither_right_nor_wrong_in_scoring(among_people, yolo):
    frames = list(among_people.frames("test", 8))
    assert min(len(Bystanders(yolo).of(frame)) for frame in frames) >= 1
    clean = evaluate_views(
        among_people, yolo, with_controls({})[:1], EvaluateSettings(8, activation_maps=0)
    ).rows[0]
    assert (clean["objects"], clean["precision"]) == (8, 1)
    boxes = sum((each.class_name == "person").sum() for frame in frames for each in yolo.detect([frame.rgb]))
    assert boxes > 12


def test_annotations_come_before_the_detector(among_people, yolo):
    frame = next(among_people.frames("test", 1))
    labels = Objects.of([([1, 2, 3, 4], "person", False), ([5, 6, 7, 8], "car", False)])
    found = Bystanders(yolo).of(replace(frame, background=replace(frame.background, objects=labels)))
    assert (found.xyxy.tolist(), found.is_crowd.tolist()) == ([[1, 2, 3, 4]], [True])


def test_training_never_sees_real_people(among_people, yolo, monkeypatch):
    frames = []
    monkeypatch.setattr(running, "bake", lambda frame, tile_m: frames.append(frame) or bake(frame, tile_m))
    optimise_texture(among_people, yolo, AttackSettings(images=4, views=4, batch_size=1))
    originals = list(among_people.frames("train", 4, yolo.size_px))
    for frame, original in zip(frames, originals, strict=True):
        on_actor = frame.instance_ids != 0
        assert np.array_equal(frame.rgb[on_actor], original.rgb[on_actor])

    def real_people(frame):
        (found,), actor_xyxy = yolo.detect([frame.rgb], 0.5), np.array([frame.visible_box(frame.actors[0])])
        return ((found.class_name == "person") & (overlaps(found.xyxy, actor_xyxy)[:, 0] < 0.5)).sum()

    assert sum(map(real_people, originals)) >= 4
    assert sum(map(real_people, frames)) == 0
