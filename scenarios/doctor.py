"""Whether this installation can run scenarios. It uses no network."""

import platform
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module, metadata
from importlib.util import find_spec

from .. import __version__
from ..detectors.settings import DetectorSettings
from ..errors import MissingExtraError, first_line


@dataclass(frozen=True)
class Finding:
    subject: str
    detail: str
    is_ok: bool = True


def diagnose() -> list[Finding]:
    """Try each part that a run needs."""
    checks: dict[str, Callable[[], str]] = {
        "libraries": _libraries,
        "device": _device,
        "renderer": _renderer,
        "PyTorch3D": _pytorch3d,
        "people": partial(_extra, "anny", "anny"),
        "nuScenes": partial(_extra, "nuscenes", "nuscenes-devkit"),
        "video": _video,
        "default weights": _default_weights,
    }
    findings = [Finding("camoloop", f"{__version__} on Python {platform.python_version()}")]
    for subject, check in checks.items():
        try:
            findings.append(Finding(subject, check()))
        except Exception as error:  # A broken installation can raise anything.
            findings.append(Finding(subject, first_line(error), is_ok=False))
    return findings


def _libraries() -> str:
    names = "torch", "torchvision", "transformers", "timm", "numba", "gymnasium", "trimesh", "matplotlib"
    return ", ".join(f"{name} {import_module(name).__version__}" for name in names)


def _device() -> str:
    import torch

    from ..detectors.devices import pick_device, pick_dtype

    device = pick_device()
    return f"{device}, {torch.get_num_threads()} CPU threads; attacks run in {pick_dtype('auto', device)}"


def _renderer() -> str:
    from ..sim import WorldSettings, bake, open_backend

    view = bake(next(open_backend(WorldSettings()).frames("test", 1)))
    return f"drew a street, with {len(view.pixel_index):,} paintable pixels on the car"


def _pytorch3d() -> str:
    from ..sim.render.rasterise import describe_renderer

    try:
        return f"renderer=pytorch3d uses {describe_renderer('pytorch3d')}"
    except MissingExtraError:
        if find_spec("pytorch3d"):  # It is there but does not load, as after an upgrade of torch.
            raise
        return "not installed; only renderer=pytorch3d needs it: see docs/pytorch3d.md"


def _extra(module: str, distribution: str) -> str:
    from ..extras import import_extra

    try:
        import_extra(module)
    except MissingExtraError as error:
        if find_spec(module):
            raise
        return f"not installed; {error}"
    return f"{distribution} {metadata.version(distribution)}"


def _video() -> str:
    from PIL import Image

    from ..evaluation.report.pictures import to_webm

    return f"encoded a WebM of {len(to_webm([Image.new('RGB', (64, 64))], 5))} bytes"


def _default_weights() -> str:
    from huggingface_hub import try_to_load_from_cache

    is_cached = isinstance(try_to_load_from_cache(DetectorSettings.weights, "model.safetensors"), str)
    return f"{DetectorSettings.weights} " + (
        "is in the hub cache" if is_cached else "will be fetched on first use"
    )
