import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from camoloop.cli.main import main


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=os.environ | environment
    )


def test_list_shows_the_shipped_scenarios(capsys):
    assert main(["list"]) == 0
    assert {"demo", "tact", "ccrs"} <= set(capsys.readouterr().out.split())


def test_doctor_passes_a_working_installation(capsys):
    assert main(["doctor"]) == 0
    assert "paintable pixels" in " ".join(capsys.readouterr().out.split())


def test_a_sweep_prints_each_verdict_and_report(tiny_detr, capsys):
    quick = [f"detector.weights={tiny_detr}", "detector.size=96", "evaluate.views=1"]
    assert main(["evaluate", "tact", *quick, "-m", "seed=1,2"]) == 0
    printed = capsys.readouterr().out
    assert printed.count("With plain paint") == 2
    assert f"Report: {Path('runs/tact/1/report.html')}" in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dmeo"], "did you mean 'demo'"),
        (["demo", "attack.taget=kite"], "did you mean 'attack.target'"),
        (["demo", "texture=gone.png"], "texture: no such file"),
        (["demo", "detector.weights=gone.pt"], "detector.weights: no such file"),
        (["demo", "attack.target=persn"], "did you mean 'person'"),
        (["demo", "drive.driver.obstacle_classes=[cra]"], "did you mean 'car'"),
        (["demo", "device=tpu"], "no 'tpu'"),
        (["demo", f"out={__file__}/run"], "not a folder"),
        (["demo", f"texture={__file__}"], "not a readable picture"),
        (["ccrs", "~drive"], "no stage"),
        (["tact", "data=."], "set actor.mesh"),
        (["photos"], "name the labelled photos"),
        (["photos", "data=."], "found no labels"),
        (["photos", "data=gone"], "data: no such file"),
    ],
)
def test_bad_input_is_one_line_before_any_work(tiny_detr, capsys, arguments, cause):
    assert main(["run", arguments[0], f"detector.weights={tiny_detr}", *arguments[1:]]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(Path().iterdir())


def test_a_bad_scenario_is_refused_before_torch_loads():
    code = "import sys; from camoloop.cli.main import main; main(sys.argv[1:]); print('torch' in sys.modules)"
    assert python("-c", code, "run", "demo", "texture=gone.png").stdout.strip() == "False"


class EmptyHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_error(404)

    do_GET = do_HEAD


def test_weights_that_the_hub_lacks_are_one_line(tmp_path):
    with HTTPServer(("127.0.0.1", 0), EmptyHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hub")}
        done = python("-m", "camoloop", "run", "demo", "detector.weights=nobody/nothing", **hub)
        server.shutdown()
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "cannot load 'nobody/nothing'" in line
