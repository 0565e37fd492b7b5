import json
from functools import partial
from pathlib import Path

import pytest
import safetensors.torch

from camoloop.cli.main import main
from camoloop.detectors import load_detector
from camoloop.evaluation import PhotoSettings
from camoloop.scenarios import load_scenario, run_scenario
from camoloop.sim import Texture


@pytest.fixture
def quick(data, monkeypatch):
    monkeypatch.setattr("camoloop.defence.examples._VALIDATION_SCENES", 2)
    monkeypatch.setattr("camoloop.scenarios.stages.PhotoSettings", partial(PhotoSettings, negatives=2))
    return [
        f"detector={{weights:'{data('models/yolov5n.pt')}',size:128}}",
        f"data={data('pennfudan')}",
        "device=cpu",
        "camera={width_px:128,height_px:96}",
        "defence={samples:8,epochs:2,batch_size:2,locator_samples:16,ropo:{texture_px:32,texture_steps:1}}",
        "attack={images:4,views:2,texture_px:16,batch_size:2}",
        "evaluate={views:3,activation_maps:0}",
    ]


def test_a_defence_leaves_weights_a_fresh_attack_and_its_diagnostics(quick, data):
    drives = ["drive.episodes=1", "case.headway_s=0.5"]
    run = run_scenario(load_scenario("inscat_cpu", [*quick, *drives]))
    names = {"config.yaml", "results.json", "report.html", "tensorboard", "weights.safetensors"}
    assert {path.name for path in run.folder.iterdir()} == names | {"texture.png", "fresh_texture.png"}
    original, hardened = map(load_detector, (data("models/yolov5n.pt"), run.folder / "weights.safetensors"))
    assert hardened.weights_sha256 == run.provenance["defence"]["sha256"] != original.weights_sha256
    for name, detector in (("texture.png", original), ("fresh_texture.png", hardened)):
        assert Texture.load(run.folder / name).origin.surrogate_sha256 == detector.weights_sha256
    original.model.load_state_dict(safetensors.torch.load_file(run.folder / "weights.safetensors"))

    kinds = {(row.get("pictures"), row["defence"]) for row in run.rows if row["condition"] == "fresh_attack"}
    assert kinds == {(kind, method) for kind in ("views", "photos", None) for method in (None, "inscat_cpu")}
    results = json.loads((run.folder / "results.json").read_text())
    assert [row["layer"] for row in results["similarities"]] == ["p3", "p4", "p5"] * 2
    assert [row["samples"] for row in results["timeline"]] == [0, 4, 8]
    page = run.report.read_text(encoding="utf-8")
    for text in ("Before and after", "t-SNE", "Guard", "Grad-CAM", "against latency", "did not break"):
        assert text in page


@pytest.mark.slow
def test_the_same_trainer_hardens_against_tact(quick, data):
    run = run_scenario(load_scenario("tact", [*quick, f"data={data('coco/coco128')}"]), "defend")
    assert {(row["category"], row["defence"]) for row in run.rows} == {("car", None), ("car", "inscat")}
    assert Texture.load(run.folder / "fresh_texture.png").origin.target == "person"


@pytest.mark.slow
def test_one_command_trains_a_locator_that_then_goes_before_any_detector(quick, data):
    assert main(["defend", "inscat_cpu", *quick, "defence.method=sac", "out=sac"]) == 0
    assert not Path("sac/weights.safetensors").exists()
    onnx = [f"detector.weights={data('models/yolox_nano.onnx')}", "drive.episodes=1", "case.headway_s=0.5"]
    purifier = ["detector.purifier=SAC", "detector.purifier_weights=sac/locator.safetensors"]
    run = run_scenario(load_scenario("cpna", [*onnx, *purifier, "camera={width_px:128,height_px:96}"]))
    assert {row["detector"] for row in run.rows} == {"yolox_nano + sac"}


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("data=null", "name labelled photos"),
        ("defence.method=inskat", "did you mean 'inscat'"),
        ("detector.purifier=lgs", "starts from the bare detector"),
        ("detector.purifier=lsg", "did you mean 'lgs'"),
        ("defence.guard.robust=[1,2]", "expected [clean, adversarial, sica]"),
        ("actor.category=bicycle", "show a labelled 'bicycle'"),
    ],
)
def test_a_fault_is_named_before_any_training(quick, overrides, cause, capsys):
    assert main(["defend", "inscat_cpu", *quick, overrides]) == 1
    assert cause in capsys.readouterr().err
    assert not Path("runs").exists()


def test_a_black_box_cannot_be_trained(quick, data, capsys):
    pytest.importorskip("onnxruntime")
    assert main(["defend", "inscat_cpu", *quick, f"detector.weights={data('models/yolox_nano.onnx')}"]) == 1
    assert "set defence.method to a purifier" in capsys.readouterr().err
