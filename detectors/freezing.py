"""A faster copy of a network, for inference and input gradients."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


def frozen_copy(model: nn.Module, dtype: torch.dtype, fold: bool = True) -> nn.Module:
    """A copy in evaluation mode, with channels last and, if ``fold``, batch norms folded into convolutions.

    Only such copies are ever run, so nothing can alter the model's own weights or buffers.
    """
    network = copy.deepcopy(model).eval().float()
    for parent in list(network.modules()) if fold else []:
        for conv, norm_name in _foldable(parent):
            norm = getattr(parent, norm_name)
            state = norm.state_dict()
            conv.weight, conv.bias = fuse_conv_bn_weights(
                conv.weight,
                conv.bias,
                state["running_mean"],
                state["running_var"],
                getattr(norm, "eps", 1e-5),
                state.get("weight"),
                state.get("bias"),
            )
            setattr(parent, norm_name, nn.Identity())
    return network.requires_grad_(False).to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


@contextmanager
def on_training_path(network: nn.Module) -> Iterator[None]:
    """Take the branches that compute losses. Norms and dropout have no children, and stay as they are."""
    try:
        for module in network.modules():
            module.training = bool(list(module.children())) and not isinstance(module, nn.MultiheadAttention)
        yield
    finally:
        network.eval()


def _foldable(parent: nn.Module) -> list[tuple[nn.Conv2d, str]]:
    """Convolutions whose output, by position or by name, goes to a batch norm; and that norm's name."""
    is_chain = type(parent).forward is nn.Sequential.forward
    pairs = [
        (conv, norm_name)
        for (conv_name, conv), (norm_name, norm) in pairwise(parent.named_children())
        if type(conv) is nn.Conv2d
        and (type(norm) is nn.BatchNorm2d or type(norm).__name__.endswith("FrozenBatchNorm2d"))
        and (is_chain or norm_name == conv_name.replace("conv", "bn"))
    ]
    # A convolution with no norm of its own may share another's.
    convolutions = sum(isinstance(child, nn.Conv2d) for child in parent.children())
    return pairs if is_chain or len(pairs) == convolutions else []
