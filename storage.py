"""Finding input files, and writing output files whole or not at all."""

import os
import uuid
from pathlib import Path

from .errors import InputFileError

PathLike = str | os.PathLike[str]


def existing_file(path: PathLike, role: str) -> Path:
    """Return ``path`` if it is a file; ``role`` says in the error what it was wanted for."""
    path = Path(path)
    if not path.is_file():
        raise InputFileError(f"{role}: no such file: {path}")
    return path


def write_atomically(path: PathLike, content: bytes) -> None:
    path = Path(path)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
