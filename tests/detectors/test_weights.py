"""Finding, opening and refusing weights."""

import argparse
import os
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from specimens import batch_of, scene
from torchvision import models
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import FrozenBatchNorm2d
from trainability import write

from camoloop.cli.main import main
from camoloop.detectors import fetching, load_detector, weight_files
from camoloop.errors import MissingExtraError, SettingError, WeightsUnavailableError
from camoloop.extras import import_extra


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def small_state(classes=91, name="ssdlite320_mobilenet_v3_large"):
    return models.get_model(name, weights=None, weights_backbone=None, num_classes=classes).state_dict()


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("call", [Calls(os.mkdir, "ran"), Calls(eval, "open('ran', 'w')")])
def test_a_checkpoint_that_would_run_code_is_refused(call, is_zip):
    torch.save({"model": call}, "bad.pt", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(WeightsUnavailableError, match=r"bad\.pt is refused.*(mkdir|eval)"):
        load_detector("bad.pt")
    assert not Path("ran").exists()


def test_what_training_leaves_in_a_checkpoint_is_never_called():
    state = {f"module.{key}": tensor for key, tensor in small_state().items()}
    notes = {"args": argparse.Namespace(out=Path("runs")), "log": Calls(np.savetxt, "ran", [1])}
    torch.save({"model": state, **notes}, "mine.pth")
    assert load_detector("mine.pth").class_names[:3] == ("background", "person", "bicycle")
    assert not Path("ran").exists()


@pytest.mark.parametrize("suffix", ["pt", "safetensors", "onnx"])
@pytest.mark.parametrize("content", [b"", b"not a checkpoint", b"PK\x03\x04"])
def test_a_damaged_file_is_named(content, suffix):
    Path(f"bad.{suffix}").write_bytes(content)
    with pytest.raises(WeightsUnavailableError, match=rf"bad\.{suffix}"):
        load_detector(f"bad.{suffix}")


def test_a_partial_state_dict_is_an_error():
    state = small_state()
    del state["backbone.features.0.0.0.weight"]
    torch.save(state, "part.pth")
    with pytest.raises(WeightsUnavailableError, match=r"Missing key.*backbone\.features\.0\.0\.0\.weight"):
        load_detector("part.pth")


def test_a_partial_transformers_model_is_an_error(tiny_detr, tmp_path):
    for path in tiny_detr.glob("*.json"):
        Path(path.name).write_bytes(path.read_bytes())
    state = safetensors.torch.load_file(tiny_detr / "model.safetensors")
    del state["class_labels_classifier.weight"]
    safetensors.torch.save_file(state, "model.safetensors")
    with pytest.raises(WeightsUnavailableError, match="lacks 1 tensors"):
        load_detector(tmp_path)


def test_classes_that_the_weights_do_not_name_must_be_listed():
    torch.save(small_state(3), "mine.pth")
    with pytest.raises(SettingError, match="does not name them"):
        load_detector("mine.pth")
    with pytest.raises(SettingError, match="has 3 classes, not 1"):
        load_detector("mine.pth", classes=["car"])
    assert load_detector("mine.pth", classes=["Pedestrian", "Car"]).class_index("person") == 1


def test_a_published_torchvision_file_runs_as_torchvision_would_run_it():
    """Such files come from frozen norms with no epsilon, and name no classes."""
    torch.manual_seed(0)
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None)
    model = models.detection.FasterRCNN(backbone, 91, 128, 128, box_score_thresh=0.001).eval()
    for norm in (each for each in model.modules() if isinstance(each, FrozenBatchNorm2d)):
        norm.eps = 0
        norm.running_var.fill_(4e-5)
        norm.weight.fill_(3e-3)
    torch.save(model.state_dict(), "fasterrcnn_resnet50_fpn_coco-258fb6c6.pth")
    detector, (rgb, _) = load_detector("fasterrcnn_resnet50_fpn_coco-258fb6c6.pth", 128), scene(215, 157)
    theirs = model(batch_of(rgb))[0]["scores"].detach()
    assert detector.name == "fasterrcnn_resnet50_fpn"
    write(weight_files(detector))
    for each in (detector, load_detector("weights.safetensors")):
        np.testing.assert_allclose(each.detect([rgb], 0.001)[0].confidence[:5], theirs[:5], rtol=1e-3)


def test_twin_architectures_are_not_guessed():
    torch.save(small_state(name="fasterrcnn_mobilenet_v3_large_fpn"), "mine.pth")
    with pytest.raises(WeightsUnavailableError, match="say which"):
        load_detector("mine.pth")
    assert load_detector("mine.pth", architecture="fasterrcnn_mobilenet_v3_large_320_fpn").size_px == 640


def test_a_converted_checkpoint_has_the_same_weights_and_replaces_nothing():
    torch.save({"state_dict": small_state()}, "a.pth")
    assert main(["convert", "a.pth", "a.safetensors"]) == 0
    assert load_detector("a.safetensors").weights_sha256 == load_detector("a.pth").weights_sha256
    assert main(["convert", "a.pth", "a.safetensors"]) == 1


def test_a_librarys_model_name_is_fetched_once(tmp_path, monkeypatch):
    Path("yolo11n.pt").write_bytes(b"weights")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(fetching, "_ULTRALYTICS_URL", f"http://127.0.0.1:{server.server_port}/{{}}.pt")
        fetched = fetching.fetch_by_name("YOLO11n")
        Path("yolo11n.pt").unlink()
        assert fetching.fetch_by_name("yolo11n") == fetched
        with pytest.raises(WeightsUnavailableError, match="404"):
            load_detector("yolo11s")
        server.shutdown()
    assert fetched.read_bytes() == b"weights"


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    import_extra.cache_clear()
    Path("a.onnx").touch()
    with pytest.raises(MissingExtraError, match=r"pip install '\.\[onnx\]'"):
        load_detector("a.onnx")
