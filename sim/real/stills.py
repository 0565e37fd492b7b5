"""Still frames of the actor in real photos."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from ...errors import InputFileError, SettingError
from ..backend import Split, random_stream
from ..cast import Cast, check_room
from ..frame import Frame
from ..settings import WorldSettings
from .album import ROLE, Album
from .backdrop import Backdrops
from .placing import choose_place

_MOST_PHOTOS_TRIED = 40


class Stills:
    """A ``FrameSource`` that goes through an album's photos, in a new order on each pass."""

    def __init__(self, album: Album, settings: WorldSettings, cast: Cast, seed: int) -> None:
        self._album, self._settings, self._cast, self._seed = album, settings, cast, seed
        self._backdrops = Backdrops(album, settings.camera.width_px)
        self.notes = album.notes

    def count(self, split: Split, most: int) -> int:
        if most and not self._album.splits[split]:
            raise InputFileError(
                f"{ROLE}: {self._album.root} has no photo for the {split} split; "
                f"add some (the split is {self.notes['split']})"
            )
        return most

    def frames(
        self, split: Split, most: int, longest_side_px: int | None = None, start: int = 0
    ) -> Iterator[Frame]:
        check_room(self._cast, self._settings.views)
        for index in range(start, self.count(split, most)):
            yield self._frame(split, index, longest_side_px)

    def _frame(self, split: Split, index: int, longest_side_px: int | None) -> Frame:
        keys, rng = self._album.splits[split], random_stream(self._seed, f"{split} views", index)
        passes, turn = divmod(index, len(keys))
        key, model = keys[_order(self._seed, split, passes, len(keys))[turn]], self._cast.draw(rng).posed()
        # A pose reaches unevenly around its origin.
        size_m = np.abs(model.mesh.bounds_m).max(axis=0) * [2, 2, 1]
        for _ in range(_MOST_PHOTOS_TRIED):
            backdrop = self._backdrops[key]
            if pose := choose_place(backdrop, size_m, self._settings, rng):
                camera = backdrop.camera.shrunk_to(longest_side_px)
                return backdrop.draw(model, pose, camera, backdrop.shot.vehicle, self._settings)
            key = keys[rng.integers(len(keys))]
        raise SettingError(
            f"views.distance_m: the {split} photos leave the actor no room that is in view and free at "
            f"{list(self._settings.views.distance_m)} m; widen that span, or add photos"
        )


@lru_cache(maxsize=2)
def _order(seed: int, split: Split, passes: int, count: int) -> np.ndarray:
    return random_stream(seed, f"{split} photos", passes).permutation(count)
