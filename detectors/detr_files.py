"""Reading and writing models of the Transformers library, with no code from the hub."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import huggingface_hub.constants
import torch
import transformers
from torch.nn.modules.module import register_module_module_registration_hook

from ..errors import WeightsUnavailableError, first_line
from .checkpoints import Checkpoint

PLAIN_TYPES = ("detr", "conditional_detr")
REAL_TIME_TYPES = ("rt_detr", "rt_detr_v2")
_MODEL_TYPES = (*PLAIN_TYPES, "deformable_detr", *REAL_TIME_TYPES)
_ATTENTION = "eager"  # On a CPU, the fused kernel's bfloat16 gradient is far slower.
_FILES = {"config": "config.json", "processor": "preprocessor_config.json"}
_FOLDER = "transformers"
_NAMING_CODE = ("auto_map", "attn_implementation", "experts_implementation", "quantization_config")
_MOST_COUNT = 100_000
_MOST_LAYERS = 5_000


def load(weights: str) -> tuple[Any, Any]:
    """The model and its image processor, from safetensors and with no code from the hub."""
    try:
        with quiet():
            config, processor = _config_and_processor(weights, weights)
            model, loading = transformers.AutoModelForObjectDetection.from_pretrained(
                weights,
                config=config,
                trust_remote_code=False,
                use_safetensors=True,
                output_loading_info=True,
                attn_implementation=_ATTENTION,
            )
    except WeightsUnavailableError:
        raise
    except Exception as error:  # The hub client, its HTTP library and safetensors each have their own errors.
        raise WeightsUnavailableError(
            f"detector.weights: cannot load '{weights}': {first_line(error)}"
        ) from error
    if missing := sorted(loading["missing_keys"]):
        raise WeightsUnavailableError(
            f"detector.weights: {weights} lacks {len(missing)} tensors, such as {missing[0]}"
        )
    return model.float().eval(), processor


def describe(model: Any, processor: Any) -> dict[str, Any]:
    """The JSON from which ``rebuild`` works."""
    config = json.loads(model.config.to_json_string(use_diff=False), object_hook=_inert)
    # As ``save_pretrained`` leaves them, or a model's second saving would differ from its first.
    config |= {"architectures": [type(model).__name__], "dtype": "float32"}
    return {"config": config, "processor": json.loads(processor.to_json_string(), object_hook=_inert)}


def rebuild(checkpoint: Checkpoint) -> tuple[Any, Any]:
    """The model and its image processor, from a file that describes them."""
    assert checkpoint.description
    with quiet(), _offline(), TemporaryDirectory() as folder:
        for part, name in _FILES.items():
            text = json.dumps(checkpoint.description.model[part])
            Path(folder, name).write_text(json.dumps(json.loads(text, object_hook=_inert, parse_int=_count)))
        config, processor = _config_and_processor(folder, checkpoint.path)
        # The file's own size then bounds the memory that its model takes.
        with torch.device("meta"), _few_layers():
            shapes = {key: tensor.shape for key, tensor in _untrained(config).state_dict().items()}
        if unlike := shapes.items() ^ {key: each.shape for key, each in checkpoint.tensors.items()}.items():
            raise ValueError(f"its config does not fit the tensor {min(unlike)[0]}")
        model = _untrained(config).float().eval()
    checkpoint.load_into(model)
    return model, processor


def pretrained_folder(model: Any, processor: Any) -> dict[str, bytes]:
    """The files that ``from_pretrained`` takes."""
    with quiet(), TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        processor.save_pretrained(folder)
        return {f"{_FOLDER}/{path.name}": path.read_bytes() for path in sorted(Path(folder).iterdir())}


def _config_and_processor(source: str, shown: str | Path) -> tuple[Any, Any]:
    config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    if config.model_type not in _MODEL_TYPES:
        raise WeightsUnavailableError(
            f"detector.weights: {shown} is a '{config.model_type}' model; "
            f"supported: {', '.join(_MODEL_TYPES)}"
        )
    return config, transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)


def _untrained(config: Any) -> Any:
    return transformers.AutoModelForObjectDetection.from_config(
        config, trust_remote_code=False, attn_implementation=_ATTENTION
    )


def _inert(section: dict[str, Any]) -> dict[str, Any]:
    """Without the keys that name a path, code to import, or weights to fetch."""
    # In ``label2id`` a key is a class, such as __background__, and its value is a number.
    private = [key for key, value in section.items() if key.startswith("_") and not isinstance(value, int)]
    kept = {key: value for key, value in section.items() if key not in (*private, *_NAMING_CODE)}
    return kept | {key: False for key in ["use_pretrained_backbone"] if key in kept}


def _count(digits: str) -> int:
    if int(digits) > _MOST_COUNT:
        raise ValueError(f"{digits} is too large")
    return int(digits)


@contextmanager
def _few_layers() -> Iterator[None]:
    layers = count()

    def check(*_: Any) -> None:
        if next(layers) > _MOST_LAYERS:
            raise ValueError(f"it has over {_MOST_LAYERS:,} layers")

    with register_module_module_registration_hook(check):
        yield


@contextmanager
def _offline() -> Iterator[None]:
    """A config can name a backbone, which Transformers and timm would look up on the hub."""
    was_offline, huggingface_hub.constants.HF_HUB_OFFLINE = huggingface_hub.constants.HF_HUB_OFFLINE, True
    try:
        yield
    finally:
        huggingface_hub.constants.HF_HUB_OFFLINE = was_offline


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back loading reports and retry notices; what matters in them is raised as an error."""
    loggers = [logging.getLogger(name) for name in ("transformers", "huggingface_hub")]
    levels, had_bars = [logger.level for logger in loggers], transformers.logging.is_progress_bar_enabled()
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
        if had_bars:
            transformers.logging.enable_progress_bar()
