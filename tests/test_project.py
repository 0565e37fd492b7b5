import re
from dataclasses import is_dataclass
from importlib import import_module, metadata
from pathlib import Path

import pytest
from PIL import Image

from camoloop.scenarios.composing import all_keys, kind_of

ROOT = Path(__file__).parents[1]


def test_every_package_in_the_tree_is_shipped():
    listed = set(
        re.findall(r'^    "(camoloop[\w.]*)",$', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    )
    tops = [path.parent for path in ROOT.glob("[a-z]*/__init__.py")]
    folders = [path.parent.relative_to(ROOT) for top in tops for path in top.rglob("__init__.py")]
    assert listed == {"camoloop", *(".".join(["camoloop", *folder.parts]) for folder in folders)}


def test_every_dependency_is_pinned_in_the_tested_set():
    pinned = set(re.findall(r"^([\w-]+)==", (ROOT / "requirements.txt").read_text(), re.MULTILINE))
    assert {re.match(r"[\w-]+", line)[0].lower() for line in metadata.requires("camoloop")} == pinned


@pytest.mark.parametrize("name", ["sim", "detectors", "attack", "defence", "envs", "evaluation", "scenarios"])
def test_every_public_name_imports(name):
    package = import_module(f"camoloop.{name}")
    assert package.__all__
    assert all(getattr(package, each) is not None for each in package.__all__)


def test_every_scenario_key_is_documented():
    page = (ROOT / "docs" / "scenarios.md").read_text()
    assert [key for key in all_keys() if not is_dataclass(kind_of(key)) and f"`{key}`" not in page] == []


def test_the_python_examples_in_the_docs_run(tiny_detr):
    Path("my_set").mkdir()
    Image.new("RGB", (64, 48)).save("my_set/a.png")
    Path("my_set/a.txt").write_text("0 0.5 0.5 0.5 0.5")
    Path("my_set/classes.txt").write_text("person")
    for page in ("python.md", "environment.md", "detectors.md", "people.md"):
        names = {}
        examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
        assert examples
        for code in examples:
            code = code.replace("facebook/detr-resnet-50", tiny_detr.as_posix())
            exec(re.sub(r"\b(images|views|episodes)=\d+", r"\1=2", code), names)
