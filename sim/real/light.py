"""Estimating a photo's light, so that an actor's brightness, colour and contrast sit in it."""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass

import numpy as np

from ..colour import LINEAR_FROM_BYTE
from ..frame import Lighting
from ..geometry import Pose
from ..render.sky import Sky, as_vector, sky_for

LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)
_GROUND_ALBEDO = 0.22
_HIGHLIGHT_ALBEDO = 0.65  # Of the brightest twentieth of a street.
_WHITE_RANGE = (0.14, 1.3)  # The lowest stands for street lamps, which light people more than the road shows.
_HIGHEST_BLACK = 0.06  # As a share of white.
_SUN_ELEVATION_DEG = (20.0, 80.0)  # A lower sun is seldom clear of buildings.
_ASSUMED_SUN_ELEVATION_DEG = 55.0
_HEADLIGHTS = 0.35  # Of the built-in street's strength.


@dataclass(frozen=True, eq=False)
class PhotoLight:
    """Colours are in linear light, and 1 is the sensor's white."""

    white: np.ndarray  # A white surface that lies in the open.
    black: np.ndarray  # What flare and haze add to every surface.
    sky_colour: np.ndarray  # For gloss to mirror.
    sunniness: float  # 0 when overcast, 1 with hard shadows.
    darkness: float  # 0 by day, 1 at night.
    sunlit_ground: float  # Its luminance.
    towards_sun: np.ndarray  # In the vehicle's frame.

    @classmethod
    def of(
        cls, thumbnail: np.ndarray, is_ground: np.ndarray, name: str, towards_sun: np.ndarray | None
    ) -> PhotoLight:
        """``is_ground`` marks the pixels of the near ground. An unknown sun is placed by the photo's name."""
        colours = LINEAR_FROM_BYTE[thumbnail]
        luminance = colours @ LUMINANCE
        darkest, median = np.quantile(luminance, [0.005, 0.5])
        ground, sunlit = np.quantile(luminance[is_ground], [0.5, 0.85])
        top = colours[: max(1, len(colours) // 3)].reshape(-1, 3)
        sky_colour = top[top @ LUMINANCE >= np.quantile(top @ LUMINANCE, 0.7) - 1e-6].mean(axis=0)
        # The sky can be any brightness, and so can the bonnet below the near ground.
        street = luminance[len(colours) * 2 // 5 : np.flatnonzero(is_ground.any(axis=1))[-1] + 1]
        dim, highlight = np.quantile(street, [0.1, 0.95])

        darkness = float(np.interp(median, [0.01, 0.035], [1, 0]))
        contrast = (highlight + 0.01) / (dim + 0.01)
        sunniness = float(np.interp(contrast, [4, 12], [0, 1]) * np.interp(highlight, [0.18, 0.36], [0, 1]))
        white = np.clip(math.sqrt(ground / _GROUND_ALBEDO * highlight / _HIGHLIGHT_ALBEDO), *_WHITE_RANGE)
        # Roads are nearly grey, so much of their colour is the light's.
        tint = np.median(colours[is_ground], axis=0) + 0.01
        tint = (tint / (tint @ LUMINANCE)).clip(0.6, 1.6) ** 0.6
        black = min(0.8 * darkest, _HIGHEST_BLACK * white) * tint
        sun = _sun(name, towards_sun)
        return cls(white * tint, black, sky_colour, sunniness * (1 - darkness), darkness, float(sunlit), sun)

    def sky(self, actor: Pose, ground_luminance: float) -> Sky:
        """The light in the frame of an actor, who is in the shade if the ground at its feet is dark."""
        sun = self.towards_sun
        sky = sky_for(Lighting(math.degrees(math.asin(sun[2])), cloudiness=0.85 - 0.75 * self.sunniness))
        contrast = 1 + self.sunniness  # Real shadows are deeper than the built-in street's.
        sunlight = np.multiply(sky.sunlight, contrast)
        exposure = self.white / (sky.skylight + sunlight * sun[2])
        in_sun = np.interp(ground_luminance / max(self.sunlit_ground, 1e-4), [0.3, 0.65], [0.15, 1])
        return sky._replace(
            towards_sun=as_vector(sun @ actor.rotation),
            sunlight=as_vector(exposure * sunlight * in_sun),
            skylight=as_vector(exposure * sky.skylight),
            bounce=as_vector(exposure * sky.bounce * contrast),
            zenith=as_vector(0.6 * self.sky_colour),
            horizon=as_vector(0.8 * self.sky_colour),
            cloud=as_vector(self.sky_colour),
            darkness=_HEADLIGHTS * self.darkness,
        )


def _sun(name: str, towards_sun: np.ndarray | None) -> np.ndarray:
    if towards_sun is None:
        return Lighting(_ASSUMED_SUN_ELEVATION_DEG, zlib.crc32(ascii(name).encode()) % 360).towards_sun
    ahead, left, up = towards_sun
    elevation_deg = np.clip(math.degrees(math.atan2(up, math.hypot(ahead, left))), *_SUN_ELEVATION_DEG)
    return Lighting(elevation_deg, math.degrees(math.atan2(left, ahead))).towards_sun
