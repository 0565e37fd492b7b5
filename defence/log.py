"""Training curves for TensorBoard."""

from collections.abc import Mapping
from pathlib import Path

from ..storage import PathLike

FOLDER = "tensorboard"


class Log:
    """Writes nothing without a folder. What an earlier run logged from ``first_step`` on is hidden."""

    def __init__(self, folder: PathLike | None, first_step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter  # Only now, since it is slow to import.

        self._writer = SummaryWriter(str(Path(folder, FOLDER)), purge_step=first_step) if folder else None

    def scalars(self, section: str, values: Mapping[str, float], step: int) -> None:
        for name, value in values.items() if self._writer else ():
            self._writer.add_scalar(f"{section}/{name}", value, step)  # type: ignore[union-attr]

    def close(self) -> None:
        if self._writer:
            self._writer.close()
