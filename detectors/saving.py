"""A detector's weights as files that need nothing else."""

import safetensors.torch

from .checkpoints import stored_tensors
from .descriptions import FILE_NAME, Description
from .white_box import WhiteBox


def weight_files(detector: WhiteBox) -> dict[str, bytes]:
    """The content of each file, by its path within a run folder. The same weights give the same bytes.

    ``weights.safetensors`` is the model's state dict, with a description from which ``load_detector`` builds
    the model. Any other files are for the loader of the family's own library.
    """
    description = Description(
        detector.family,
        detector.origin,
        list(detector.class_names),
        detector.chosen_size_px,
        detector.describe_model(),
    )
    weights = safetensors.torch.save(stored_tensors(detector.model.state_dict()), description.to_metadata())
    return {FILE_NAME: weights, **detector.own_library_files()}
