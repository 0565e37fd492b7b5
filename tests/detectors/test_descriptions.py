"""Loading a weights.safetensors by what it says about itself, and refusing what it must not say."""

import json
import socket
import sys
from functools import reduce
from operator import getitem
from pathlib import Path
from unittest.mock import Mock

import pytest
import safetensors.torch
from trainability import write

from camoloop.detectors import load_detector, weight_files
from camoloop.errors import SettingError, WeightsUnavailableError

LAYERS = "model/layers/layers/model/layers"


def save_changed(detector, changes, extra_tensors=()):
    """``changes`` has values by their paths in the description, or is the text to replace it with."""
    write(weight_files(detector))
    with safetensors.safe_open("weights.safetensors", "pt") as file:
        described = json.loads(file.metadata()["camoloop"])
    for path, value in changes.items() if isinstance(changes, dict) else []:
        *parents, last = path.split("/")
        reduce(getitem, parents, described)[last] = value
    tensors = safetensors.torch.load_file("weights.safetensors")
    tensors |= {key: next(iter(tensors.values())).clone() for key in extra_tensors}
    text = json.dumps(described) if isinstance(changes, dict) else changes
    safetensors.torch.save_file(tensors, "changed.safetensors", {"camoloop": text})
    return "changed.safetensors"


@pytest.fixture(scope="module")
def small_detr(tiny_detr):
    return load_detector(tiny_detr, size=64, device="cpu")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("{", "damaged description"),
        ("[]", "damaged description"),
        pytest.param("[" * 100_000, "damaged description", id="deep"),
        pytest.param(" " * 5_000_000, "over 4,000,000 characters", id="huge"),
        ({"format": 2, "novelty": 1}, "format 2.*upgrade"),
        ({"format": "one"}, "damaged description"),
        ({"family": "plug_in"}, "'family' is not valid"),
        ({"origin": "\x1b[2J"}, "'origin' is not valid"),
        ({"classes": "car"}, "'classes' is not valid"),
        ({"size": 10**6}, "detector.size"),
        ({"model": {}}, "damaged description"),
        ({f"{LAYERS}/0/class": "os.system"}, "not supported: os.system"),
        ({f"{LAYERS}/0/class": "torch.nn.modules.module.warnings"}, "not supported"),
        ({f"{LAYERS}/0/attributes/forward": "print"}, "damaged description"),
        ({f"{LAYERS}/0/attributes/f": {"eval": "1"}}, "damaged description"),
        ({f"{LAYERS}/0/layers/conv/parameters/weight": "absent"}, "damaged description.*absent"),
        ({f"{LAYERS}/11/attributes/scale_factor": 1e7}, "damaged description"),
    ],
)
def test_a_faulty_description_is_an_error_that_names_the_file(yolo, changes, message):
    with pytest.raises(WeightsUnavailableError, match=rf"changed\.safetensors.*{message}"):
        load_detector(save_changed(yolo, changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model/config/model_type": "bert"}, "is a 'bert' model"),
        ({"model/config/num_labels": 10**9}, "too large"),
        ({"model/config/encoder_layers": 50_000}, "over 5,000 layers"),
        ({"model/config/encoder_ffn_dim": 90_000}, "does not fit"),
        ({"size": None, "model/processor/size/longest_edge": 90_000}, "detector.size"),
    ],
)
def test_a_transformers_config_cannot_ask_for_more_than_the_file_holds(small_detr, changes, message):
    with pytest.raises(WeightsUnavailableError, match=rf"changed\.safetensors.*{message}"):
        load_detector(save_changed(small_detr, changes))


def test_a_transformers_config_names_no_code_and_no_path(small_detr, tiny_detr, monkeypatch):
    Path("planted.py").write_text("")
    monkeypatch.syspath_prepend(".")
    code = {"auto_map": {"AutoConfig": "planted.Config"}, "_attn_implementation_internal": "planted"}
    loaded = load_detector(save_changed(small_detr, {f"model/config/{k}": v for k, v in code.items()}))
    assert "planted" not in sys.modules
    for content in weight_files(loaded).values():
        assert b"planted" not in content
    assert not any(bytes(tiny_detr) in content for content in weight_files(small_detr).values())


def test_a_transformers_config_is_not_looked_up_on_the_hub(small_detr, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", attempts := Mock(side_effect=OSError))
    monkeypatch.setattr(socket.socket, "connect", attempts)
    named = {"backbone_config": None, "backbone": "someone/backbone", "use_timm_backbone": False}
    with pytest.raises(WeightsUnavailableError, match="damaged description"):
        load_detector(save_changed(small_detr, {f"model/config/{k}": v for k, v in named.items()}))
    attempts.assert_not_called()


def test_a_tensor_too_many_is_an_error(yolo):
    with pytest.raises(WeightsUnavailableError, match=r"Unexpected key.*spare"):
        load_detector(save_changed(yolo, {}, ["spare"]))


def test_settings_override_the_description_but_cannot_change_the_family(yolo):
    path = save_changed(yolo, {})
    assert (load_detector(path).name, load_detector(path).size_px) == ("changed", 320)
    assert load_detector(path, size=96).size_px == 96
    with pytest.raises(SettingError, match="is a yolov5 model"):
        load_detector(path, family="torchvision")
    with pytest.raises(SettingError, match="needs its config"):
        load_detector(save_changed(yolo, {"family": "mmdetection"}))
