"""Real weights and data where they can be had, and a tiny model for the tests of plumbing."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from camoloop.detectors import load_detector
from camoloop.errors import WeightsUnavailableError
from camoloop.sim import CameraSettings, WorldSettings, bake, load_mesh, open_backend, open_photos

DATA = Path(os.environ.get("CAMOLOOP_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def unavailable(reason):
    (pytest.fail if os.environ.get("CAMOLOOP_REQUIRE_TEST_DATA") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """Finds a file of the public test data, which is not ours to ship."""

    def find(name):
        if not (DATA / name).exists():
            unavailable(f"the test data lacks {name}; see docs/development.md")
        return DATA / name

    return find


@pytest.fixture(scope="session")
def yolo(data):
    return load_detector(data("models/yolov5n.pt"), size=320, device="cpu")


@pytest.fixture(scope="session")
def detr():
    try:
        return load_detector("facebook/detr-resnet-50", size=320, device="cpu")
    except WeightsUnavailableError as error:
        unavailable(str(error))


@pytest.fixture(params=["yolo", "detr"])
def detector(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def tiny_detr(tmp_path_factory):
    """A folder with an untrained DETR that is quick to run."""
    import transformers  # The MMDetection environment does without it.

    folder = tmp_path_factory.mktemp("models") / "tiny-detr"
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 8, 16, 16], depths=[1, 1, 1, 1], out_features=["stage4"]
    )
    config = transformers.DetrConfig(
        backbone_config=backbone,
        d_model=32,
        encoder_layers=1,
        decoder_layers=1,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        num_queries=8,
        id2label=dict(enumerate(["person", "car", "suitcase"])),
    )
    torch.manual_seed(0)
    transformers.DetrForObjectDetection(config).save_pretrained(folder)
    transformers.DetrImageProcessor().save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def etron(data):
    return load_mesh(data("das/rauca_e2e/car_asset_E2E/pytorch3d_Etron.obj"))


@pytest.fixture(scope="session")
def frames():
    return list(open_backend(WorldSettings(camera=CameraSettings(320, 256, 50)), seed=7).frames("train", 8))


@pytest.fixture(scope="session")
def views(frames):
    return [bake(frame) for frame in frames]


@pytest.fixture(scope="session")
def labelled_cars(tmp_path_factory):
    """A source of a few views of a car, and a labelled set of others."""
    folder, street = (
        tmp_path_factory.mktemp("cars"),
        open_backend(WorldSettings(camera=CameraSettings(128, 96))),
    )
    (folder / "classes.txt").write_text("car")
    for index, frame in enumerate(street.frames("test", 4)):
        low, high = np.reshape(frame.visible_box(frame.actors[0]), (2, 2)) / (128, 96)
        (folder / f"{index}.txt").write_text(" ".join(map(str, [0, *(low + high) / 2, *high - low])))
        Image.fromarray(frame.rgb).save(folder / f"{index}.png")
    street.count = lambda split, most: min(most, 8)
    return street, open_photos(folder)[0]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
