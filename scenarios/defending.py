"""The defend stage: from a scenario's detector to the defended one, and its files."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..defence.purifiers import TRAINED_PURIFIERS, load_purifier, purified, train_locator
from ..defence.settings import DefenceSettings
from ..defence.training import Hardening, harden
from ..detectors.base import Detector
from ..detectors.saving import weight_files
from ..evaluation.average_precision import category_ap50
from ..progress_bars import Progress
from .inputs import Inputs
from .run_folder import LOCATOR
from .schema import Scenario


@dataclass(frozen=True)
class Defended:
    detector: Detector
    files: dict[str, bytes]
    hardening: Hardening | None = None

    @property
    def notes(self) -> dict[str, Any]:
        samples = self.hardening and self.hardening.samples
        return {"detector": self.detector.name, "sha256": self.detector.weights_sha256, "samples": samples}

    def remove_checkpoint(self) -> None:
        if self.hardening and self.hardening.checkpoint:
            self.hardening.checkpoint.remove()


def defend(
    scenario: Scenario, settings: DefenceSettings, inputs: Inputs, folder: Path, progress: Progress
) -> Defended:
    """``folder`` takes checkpoints and logs."""
    original, sets, seed, method = inputs.detectors[0], inputs.training_photos, scenario.seed, settings.method
    assert inputs.source is not None
    assert inputs.model is not None
    if settings.trains:
        hardening = harden(
            original, sets, inputs.source, category_ap50, settings, scenario.attack, seed, progress, folder
        )
        return Defended(hardening.detector, weight_files(hardening.detector), hardening)
    if method not in TRAINED_PURIFIERS:
        return Defended(purified(original, load_purifier(method, device=scenario.device)), {})
    locator = train_locator(
        method, sets, original, settings.locator_samples, seed, inputs.model.category, progress, folder
    )
    with tempfile.TemporaryDirectory() as scratch:  # What is scored is the file that the user gets.
        (path := Path(scratch, LOCATOR)).write_bytes(locator)
        return Defended(purified(original, load_purifier(method, path, scenario.device)), {LOCATOR: locator})
