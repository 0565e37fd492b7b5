"""Reading the maps that a detector's head works on, out of a forward pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from torch import Tensor, nn


class _MapsAreReady(Exception):
    """Ends a forward pass early."""


@contextmanager
def watching(layers: Sequence[nn.Module], receive: Callable[[list[Tensor]], None]) -> Iterator[None]:
    """Hand over each pass's maps in the order of ``layers``, whatever the order in which they run."""
    outputs: dict[int, Any] = {}

    def note(index: int, _layer: nn.Module, _inputs: Any, output: Any) -> None:
        outputs[index] = output
        if len(outputs) == len(layers):
            receive(list(_maps_in([outputs.pop(each) for each in range(len(layers))])))

    with ExitStack() as hooks:
        for index, layer in enumerate(layers):
            hooks.enter_context(layer.register_forward_hook(partial(note, index)))
        yield


def maps_of(layers: Sequence[nn.Module], forward: Callable[[], Any]) -> list[Tensor]:
    """Run ``forward`` only until all of ``layers`` have given their maps."""
    maps: list[Tensor] = []

    def stop(found: list[Tensor]) -> None:
        maps.extend(found)
        raise _MapsAreReady

    with watching(layers, stop), suppress(_MapsAreReady):
        forward()
    return maps


def level_names(maps: Sequence[Tensor], input_width_px: int) -> list[str]:
    """``p3`` for a stride of 8, ``p4`` for 16, and so on. A second map of one stride is ``p4b``."""
    levels = [((input_width_px - 1) // each.shape[3]).bit_length() for each in maps]
    repeats = [levels[:index].count(level) for index, level in enumerate(levels)]
    letters = [chr(ord("a") + count) if count else "" for count in repeats]
    return [f"p{level}{letter}" for level, letter in zip(levels, letters, strict=True)]


def _maps_in(output: Any) -> Iterator[Tensor]:
    if isinstance(output, Tensor):
        if output.ndim == 4 and output.is_floating_point():
            yield output
    elif isinstance(output, dict | list | tuple):
        for part in output.values() if isinstance(output, dict) else output:
            yield from _maps_in(part)
