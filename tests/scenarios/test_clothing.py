import json
from pathlib import Path

import pytest
from PIL import Image

from camoloop.cli.main import main
from camoloop.evaluation import tables_of
from camoloop.scenarios import load_scenario, run_scenario
from camoloop.sim import Texture


@pytest.fixture(scope="module")
def quick(tiny_detr):
    return [f"detector={{weights:'{tiny_detr}',size:96}}", "device=cpu", "camera={width_px:160,height_px:96}"]


@pytest.mark.slow
def test_the_evaluation_gives_table_1(data):
    overrides = [f"detector.weights={data('models/yolov5n.pt')}", f"texture={data('patches')}"]
    overrides += [f"backgrounds={data('nuscenes/images_only')}", "evaluate={views:20,activation_maps:0}"]
    run = run_scenario(load_scenario("clothing", overrides), "evaluate")
    ap50 = {row["condition"]: row["category_ap50"] for row in run.rows}
    clean, _, *patches = ap50.values()
    assert (list(ap50)[:2], len(patches)) == (["clean", "noise"], 6)
    assert clean >= 0.9
    assert sum(patches) / 6 < clean - 0.1
    table = tables_of(run.rows)[0]
    assert [line[1].text for line in table.rows] == [
        f"{100 * x:.1f}" for x in (*ap50.values(), sum(patches) / 6)
    ]
    assert run.provenance["backgrounds"]["test photos"] == 45
    page = run.report.read_text(encoding="utf-8")
    assert "20 unseen people" in page
    assert str(data("nuscenes").resolve()) not in page


def test_every_stage_runs_in_nuscenes_and_its_config_repeats_it(quick, data):
    overrides = [
        *quick,
        "backend=nuscenes",
        f"backgrounds={data('nuscenes/mini')}",
        f"data={data('pennfudan')}",
    ]
    overrides += [
        "attack={images:20,views:4,texture_px:16,recipe:paper}",
        "evaluate.views=2",
        "drive.episodes=1",
    ]
    run = run_scenario(
        load_scenario("cpfa", [*overrides, "case.headway_s=0.6", f"actor.bvh={data('meshes/bvh')}"])
    )
    assert [(row["stage"], row["category"]) for row in run.rows] == [("evaluate", "person")] * 3 + [
        ("drive", "person")
    ] * 3
    assert {path.name for path in run.folder.iterdir()} == {
        "config.yaml",
        "texture.png",
        "results.json",
        "report.html",
    }
    assert Texture.load(run.folder / "texture.png").origin.tile_m == 0.45
    assert (
        json.loads((run.folder / "results.json").read_text())["provenance"]["attack"]["objective"]
        == "confidence"
    )
    assert run_scenario(load_scenario(run.folder / "config.yaml")).rows == run.rows


def test_people_wear_any_picture(quick):
    Path("prints").mkdir()
    for mode, size in {"1": (1, 1), "RGBA": (300, 7), "P": (5, 900), "I;16": (33, 33)}.items():
        Image.new(mode, size).save(f"prints/{mode[0]}.png")
    car = ["attack={images:2,views:2,texture_px:16}", "evaluate.views=1", "out=car"]
    (run_scenario(load_scenario("tact", [*quick, *car])).folder / "texture.png").rename("prints/car.png")
    run = run_scenario(load_scenario("clothing", [*quick, "texture=prints", "evaluate.views=1"]), "evaluate")
    assert [row["condition"] for row in run.rows] == ["clean", "noise", "1", "I", "P", "R", "car"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("drive cpna backend=nuscenes", "name the data set's root"),
        ("drive cpna backgrounds=.", "add backend=nuscenes"),
        ("drive cpna backend=nuscenes backgrounds=.", "has no nuScenes tables"),
        ("run clothing backgrounds=nowhere", "backgrounds: no such file or folder"),
        ("run clothing backgrounds=.", "holds no photos"),
        ("evaluate clothing data=.", "photos serve only an attack"),
        ("evaluate photos data=. backgrounds=.", "nothing is drawn into them"),
        ("run clothing actor.bvh=walk.bvh", "actor.bvh: no such file"),
        ("run clothing actor.gaits=wlak", "did you mean 'walk'"),
        ("run clothing actor.style=suv", "set actor.kind=vehicle"),
        ("run tact actor.gaits=run", "set actor.kind=person"),
        ("run clothing actor.height_m=1.2", "actor.height_m: 1.2 is not between"),
    ],
)
def test_a_fault_is_named_in_one_line(quick, command, cause, capsys):
    assert main([*command.split(), *quick]) == 1
    assert cause in capsys.readouterr().err
    assert not Path("runs").exists()
