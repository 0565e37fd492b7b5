"""``locator.safetensors``: a network's tensors, and which method and format they are for."""

import hashlib
import json
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import nn

from ...errors import InputFileError, SettingError, first_line
from ...storage import PathLike
from .locator import Locator
from .napguard import NapGuard
from .patchzero import PatchZero
from .sac import Sac

FORMAT = 1
LOCATORS: dict[str, type[Locator]] = {"sac": Sac, "patchzero": PatchZero, "napguard": NapGuard}
_KEY = "camoloop.locator"  # One key for all facts: safetensors writes several in a random order.


def locator_bytes(name: str, network: nn.Module, **provenance: int | str) -> bytes:
    facts = json.dumps({"format": FORMAT, "method": name, **provenance})
    return safetensors.torch.save(network.state_dict(), {_KEY: facts})


def read_locator(name: str, path: PathLike | None, device: torch.device) -> Locator:
    remedy = f"make one with: camoloop defend inscat_cpu defence.method={name} data=..."
    if path is None:
        raise SettingError(f"detector.purifier_weights: {name} needs a locator.safetensors; {remedy}")
    with torch.random.fork_rng([]):  # Loading must not move the caller's random numbers.
        network = LOCATORS[name].new_network()
    if problem := _load_into(network, name, path := Path(path).expanduser()):
        raise InputFileError(f"detector.purifier_weights: {path} {problem}; {remedy}")
    return LOCATORS[name](network, hashlib.sha256(path.read_bytes()).hexdigest(), device)


def _load_into(network: nn.Module, name: str, path: Path) -> str | None:
    """What is wrong with the file, if anything is."""
    if not path.is_file():
        return "is not a file"
    try:
        with safetensors.safe_open(path, "pt") as file:
            facts = json.loads((file.metadata() or {}).get(_KEY, "null"))
            if not isinstance(facts, dict):
                return "is not a locator"
            if facts.get("format") != FORMAT:
                return f"has format {facts.get('format')}, and this version of camoloop reads {FORMAT}"
            if facts.get("method") != name:
                return f"is a locator for {facts.get('method')}, not for {name}"
        network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, OSError, RuntimeError, ValueError) as error:
        return f"is damaged or of another format ({first_line(error)})"
    is_finite = all(tensor.isfinite().all() for tensor in network.state_dict().values())
    return None if is_finite else "is damaged (its weights are not finite)"
