"""Training a locator, and its file."""

import json
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from camoloop.attack import checkpoints
from camoloop.defence.patterns import random_pattern
from camoloop.defence.purifiers import TRAINED_PURIFIERS, load_purifier, optimised, train_locator
from camoloop.defence.purifiers.examples import draw_examples, held_photos
from camoloop.defence.purifiers.locator_file import LOCATORS, locator_bytes
from camoloop.detectors.custom import CustomDetector
from camoloop.errors import CamoloopError
from camoloop.sim import open_photos
from camoloop.sim.datasets.photos import Objects, Photo, PhotoSet

BLACK_BOX = CustomDetector("mine", ["person"], lambda rgb: ([], [], []))
FILE = Path("locator.safetensors")


def plain_photos(level=90, shape=(120, 160, 3)):
    photo = Photo(
        "plain", np.full(shape, level, np.uint8), Objects.of([((40, 10, 90, 110), "person", False)])
    )
    return [PhotoSet("plain", ["person"], 2, lambda: iter([photo, photo]))]


def facts_of(content):
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return json.loads(header["__metadata__"]["camoloop.locator"])


def stopping_after(steps):
    def progress(items, label, total):
        for item in items:
            if next(taken) == steps:
                raise KeyboardInterrupt
            yield item

    taken = count()
    return progress


def test_the_labels_of_examples_lie_on_their_patches():
    photos = held_photos(plain_photos(level=0))
    examples = draw_examples(photos, [], 24, np.random.default_rng(0), torch.device("cpu"))
    near_patch = torch.nn.functional.max_pool2d(examples.is_patch.float(), 9, 1, 4) > 0
    brightness = examples.batch.amax(dim=1, keepdim=True)
    # A few patches are cut from the photos, which are black.
    assert (brightness[examples.is_patch] > 0.05).float().mean() > 0.8
    assert (brightness[~near_patch] > 0.05).float().mean() < 0.001
    crop, row, column = examples.patch_number.nonzero().T
    left, top, right, bottom = examples.xyxy[crop, examples.patch_number[crop, row, column].long() - 1].T
    assert ((left <= column) & (column < right) & (top <= row) & (row < bottom)).all()


def test_only_so_many_photos_are_held_of_an_endless_set():
    photo = Photo("strip", np.zeros((1, 900, 3), np.uint8), Objects.of([]))
    held = held_photos([PhotoSet("endless", [], 10**9, lambda: (photo for _ in count()))] * 2)
    assert (len(held), held[0].shape) == (600, (1, 416, 3))


@pytest.mark.parametrize("name", TRAINED_PURIFIERS)
def test_a_locator_trains_for_a_black_box_and_loads(name):
    before = torch.get_rng_state()
    FILE.write_bytes(train_locator(name, plain_photos(), BLACK_BOX, samples=16))
    assert load_purifier(name, FILE).name == name
    assert facts_of(FILE.read_bytes()) == {
        "format": 1,
        "method": name,
        "samples": 16,
        "seed": 0,
        "optimised_patches": 0,
    }
    assert torch.equal(torch.get_rng_state(), before)


def test_a_stopped_training_goes_on_to_the_same_bytes(yolo, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL_S", 0)
    monkeypatch.setattr(optimised, "_SAMPLES_PER_PATCH", 32)
    monkeypatch.setattr(optimised, "_SHARE_OF_AN_ATTACK", 0)
    call = {"name": "sac", "sets": plain_photos(), "detector": yolo, "samples": 64}
    # Once between the two patches, and once before the step that attacks the locator.
    for steps in (1, 4):
        with pytest.raises(KeyboardInterrupt):
            train_locator(**call, progress=stopping_after(steps), checkpoints="saved")
    resumed = train_locator(**call, progress=stopping_after(1), checkpoints="saved")
    assert resumed == train_locator(**call)
    assert facts_of(resumed)["optimised_patches"] == 2
    assert not list(Path("saved").iterdir())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"name": "lgs"}, "defence.method: "),
        ({"samples": 0}, "defence.locator_samples: "),
        ({"sets": []}, "data: "),
        ({"category": "persn"}, "photos.category: "),
    ],
)
def test_a_bad_setting_of_the_training_is_named(yolo, call, message):
    with pytest.raises(CamoloopError, match=f"^{message}"):
        train_locator(**{"name": "sac", "sets": plain_photos(), "detector": yolo} | call)


def saved(name, network_of=None, bias=0.0):
    network = LOCATORS[network_of or name].new_network()
    torch.nn.init.constant_(network.head.bias, bias)
    return locator_bytes(name, network)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (lambda: b"", "is damaged"),
        (lambda: saved("sac")[:-100], "is damaged"),
        (lambda: saved("sac", network_of="napguard"), "is damaged"),
        (lambda: saved("sac", bias=float("nan")), "not finite"),
        (lambda: saved("napguard"), "is a locator for napguard"),
        (lambda: saved("sac").replace(b'format\\": 1', b'format\\": 2'), "has format 2"),
        (lambda: safetensors.torch.save({"weight": torch.ones(1)}), "is not a locator"),
    ],
)
def test_a_wrong_file_is_refused_with_the_command_that_makes_one(content, problem):
    FILE.write_bytes(content())
    remedy = "camoloop defend inscat_cpu defence.method=sac"
    with pytest.raises(CamoloopError, match=f"^detector.purifier_weights: .*{problem}.*{remedy}"):
        load_purifier("sac", FILE)


@pytest.mark.parametrize("weights", [None, "absent.safetensors", "."])
def test_a_missing_file_is_refused_with_the_command_that_makes_one(weights):
    with pytest.raises(CamoloopError, match=r"^detector.purifier_weights: .*defence.method=napguard"):
        load_purifier("napguard", weights)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["patchzero", "napguard"])  # One for each loss.
def test_a_short_training_finds_new_patches_on_new_photos(name, data):
    FILE.write_bytes(train_locator(name, open_photos(data("coco/coco128"), "train"), BLACK_BOX, samples=3200))
    purifier, rng, patch = load_purifier(name, FILE), np.random.default_rng(1), np.s_[150:230, 150:230]
    changed = []
    for photo in islice(open_photos(data("pennfudan"))[0], 12):
        rgb = photo.rgb.copy()
        rgb[patch] = random_pattern(rng, 80)
        is_changed = (purifier(rgb) != rgb).any(axis=2)
        changed.append((is_changed[patch].mean(), is_changed.mean()))
    on_patch, overall = np.mean(changed, axis=0)
    assert on_patch > 0.5
    assert overall < 0.15
