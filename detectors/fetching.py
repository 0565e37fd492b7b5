"""Weights that a library publishes under a model's name."""

import re
from pathlib import Path

import torch

from ..errors import WeightsUnavailableError, first_line

_ULTRALYTICS_NAME = re.compile(r"yolov?\d+[a-z\d-]*|rtdetr-[lx]")
_ULTRALYTICS_URL = "https://github.com/ultralytics/assets/releases/download/v8.4.0/{}.pt"


def fetch_by_name(name: str) -> Path | None:
    """The file in torch's cache, downloaded if need be; None if no library has a model of this name."""
    from .torchvision_models import ARCHITECTURES, weights_url

    name = name.lower()
    if name not in ARCHITECTURES and not _ULTRALYTICS_NAME.fullmatch(name):
        return None
    url = weights_url(name) if name in ARCHITECTURES else _ULTRALYTICS_URL.format(name)
    path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    if not path.is_file():
        digest = torch.hub.HASH_REGEX.search(path.name) if name in ARCHITECTURES else None
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(path), digest and digest[1], progress=False)
        except (OSError, RuntimeError) as error:
            raise WeightsUnavailableError(
                f"detector.weights: cannot fetch {url}: {first_line(error)}"
            ) from error
    return path
