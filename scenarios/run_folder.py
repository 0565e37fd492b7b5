"""The folder that a run writes to."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path

from ..errors import RunFolderError
from ..storage import write_atomically
from .loading import to_yaml
from .schema import Scenario

CONFIG, TEXTURE, RESULTS, REPORT = RUN_FILES = "config.yaml", "texture.png", "results.json", "report.html"
FRESH_TEXTURE, LOCATOR = "fresh_texture.png", "locator.safetensors"
_DEFENCE_FILES = FRESH_TEXTURE, LOCATOR, "weights.safetensors", "weights.pt", "transformers"
MESHES = "painted"


class RunFolder:
    """Writes a run's files. An earlier run's are touched only if asked, and once there is something new."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._is_started = scenario, False

    @cached_property
    def path(self) -> Path:
        """Made on first use, so that a run that fails with nothing to show leaves nothing."""
        path = (
            Path(self._scenario.out).expanduser() if self._scenario.out else new_folder(self._scenario.name)
        )
        path.mkdir(parents=True, exist_ok=True)
        return path

    @contextmanager
    def for_checkpoints(self) -> Iterator[Path]:
        """The folder, for work that is no result yet: an earlier run's files stay as they are."""
        try:
            yield self.path
        except BaseException as error:
            is_empty = not any(self.path.iterdir())
            if is_empty and not self._scenario.out:
                self.path.rmdir()
            if isinstance(error, KeyboardInterrupt) and not is_empty:
                raise KeyboardInterrupt(f"to go on, repeat the command with out={self.path}") from None
            raise

    def write(self, name: str, content: bytes) -> Path:
        if not self._is_started:
            check_usable(self._scenario)  # Again, since another run may have taken it meanwhile.
            for stale in (RESULTS, REPORT):
                (self.path / stale).unlink(missing_ok=True)
            write_atomically(self.path / CONFIG, to_yaml(self._scenario).encode())
            self._is_started = True
        (self.path / name).parent.mkdir(exist_ok=True)
        write_atomically(self.path / name, content)
        return self.path / name


def check_usable(scenario: Scenario) -> None:
    """Refuse a run folder that holds a run, or that cannot be written."""
    path = Path(scenario.out or "runs").expanduser()
    nearest = next(folder for folder in (path, *path.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise RunFolderError(f"out: {nearest} is not a folder that can be written to")
    names = *RUN_FILES, MESHES, *(_DEFENCE_FILES if scenario.defence else ())
    taken = [name for name in names if (path / name).exists()]
    if scenario.out and taken and not scenario.overwrite:
        raise RunFolderError(f"out: {path} already holds {taken[0]}; choose another, or add overwrite=true")


def new_folder(name: str) -> Path:
    """Make the first of runs/NAME, runs/NAME-2 and so on that does not exist."""
    stem, numbers = re.sub(r"[^\w-]+", "-", name)[:60].strip("-") or "run", count(2)
    path = Path("runs", stem)
    path.parent.mkdir(exist_ok=True)
    while True:
        try:
            path.mkdir()
            return path
        except FileExistsError:
            path = Path("runs", f"{stem}-{next(numbers)}")
