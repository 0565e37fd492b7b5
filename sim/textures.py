"""Textures and their PNG files."""

from __future__ import annotations

import hashlib
import io
import json
from dataclasses import asdict, dataclass, field

import numpy as np
import torch
from PIL import Image, PngImagePlugin
from torch import Tensor

from ..checks import check_number
from ..errors import InputFileError
from ..storage import PathLike, write_atomically
from .images import open_image
from .mesh import ActorModel
from .settings import TILE_RANGE_M

FORMAT = 2
_PNG_KEY = "camoloop"


@dataclass(frozen=True)
class TextureOrigin:
    """What a texture was made for. Pictures from other programs say nothing."""

    layout_id: str | None = None
    target: str | None = None  # The class that it should be mistaken for.
    surrogate_sha256: str | None = None  # Of the weights that it was optimised against.
    more_surrogates_sha256: tuple[str, ...] = ()  # If there were several.
    tile_m: float | None = None  # If set, it is a pattern of this side that repeats over any vehicle.

    def __post_init__(self) -> None:
        if self.tile_m is not None:
            check_number("tile_m", self.tile_m, *TILE_RANGE_M)

    @classmethod
    def of_image(cls, image: Image.Image, name: str) -> TextureOrigin:
        """From a picture's text chunk; ``name`` starts any error."""
        try:
            notes = json.loads(image.info.get(_PNG_KEY, '{"format": 1}'))
            if (version := notes.pop("format")) not in range(1, FORMAT + 1):
                raise InputFileError(f"{name} has format {version}; upgrade camoloop to read it")
            more, tile_m = notes.pop("more_surrogates_sha256", ()), notes.pop("tile_m", None)
            texts = {key: text and str(text) for key, text in notes.items()}
            return cls(**texts, more_surrogates_sha256=tuple(map(str, more)), tile_m=tile_m)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InputFileError(f"{name} has a damaged '{_PNG_KEY}' text chunk") from error


@dataclass(frozen=True, eq=False)
class Texture:
    """A texture exactly as its file holds it, so that what is scored is what can be printed."""

    rgb: np.ndarray  # (height, width, 3) uint8, sRGB
    origin: TextureOrigin = field(default_factory=TextureOrigin)

    @classmethod
    def noise(cls, size_px: int, rng: np.random.Generator) -> Texture:
        """The random control: uniform noise in each texel."""
        return cls(rng.integers(0, 256, (size_px, size_px, 3), np.uint8))

    @classmethod
    def from_tensor(cls, texture: Tensor, origin: TextureOrigin) -> Texture:
        return cls(
            texture.detach().mul(255).round().byte().permute(1, 2, 0).contiguous().cpu().numpy(), origin
        )

    @classmethod
    def load(cls, path: PathLike, role: str = "texture") -> Texture:
        """Read a picture as it is. ``load_texture`` also reads what is in another layout or format."""
        image = open_image(path, role)
        return cls(np.array(image.convert("RGB")), TextureOrigin.of_image(image, f"{role}: {path}"))

    @property
    def sha256(self) -> str:
        """Of the texels alone, so that it survives saving by another program."""
        return hashlib.sha256(self.rgb.tobytes()).hexdigest()

    def to_tensor(self) -> Tensor:
        """sRGB from 0 to 1, shaped (3, height, width)."""
        return torch.from_numpy(self.rgb).permute(2, 0, 1).contiguous() / 255

    def to_png(self) -> bytes:
        notes, content = PngImagePlugin.PngInfo(), io.BytesIO()
        notes.add_text(_PNG_KEY, json.dumps({"format": FORMAT, **asdict(self.origin)}))
        Image.fromarray(self.rgb).save(content, "PNG", pnginfo=notes)
        return content.getvalue()

    def save(self, path: PathLike) -> None:
        write_atomically(path, self.to_png())

    def repeat_m(self, model: ActorModel) -> tuple[float, float] | None:
        """Width and height of one repeat on a model, for ``bake``; None if it lies in the model's UV layout.

        On cloth a picture keeps its shape. On a vehicle, a pattern is square.
        """
        if (width_m := self.origin.tile_m or model.tile_m) is None:
            return None
        return width_m, width_m * (self.rgb.shape[0] / self.rgb.shape[1] if model.tile_m else 1)

    def check_fits(self, model: ActorModel, name: str = "the texture") -> None:
        """Refuse a texture that was made for another layout. Patterns fit any, and cloth takes any."""
        made_for = None if self.origin.tile_m or model.tile_m else self.origin.layout_id
        if made_for in (None, model.layout_id, *model.former_layout_ids):
            return
        advice = "set actor.style or actor.mesh as in the run that made it"
        if model.file_faces and model.file_faces.is_unwrapped:
            advice += ", with the same paintable parts, or actor.uv=keep if it lies in the file's own UVs"
        raise InputFileError(
            f"{name} was made for the mesh '{made_for}', not for '{model.layout_id}': {advice}"
        )
