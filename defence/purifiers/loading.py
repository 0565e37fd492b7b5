"""From a purifier's name to the purifier."""

import os

from ...checks import choose
from ...detectors.devices import pick_device
from ...errors import SettingError
from ...storage import PathLike
from .base import Purifier
from .jedi import Jedi
from .lgs import Lgs
from .locator_file import read_locator
from .names import PURIFIERS, TRAINED_PURIFIERS


def load_purifier(name: str, weights: PathLike | None = None, device: str = "auto") -> Purifier:
    """``weights`` is the file of a trained locator, or for ``pad`` a SAM's hub id or folder.

    Without them, ``pad`` fetches ``facebook/sam-vit-base`` from the hub.
    """
    name, torch_device = choose("detector.purifier", name, PURIFIERS), pick_device(device)
    if name in TRAINED_PURIFIERS:
        return read_locator(name, weights, torch_device)
    if name == "pad":
        # Only these import Transformers, which takes seconds.
        from .pad import Pad
        from .sam import DEFAULT_WEIGHTS, Sam

        return Pad(Sam(os.fspath(weights or DEFAULT_WEIGHTS), torch_device))
    if weights is not None:
        raise SettingError(f"detector.purifier_weights: {name} has no weights; leave the key out")
    return Lgs(torch_device) if name == "lgs" else Jedi()
