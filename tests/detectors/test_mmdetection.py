"""The command line in MMDetection's own environment, whose torch is old."""

from importlib import import_module
from pathlib import Path

import pytest
import torch

from camoloop.cli.main import main

pytestmark = pytest.mark.mmdetection


def test_the_whole_chain_runs_and_stores_no_config_to_run(tmp_path):
    arguments = import_module("specimens.of_mmdetection").build("retinanet", tmp_path).arguments
    quick = ["attack={images:2,views:2}", "evaluate.views=2", "drive.episodes=1", "case.headway_s=0.6"]
    detector = [f"detector.{key}={value}" for key, value in arguments.items()]
    assert main(["run", "demo", *quick, *detector, "detector.size=128"]) == 0
    assert "native objective" in Path("runs/demo/report.html").read_text(encoding="utf-8")
    assert "config.py" not in Path("runs/demo/config.yaml").read_text()


def test_an_old_torch_opens_no_pickle(capsys):
    torch.save({}, "model.pth")
    assert main(["evaluate", "tact", "detector.weights=model.pth"]) == 1
    assert "camoloop convert" in capsys.readouterr().err
