"""Importing the libraries that only some runs need, with their use of the network switched off."""

import os
from functools import cache
from importlib import import_module
from types import ModuleType

import cv2
import numpy as np
from PIL import Image

from .errors import MissingExtraError, first_line

_NEEDS = {
    "ultralytics": ("this detector", "run: pip install '.[ultralytics]' (it is under the AGPL)"),
    "onnxruntime": ("this detector", "run: pip install '.[onnx]'"),
    "mmdet": ("this detector", "it needs an environment of its own: see docs/detectors.md"),
    "anny": ("actor.kind=person", "run: pip install '.[people]'"),
    "nuscenes": (
        "reading nuScenes tables",
        "run: pip install '.[nuscenes]', or use the photos alone with backgrounds=ROOT/samples",
    ),
}
"""What asks for each library, and the remedy if it is missing."""
_OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ORT_DISABLE_TELEMETRY": "1"}


@cache
def import_extra(name: str) -> ModuleType:
    """Import a module of an optional library, and undo what that does to other libraries."""
    library = name.partition(".")[0]
    for key, value in _OFFLINE.items():
        os.environ.setdefault(key, value)
    # Ultralytics' Image.open installs a package when it meets a damaged file.
    open_image, threads, had_limit = Image.open, cv2.getNumThreads(), "OMP_NUM_THREADS" in os.environ
    most_pixels = Image.MAX_IMAGE_PIXELS  # The nuScenes devkit lifts this guard against huge pictures.
    try:
        with np.printoptions():
            return import_module(name)
    except ImportError as error:
        user, remedy = _NEEDS[library]
        raise MissingExtraError(f"{user} needs {library} ({first_line(error)}); {remedy}") from error
    finally:
        Image.open, Image.MAX_IMAGE_PIXELS = open_image, most_pixels
        cv2.setNumThreads(threads)
        if not had_limit:
            os.environ.pop("OMP_NUM_THREADS", None)
