"""Keeping the template in the user's cache folder, so that it is built only once."""

import io
import logging
import os
import zipfile
from functools import cache
from importlib import metadata, util
from pathlib import Path

import numpy as np

from ...extras import import_extra
from ...storage import write_atomically
from .hair import HAIR_STYLES
from .template import Cloth, Figure, Template, build_template

FORMAT = 7
"""Raise this with any change to what ``build_template`` gives."""

_log = logging.getLogger(__name__)


def cache_path() -> Path:
    if util.find_spec("anny") is None:
        import_extra("anny")  # For its message. Otherwise importing anny is a second that can be saved.
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return root / "camoloop" / f"people-{FORMAT}-anny-{metadata.version('anny')}.npz"


@cache
def load_template(path: Path) -> Template:
    """Read the template, or build it if the file is missing or damaged."""
    try:
        return _read(path)
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
        _log.info("Dressing anny's bodies, which takes some seconds, and keeping them in %s", path)
    template = build_template()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, _packed(template))
    except OSError as error:
        _log.warning("Cannot write %s (%s); set XDG_CACHE_HOME to keep the people", path, error.strerror)
    return template


def _packed(template: Template) -> bytes:
    records: dict[str, Figure | Cloth] = {"dressed": template.dressed, "cloth": template.cloth}
    records |= zip(HAIR_STYLES, template.hair, strict=True)
    arrays = {f"{name}.{key}": array for name in records for key, array in records[name]._asdict().items()}
    content = io.BytesIO()
    np.savez(content, joints_m=template.joints_m, **arrays)
    return content.getvalue()


def _read(path: Path) -> Template:
    """The archive's checksums show any damage."""
    with zipfile.ZipFile(path) as archive:

        def array(name: str) -> np.ndarray:
            return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)

        def figure(name: str) -> Figure:
            return Figure(*(array(f"{name}.{key}") for key in Figure._fields))

        cloth = Cloth(*(array(f"cloth.{key}") for key in Cloth._fields))
        return Template(array("joints_m"), figure("dressed"), cloth, tuple(map(figure, HAIR_STYLES)))
