"""Training a detector of any family, at the speed of its frozen copy.

The model's float32 weights are the masters. What runs is its copy with folded norms, channels last and
perhaps in bfloat16. That copy's weights are a function of the masters, through which its gradients go back.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .freezing import foldable_pairs, folded
from .results import Labels
from .white_box import WhiteBox


class _Link(NamedTuple):
    """Weights of the running network, and how they follow from the masters."""

    running: Sequence[Tensor]
    masters: Sequence[Tensor]
    derive: Callable[[], Sequence[Tensor]]


class Trainee:
    """A copy of a detector whose weights train. Norms keep their statistics, and dropout stays off.

    A step is any number of ``detector.loss(batch, labels, dtype).backward()``, then ``gather_gradients()``,
    an optimiser's step on ``parameters``, and ``refresh()``. Only calls at ``dtype`` reach the weights.
    """

    detector: WhiteBox
    """The live copy. Call ``refresh`` before using it on changed masters."""
    parameters: dict[str, nn.Parameter]
    """The masters that train, by state-dict key. Those that the native loss cannot reach are left out."""
    backbone_keys: set[str]
    """Those of ``parameters`` that are in the backbone."""
    trainable_levels: list[int]
    """The indices of the feature maps that lie after a layer that trains."""

    def __init__(self, original: WhiteBox, dtype: torch.dtype, trains_backbone: bool = False) -> None:
        self.detector, self.dtype = original.copy(original.name), dtype
        model, backbone = self.detector.model, set(self.detector.backbone_parameters())
        self._links = list(_links(model, self.detector.network(dtype)))
        self._train_only({each for each in model.parameters() if trains_backbone or each not in backbone})
        self.trainable_levels = [index for index, each in enumerate(self._trial()) if each.requires_grad]
        # Weight decay would wear down what no gradient holds up, such as a mask head.
        self._train_only({each for each in model.parameters() if each.grad is not None})
        model.zero_grad()
        self.backbone_keys = {key for key, master in self.parameters.items() if master in backbone}

    def gather_gradients(self) -> None:
        """Replace each master's gradient by what the backward passes since the last call have left."""
        self._send_gradients_back()
        for master in self.parameters.values():
            if master.grad is None:
                master.grad = torch.zeros_like(master)

    @torch.no_grad()
    def refresh(self) -> None:
        """Bring the detector up to date, after the masters have changed."""
        for link in self._links:
            for running, derived in zip(link.running, link.derive(), strict=True):
                running.copy_(derived)
        self.detector.forget_weights(except_at=self.dtype)

    def trained(self, name: str) -> WhiteBox:
        """An ordinary detector with the masters as they are now, which further training leaves alone."""
        return self.detector.copy(name)

    def _train_only(self, masters: set[nn.Parameter]) -> None:
        for master in self.detector.model.parameters():
            master.requires_grad_(master in masters)
        for link in self._links:
            with torch.enable_grad():
                for running, derived in zip(link.running, link.derive(), strict=True):
                    running.requires_grad_(derived.requires_grad)
        self._links = [link for link in self._links if not masters.isdisjoint(link.masters)]
        self.parameters = {
            key: each for key, each in self.detector.model.named_parameters() if each in masters
        }

    @torch.enable_grad()
    def _trial(self) -> list[Tensor]:
        """Back-propagate the loss of one made-up object to the masters, and return the feature maps."""
        batch = self.detector.blank_batch()
        index = torch.zeros(1, dtype=torch.long, device=batch.device)
        xyxy = batch.new_tensor([[0.25, 0.25, 0.75, 0.75]]) * batch.shape[3]
        labels = Labels(index, xyxy, index + len(self.detector.class_names) - 1)
        with self.detector.recording_features(self.dtype) as maps:
            self.detector.loss(batch, labels, self.dtype).backward()
        self._send_gradients_back()
        return maps

    @torch.enable_grad()
    def _send_gradients_back(self) -> None:
        for master in self.parameters.values():
            master.grad = None
        weights, gradients = [], []
        for link in self._links:
            for running, derived in zip(link.running, link.derive(), strict=True):
                if running.grad is not None:
                    weights.append(derived)
                    gradients.append(running.grad.float())
                    running.grad = None
        torch.autograd.backward(weights, gradients)


def _links(model: nn.Module, network: nn.Module) -> Iterator[_Link]:
    """One for each convolution of the network that has absorbed a norm, and for each other weight."""
    layers, linked = dict(network.named_modules(remove_duplicate=False)), set()
    for conv_path, norm_path in foldable_pairs(model):
        if isinstance(layers.get(norm_path), nn.Identity):
            conv, norm = model.get_submodule(conv_path), model.get_submodule(norm_path)
            running = list(layers[conv_path].parameters())
            linked.update(running)
            yield _Link(running, [*conv.parameters(), *norm.parameters()], partial(folded, conv, norm))
    for key, weight in network.named_parameters():
        if weight not in linked:
            masters = [model.get_parameter(key)]
            yield _Link([weight], masters, masters.copy)
