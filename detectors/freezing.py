"""A faster copy of a network, for inference and input gradients."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn


def frozen_copy(model: nn.Module, dtype: torch.dtype, fold: bool = True) -> nn.Module:
    """A copy in evaluation mode, with channels last and, if ``fold``, batch norms folded into convolutions.

    Only such copies are ever run, so nothing can alter the model's own weights or buffers.
    """
    network = copy.deepcopy(model).eval().float()
    for conv_path, norm_path in foldable_pairs(network) if fold else []:
        conv, (parent_path, _, norm_name) = network.get_submodule(conv_path), norm_path.rpartition(".")
        conv.weight, conv.bias = map(nn.Parameter, folded(conv, network.get_submodule(norm_path)))
        setattr(network.get_submodule(parent_path), norm_name, nn.Identity())
    return network.requires_grad_(False).to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


def foldable_pairs(model: nn.Module) -> list[tuple[str, str]]:
    """The paths of each convolution and of the batch norm that can be folded into it."""
    return [
        (f"{path}.{conv_name}".lstrip("."), f"{path}.{norm_name}".lstrip("."))
        for path, parent in model.named_modules()
        for conv_name, norm_name in _foldable(parent)
    ]


def folded(conv: Any, norm: Any) -> tuple[Tensor, Tensor]:
    """The weight and bias of one convolution that does the work of both, with gradients."""
    gain = (norm.running_var + getattr(norm, "eps", 1e-5)).rsqrt()
    shift = -norm.running_mean if conv.bias is None else conv.bias - norm.running_mean
    gain = gain if norm.weight is None else gain * norm.weight
    bias = shift * gain if norm.bias is None else torch.addcmul(norm.bias, shift, gain)
    return conv.weight * gain[:, None, None, None], bias


@contextmanager
def on_training_path(network: nn.Module) -> Iterator[None]:
    """Take the branches that compute losses. Norms and dropout have no children, and stay as they are."""
    try:
        for module in network.modules():
            module.training = bool(list(module.children())) and not isinstance(module, nn.MultiheadAttention)
        yield
    finally:
        network.eval()


def _foldable(parent: nn.Module) -> list[tuple[str, str]]:
    """Convolutions whose output, by position or by name, goes to a batch norm, and those norms, by name."""
    is_chain = type(parent).forward is nn.Sequential.forward
    pairs = [
        (conv_name, norm_name)
        for (conv_name, conv), (norm_name, norm) in pairwise(parent.named_children())
        if type(conv) is nn.Conv2d
        and (type(norm) is nn.BatchNorm2d or type(norm).__name__.endswith("FrozenBatchNorm2d"))
        and (is_chain or norm_name == conv_name.replace("conv", "bn"))
    ]
    # A convolution with no norm of its own may share another's.
    convolutions = sum(isinstance(child, nn.Conv2d) for child in parent.children())
    return pairs if is_chain or len(pairs) == convolutions else []
