"""Where, and at what precision, a detector runs."""

import torch

from ..errors import SettingError


def pick_device(name: str = "auto") -> torch.device:
    """``auto``, ``cpu``, ``cuda`` or ``cuda:N``."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name not in (present := ["auto", "cpu", *(["cuda"] if gpus else []), *gpus]):
        raise SettingError(f"device: this machine has no '{name}' (valid: {', '.join(present)})")
    return torch.device(name)


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """``auto``, ``fp32`` or ``bf16``."""
    if precision == "auto":
        # Emulated bfloat16 is slower than float32. Older torch cannot tell, and gets float32.
        cpu_has_it = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
        has_it = torch.cuda.get_device_capability(device)[0] >= 8 if device.type == "cuda" else cpu_has_it()
        precision = "bf16" if has_it else "fp32"
    return torch.bfloat16 if precision == "bf16" else torch.float32
