from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from camoloop.attack import AttackSettings, checkpoints
from camoloop.defence import DefenceSettings, GuardSettings, RopoSettings, SicaSettings, harden, training
from camoloop.defence.collage import Collage
from camoloop.defence.examples import Photos, Scenes, set_aside
from camoloop.defence.guard import Weights
from camoloop.defence.method import Materials
from camoloop.defence.sica import Sica
from camoloop.detectors import load_detector
from camoloop.errors import DivergedError, InputFileError, SettingError
from camoloop.evaluation import category_ap50
from camoloop.sim import (
    ActorSettings,
    CameraSettings,
    Objects,
    Photo,
    ViewSettings,
    WorldSettings,
    open_backend,
    paint_rgb,
    split_photos,
)

ROPO = RopoSettings(
    share=0.5, buffer=4, refresh_steps=2, scenes=2, texture_steps=1, snapshots=2, texture_px=32
)
QUICK = DefenceSettings(epochs=2, samples=18, batch_size=2, ropo=ROPO, precision="fp32")


@pytest.fixture(scope="module")
def small_yolo(data):
    return load_detector(data("models/yolov5n.pt"), size=160, device="cpu")


@pytest.fixture(scope="module")
def penn(data):
    train, _ = split_photos(data("pennfudan"), 0.15)
    return [train.only(train.files[:12], "a few")]


@pytest.fixture(scope="module")
def people(data):
    world = WorldSettings(
        actor=ActorSettings(kind="person"),
        camera=CameraSettings(160, 96),
        views=ViewSettings(distance_m=(3, 5)),
        backgrounds=str(data("nuscenes/mini/samples")),
    )
    return open_backend(world)


@pytest.fixture
def train(small_yolo, penn, people, monkeypatch):
    monkeypatch.setattr("camoloop.defence.examples._VALIDATION_SCENES", 2)

    def train(folder=None, metric=category_ap50, **changes):
        return harden(small_yolo, penn, people, metric, replace(QUICK, **changes), folder=folder)

    return train


@pytest.fixture
def at_step(monkeypatch):
    """Call a function once, before a step."""
    monkeypatch.setattr(checkpoints, "INTERVAL_S", 0)
    step, waiting, taken = training._Training._step, {}, []

    def watched(self, number):
        waiting.pop(number, lambda _: None)(self)
        taken.append(number)
        return step(self, number)

    monkeypatch.setattr(training._Training, "_step", watched)
    return waiting, taken


def press_ctrl_c(_):
    raise KeyboardInterrupt


def changed_keys(one, other):
    state = other.model.state_dict()
    return {key for key, tensor in one.model.state_dict().items() if not torch.equal(tensor, state[key])}


@pytest.mark.parametrize("method", ["inscat", "inscat_cpu", "pbcat"])
def test_a_stopped_run_goes_on_to_the_same_weights(train, at_step, small_yolo, method):
    whole, (waiting, taken) = train(method=method), at_step
    steps = len(taken)
    waiting |= {1: press_ctrl_c, 5: press_ctrl_c}
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train("run", method=method)
    resumed = train("run", method=method)
    assert taken[steps:] == list(range(steps))
    assert resumed.detector.weights_sha256 == whole.detector.weights_sha256 != small_yolo.weights_sha256
    assert resumed.timeline == whole.timeline
    events = EventAccumulator("run/tensorboard").Reload()
    assert [each.step for each in events.Scalars(events.Tags()["scalars"][-1])][-1] >= steps - 2


def test_a_step_with_no_print_and_a_label_outside_its_photo_do_no_harm(small_yolo, penn, people, monkeypatch):
    monkeypatch.setattr("camoloop.defence.examples._VALIDATION_SCENES", 1)
    outside = Objects.of([([5000, 10, 5040, 90], "person", False), ([50, 50, 50, 50], "person", False)])
    photos = penn[0].only([replace(file, objects=outside) for file in penn[0].files[:3]], "odd")
    for weights in ([1, 0, 1], [0, 1, 1]):
        guard = GuardSettings(warm_up=weights, robust=weights, guarded=weights)
        settings = replace(QUICK, method="inscat_cpu", samples=2, batch_size=1, guard=guard)
        state = harden(small_yolo, [photos], people, category_ap50, settings).detector.model.state_dict()
        assert all(each.isfinite().all() for each in state.values())


def test_the_backbone_and_every_statistic_stay_as_they_were(train, small_yolo):
    before = small_yolo.weights_sha256
    changed = changed_keys(train().detector, small_yolo)
    assert {int(key.split(".")[1]) for key in changed} == {10, 13, 14, 17, 18, 20, 21, 23, 24}
    assert not any("running" in key for key in changed)
    assert small_yolo.copy("again").weights_sha256 == before


def test_a_step_is_equation_12(small_yolo, penn, people, monkeypatch):
    """With each detection loss standing for the number of pictures times one weight, and SICA for another."""
    run = training._Training(
        small_yolo, penn, people, category_ap50, replace(QUICK, batch_size=10), AttackSettings(), 0
    )
    weight = torch.ones(2, requires_grad=True)
    real = Materials.detection_loss

    def counted(self, batch, objects):
        return 0 * real(self, batch, objects) + (100 if batch.shape[2] == 112 else len(batch)) * weight[0]

    monkeypatch.setattr(Materials, "detection_loss", counted)
    monkeypatch.setattr(Sica, "forward", lambda *_: weight[1] + 0)
    for number, refreshes in ((0, 1), (1, 0), (2, 1)):
        weight.grad = None
        run.method.step(number, Weights(0.5, 2.0, 1.5))
        # Photos count 100, the 5 buffered renders 5, and a refresh's 2 scenes 2.
        assert weight.grad.tolist() == pytest.approx([0.5 * 100 + 2.0 * 5 + refreshes * 2, refreshes * 1.5])


