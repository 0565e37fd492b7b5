"""Importing the libraries that only some families need, with their use of the network switched off."""

import os
from functools import cache
from importlib import import_module
from types import ModuleType

import cv2
import numpy as np
from PIL import Image

from ..errors import MissingExtraError, first_line

_REMEDIES = {
    "ultralytics": "run: pip install '.[ultralytics]' (it is under the AGPL)",
    "onnxruntime": "run: pip install '.[onnx]'",
    "mmdet": "it needs an environment of its own: see docs/detectors.md",
}
_OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ORT_DISABLE_TELEMETRY": "1"}


@cache
def import_extra(name: str) -> ModuleType:
    """Import a module of an optional library, and undo what that does to other libraries."""
    library = name.partition(".")[0]
    for key, value in _OFFLINE.items():
        os.environ.setdefault(key, value)
    # Ultralytics' Image.open installs a package when it meets a damaged file.
    open_image, threads, had_limit = Image.open, cv2.getNumThreads(), "OMP_NUM_THREADS" in os.environ
    try:
        with np.printoptions():
            return import_module(name)
    except ImportError as error:
        raise MissingExtraError(
            f"this detector needs {library} ({first_line(error)}); {_REMEDIES[library]}"
        ) from error
    finally:
        Image.open = open_image
        cv2.setNumThreads(threads)
        if not had_limit:
            os.environ.pop("OMP_NUM_THREADS", None)
