"""A faster copy of a network, for inference and input gradients."""

import copy
from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


def frozen_copy(model: nn.Module, dtype: torch.dtype) -> nn.Module:
    """A copy in evaluation mode, with batch norms folded into convolutions and channels last.

    Only such copies are ever run, so nothing can alter the model's own weights or buffers.
    """
    network = copy.deepcopy(model).eval().float()
    for parent in list(network.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and _directly_follows(parent, conv_name, norm_name, norm):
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


def _directly_follows(parent: nn.Module, conv_name: str, norm_name: str, norm: nn.Module) -> bool:
    """Whether a layer is a batch norm that, by position or by name, takes the convolution's output."""
    is_batch_norm = type(norm) is nn.BatchNorm2d or type(norm).__name__.endswith("FrozenBatchNorm2d")
    return is_batch_norm and (type(parent) is nn.Sequential or norm_name == conv_name.replace("conv", "bn"))
