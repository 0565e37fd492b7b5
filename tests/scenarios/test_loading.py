import re
from pathlib import Path

import pytest

from camoloop.errors import CamoloopError
from camoloop.scenarios import load_scenario, load_sweep, shipped_scenarios
from camoloop.scenarios.loading import to_yaml

CLEAN = """\
seed: 10
backend: builtin
actor:
  style: suv
weather:
  hour: [12, 12]
attack:
  target: kite
  learning_rate: 0.01
drive: {}
"""


def load(text, *overrides, encoding="utf-8"):
    Path("mine.yaml").write_bytes(text.encode(encoding))
    return load_scenario("mine.yaml", overrides)


def test_shipped_scenarios_have_their_stages():
    stages = {name: load_scenario(name).stages for name in shipped_scenarios()}
    assert stages == {
        **dict.fromkeys(["ccrs", "cpna", "cpfa", "cpla"], ("drive",)),
        "clothing": ("attack", "evaluate"),
        "demo": ("attack", "evaluate", "drive"),
        **dict.fromkeys(["inscat", "inscat_cpu"], ("defend", "attack", "evaluate")),
        "photos": ("evaluate",),
        "robustness": ("evaluate",),
        "tact": ("attack", "evaluate"),
    }


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "---\n" + CLEAN.replace("\n", "  # café\n\n"),
        CLEAN.replace("seed", "Seed").replace("suv", "SUV").replace("style", "STYLE"),
        CLEAN.replace("10", "010").replace("0.01", "1e-2").replace("[12, 12]", "12"),
        CLEAN.replace("actor:\n  style", "actor.style").replace("builtin", "{name: builtin}"),
        CLEAN.replace("drive: {}", "drive:\ncamera:"),
    ],
    ids=["crlf", "bom", "comments", "letter case", "numbers", "dotted keys", "empty sections"],
)
def test_a_file_reads_the_same_however_it_was_typed(text):
    assert load(text) == load(CLEAN)


def test_utf_16_reads_the_same():
    assert load(CLEAN, encoding="utf-16") == load(CLEAN)


@pytest.mark.parametrize("name", shipped_scenarios())
def test_the_resolved_file_gives_the_same_scenario(name):
    scenario = load_scenario(name, ["texture=é: #1.png", "description='null'"])
    assert load(to_yaml(scenario)) == scenario


def test_overrides():
    scenario = load_scenario(
        "demo",
        [
            "attack.target=traffic light",
            "+seed=3",
            "case.speed_kmh=50",
            "weather.hour=[1,2]",
            "~drive",
            "out=007",
        ],
    )
    assert (scenario.attack.target, scenario.seed, scenario.out) == ("traffic light", 3, "007")
    assert [*scenario.case.speed_kmh, *scenario.weather.hour] == [50, 50, 1, 2]
    assert scenario.attack.images == load_scenario("demo").attack.images
    assert scenario.stages == ("attack", "evaluate")
    assert load_scenario("ccrs", ["attack.target=kite"]).stages == ("attack", "drive")


def test_paths_count_from_where_they_were_written():
    Path("sub").mkdir()
    Path("sub/s.yaml").write_text("actor: {mesh: car.obj}\ndetector: {weights: org/model}")
    scenario = load_scenario("sub/s.yaml", ["texture=Mes dégâts (2)/a=b.png"])
    assert Path(scenario.actor.mesh) == Path("sub/car.obj").resolve()
    assert Path(scenario.texture) == Path("Mes dégâts (2)/a=b.png").resolve()
    assert scenario.detector.weights == "org/model"


def test_a_sweep_is_every_combination_in_its_own_folder():
    runs = load_sweep("tact", ["seed=range(1,3)", "attack.target=kite,'stop sign'", "out=o"])
    assert [(run.seed, run.attack.target) for run in runs] == [
        (s, t) for s in (1, 2) for t in ("kite", "stop sign")
    ]
    assert [Path(run.out) for run in runs] == [Path("o", str(index)) for index in range(4)]
    with pytest.raises(CamoloopError, match="at most 1000"):
        load_sweep("tact", ["seed=range(0,1000000000)"])


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("attack.targte=kite", "unknown key 'attack.targte'; did you mean 'attack.target'"),
        ("atack.images=3", "did you mean 'attack.images'"),
        ("target=kite", "did you mean 'attack.target'"),
        ("actor.style=sedna", "actor.style: unknown value 'sedna'; did you mean 'sedan'"),
        ("seed=one", "seed: expected a whole number, got 'one'"),
        ("seed=1.5", "seed: expected a whole number"),
        ("seed=", "seed: expected a whole number, got nothing"),
        ("seed=1,2", "add -m"),
        ("camera.fov_deg=nan", "camera.fov_deg: nan is not between"),
        ("case.speed_kmh=[50,30]", "expected [low, high]"),
        ("case.speed_kmh=[1,2,3]", "case.speed_kmh: expected"),
        ("detector=yolov5n.pt", "such as detector.weights"),
        ("drive.perception_hz=7", "valid: 2, 4, 5, 10, 20"),
        ("backend=carla", "valid: builtin"),
        ("evaluate.occlusion=[0,2]", "evaluate.occlusion: 2 is not between"),
        ("evaluate.detectors=[{size:320}]", "each needs its weights"),
        ("attack.target", "write key=value"),
        ("description=${oc.env:HOME}", "plain data"),
    ],
)
def test_a_bad_override_names_the_cause(override, cause):
    with pytest.raises(CamoloopError, match=re.escape(cause)):
        load_scenario("demo", [override])


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 50}]\n" for n in range(8))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has none"),
        ("seed: 1\nseed: 2", "line 2: 'seed' is set twice"),
        ("attack:\n\ttarget: kite", "use spaces, not tabs"),
        ("format: 2\nnew_key: 1", "upgrade"),
        ("name: ${oc.env:HOME}", "plain data"),
        ("seed: !!python/object/apply:os.getpid []", "takes no tag"),
        ("detector: {_target_: os.getpid}", "unknown key"),
        ("out: ../elsewhere", "below the current one"),
        ("out: /elsewhere", "below the current one"),
        ("overwrite: true", "only an override"),
        ("detector: {config: run_me.py}", "only an override"),
        ("Detector.CONFIG: run_me.py", "only an override"),
        ("evaluate: {detectors: [{weights: a.pth, Config: run_me.py}]}", "only an override"),
        ("evaluate.detectors: {weights: a.pth, config: run_me.py}", "only an override"),
        ("a: &a [*a]", "levels"),
        pytest.param("a: " + "[" * 20_000, "nested", id="deep"),
        pytest.param(ALIAS_BOMB, "aliases expanded", id="aliases"),
        pytest.param("#" * 200_000, "at most", id="large"),
    ],
)
def test_a_bad_file_names_the_cause(text, cause):
    with pytest.raises(CamoloopError, match=re.escape(cause)):
        load(text)
