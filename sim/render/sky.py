"""The colours of sun, sky and fog for given lighting, as a camera with automatic exposure sees them."""

import math
from typing import NamedTuple

import numpy as np

from ..frame import Lighting
from .vectors import Vector


class Sky(NamedTuple):
    """Lighting in the shader's terms. Colours are linear, and 1 is the sensor's white."""

    towards_sun: Vector
    sunlight: Vector  # On a white surface that faces the sun.
    skylight: Vector  # On a white surface that faces up, in shade.
    bounce: Vector  # On a white surface that faces down.
    zenith: Vector
    horizon: Vector  # Also the colour of fog.
    cloud: Vector
    cloudiness: float
    fog_per_m: float
    wetness: float
    darkness: float  # 0 by day, 1 when lamps and headlights are fully on.


def sky_for(lighting: Lighting) -> Sky:
    elevation_deg = lighting.sun_elevation_deg
    overcast = max(lighting.cloudiness**2, math.exp(-lighting.visibility_m / 250))

    def by_elevation(night: Vector, sunset: Vector, low: Vector, high: Vector) -> np.ndarray:
        channels = zip(night, sunset, low, high, strict=True)
        return np.array([np.interp(elevation_deg, [-8, 0, 10, 30], channel) for channel in channels])

    def greyed(colour: np.ndarray, brightening: float) -> np.ndarray:
        return colour + overcast * (colour.mean() * brightening - colour)

    sunlight = by_elevation((0, 0, 0), (0, 0, 0), (1.15, 0.8, 0.5), (1.05, 0.98, 0.86)) * (1 - overcast)
    skylight = by_elevation((0.035, 0.036, 0.05), (0.3, 0.29, 0.38), (0.5, 0.53, 0.62), (0.5, 0.56, 0.67))
    skylight = greyed(skylight, 1.6)
    zenith = by_elevation((0.002, 0.003, 0.009), (0.08, 0.11, 0.26), (0.17, 0.3, 0.6), (0.17, 0.36, 0.78))
    horizon = by_elevation((0.014, 0.014, 0.02), (0.62, 0.36, 0.25), (0.82, 0.72, 0.64), (0.66, 0.76, 0.88))
    cloud = by_elevation((0.012, 0.011, 0.013), (0.42, 0.28, 0.27), (0.86, 0.78, 0.72), (0.9, 0.9, 0.92))
    towards_sun = lighting.towards_sun
    return Sky(
        towards_sun=as_vector(towards_sun),
        sunlight=as_vector(sunlight),
        skylight=as_vector(skylight),
        bounce=as_vector(0.22 * (skylight + sunlight * max(towards_sun[2], 0)) + 0.15 * skylight.mean()),
        zenith=as_vector(greyed(zenith, 1.3)),
        horizon=as_vector(greyed(horizon, 0.92)),
        cloud=as_vector(greyed(cloud, 0.8)),
        cloudiness=float(lighting.cloudiness),
        fog_per_m=3 / lighting.visibility_m,
        wetness=float(lighting.wetness),
        darkness=float(np.interp(elevation_deg, [-5, 4], [1, 0])),
    )


def as_vector(array: np.ndarray) -> Vector:
    return float(array[0]), float(array[1]), float(array[2])