def test_the_guards_weights_reach_the_steps_and_a_stall_ends_them(train, monkeypatch):
    scores, seen = iter([0.9, 0.5, 0.9, 0.8, 0.9, 0.6, 0.5, 0.6, 0.5, 0.5]), []
    monkeypatch.setattr(training.InsCat, "step", lambda self, number, weights: seen.append(weights) or {})
    result = train(metric=lambda *_: next(scores), samples=30, epochs=10, patience=3)
    guard = GuardSettings()
    assert list(map(list, seen)) == [guard.robust, guard.robust, guard.guarded, guard.warm_up]
    assert (result.samples, len(result.timeline)) == (12, 5)


def test_ropo_renders_only_at_refreshes_and_fresh_render_in_each_step(train, monkeypatch):
    render, counts = Scenes._render, []
    monkeypatch.setattr(Scenes, "_render", lambda *given: counts.append(1) or render(*given))
    train(batch_size=6, samples=72)
    with_ropo = len(counts) - 2
    train(batch_size=6, samples=72, method="fresh_render")
    assert 4 * 2 < with_ropo <= 4 * 2 + 4
    assert len(counts) - with_ropo - 2 * 2 == 4 * 2 + 8 * 3


@pytest.mark.slow
def test_the_ablations_differ_as_in_table_5(train):
    methods = (
        "at_mix",
        "ablation_a",
        "ablation_b",
        "ablation_c",
        "ablation_d",
        "ablation_e",
        "inscat",
        "linf",
    )
    hashes = {
        each: train(method=each, samples=6, metric=lambda *_: 1.0).detector.weights_sha256 for each in methods
    }
    assert (hashes["at_mix"], hashes["inscat"]) == (hashes["ablation_d"], hashes["ablation_e"])
    assert len(set(hashes.values())) == 6


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(train, at_step):
    whole, (waiting, taken) = train(), at_step

    @torch.no_grad()
    def poison(run):
        run.trainee.parameters["model.24.m.0.bias"].fill_(torch.nan)
        run.trainee.refresh()

    waiting[1] = poison
    with pytest.raises(DivergedError, match="step 2 of 6: the clean term is not finite"):
        train("run")
    assert len(list(Path("run").glob("checkpoint-*"))) == 1
    assert train("run").detector.weights_sha256 == whole.detector.weights_sha256
    assert taken[6:] == [0, 1, 1, 2, 3, 4, 5]


def test_data_without_the_class_and_a_wrong_layer_are_refused(small_yolo, penn, train):
    cars = open_backend(WorldSettings(camera=CameraSettings(96, 64)))
    with pytest.raises(InputFileError, match="0 of the training photos of pennfudan show a labelled 'car'"):
        harden(small_yolo, penn, cars, category_ap50, QUICK)
    with pytest.raises(SettingError, match="valid: p3, p4, p5"):
        train(sica=SicaSettings(layer="p2"))


def test_no_photo_is_in_two_of_training_validation_and_the_report(data):
    for name, counts in (("pennfudan", (82, 14)), ("coco/coco128", (128, 128))):
        train, test = split_photos(data(name), 0.15)
        parts = [*([file for file, _ in part] for part in set_aside([train], "person")), test.files]
        paths = [file.path for part in parts for file in part]
        assert ((train.count, test.count), len(set(paths))) == (counts, sum(counts))
        assert all(parts)


def test_classes_that_the_data_does_not_label_get_the_originals_boxes(yolo, data):
    train, _ = split_photos(data("pennfudan"), 0.15)
    photos = Photos([(file, train) for file in train.files[:20]], yolo, "person")
    names = [photos.read(index).objects.class_name.tolist() for index in range(20)]
    assert [each.count("person") for each in names] == [len(file.objects) for file in train.files[:20]]
    assert {name for each in names for name in each} > {"person"}


@pytest.mark.parametrize("seed", range(12))
def test_labels_and_prints_follow_their_pixels_into_a_collage(people, small_yolo, seed):
    rng, rgb = np.random.default_rng(seed), np.zeros((120, 160, 3), np.uint8)
    rgb[30:90, 20:50] = 255
    collage, scene = Collage(160, rng), Scenes(people, small_yolo, 1)[seed]
    photo = Photo("", rgb, Objects.of([([20, 30, 50, 90], "person", False)]))
    for xyxy in collage.add_photo(photo, (0, 70), "person").xyxy:
        rows, columns = np.nonzero(collage.rgb.max(axis=2) > 150)
        np.testing.assert_allclose(
            xyxy, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1.5
        )
    collage.add_scene(scene, (70, 160))
    texture = torch.rand(3, 8, 8, generator=torch.Generator().manual_seed(seed))
    actor = collage.objects.xyxy[collage.objects.xyxy[:, 0] >= 70][0]
    (left, top, right, bottom), (x0, y0, x1, y1) = actor.astype(int), scene.view.box_xyxy.int().tolist()
    expected = paint_rgb(scene.view, texture)[y0:y1, x0:x1]
    np.testing.assert_allclose(paint_rgb(collage.view(), texture)[top:bottom, left:right], expected, atol=1)


def test_a_source_can_start_anywhere(people):
    for source in (people, open_backend(WorldSettings(camera=CameraSettings(64, 48)))):
        whole, rest = (list(source.frames("train", 7, start=start)) for start in (0, 5))
        assert np.array_equal([each.rgb for each in whole[5:]], [each.rgb for each in rest])
