"""Where the sun stood."""

import math

import numpy as np

_J2000_UNIX_S = 946_728_000


def towards_sun(unix_time_s: float, latitude_deg: float, longitude_deg: float) -> np.ndarray:
    """The unit vector (east, north, up) to the sun, from its mean orbit with the first two corrections."""
    days = (unix_time_s - _J2000_UNIX_S) / 86_400
    anomaly_rad = math.radians(357.529 + 0.98560028 * days)
    ecliptic_rad = math.radians(
        280.459 + 0.98564736 * days + 1.915 * math.sin(anomaly_rad) + 0.020 * math.sin(2 * anomaly_rad)
    )
    tilt_rad, latitude_rad = math.radians(23.439), math.radians(latitude_deg)
    sidereal_rad = math.radians(280.4606 + 360.98564737 * days + longitude_deg)
    # All three axes are given in the frame of the equator and the equinox.
    sun = np.array([math.cos(ecliptic_rad), *math.sin(ecliptic_rad) * _on_circle(tilt_rad)])
    up = np.array([*math.cos(latitude_rad) * _on_circle(sidereal_rad), math.sin(latitude_rad)])
    east = np.array([*_on_circle(sidereal_rad + math.pi / 2), 0])
    return np.stack([east, np.cross(up, east), up]) @ sun


def _on_circle(angle_rad: float) -> np.ndarray:
    return np.array([math.cos(angle_rad), math.sin(angle_rad)])
