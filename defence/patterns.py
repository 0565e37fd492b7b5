"""Synthetic prints: as varied as attacks might be, and made without a detector or a published patch."""

import cv2
import numpy as np


def random_pattern(rng: np.random.Generator, side_px: int) -> np.ndarray:
    """A square picture (side, side, 3) uint8 of clouds, cells, shapes or waves, often one over another."""
    pattern = _layer(rng, side_px)
    if rng.random() < 0.6:
        share = (0.5 + rng.uniform(1, 6) * _field(rng, side_px, 1, rng.integers(2, 9))).clip(0, 1)
        pattern += share * (_layer(rng, side_px) - pattern)
    grey = pattern.mean(axis=2, keepdims=True)
    pattern = grey + rng.choice([0.3, 1, 1, 1.5]) * (pattern - grey)
    return (255 * pattern.clip(0, 1)).round().astype(np.uint8)


def _layer(rng: np.random.Generator, side_px: int) -> np.ndarray:
    return (_clouds, _clouds, _cells, _shapes, _waves)[rng.integers(5)](rng, side_px)


def _field(rng: np.random.Generator, side_px: int, channels: int, features: float) -> np.ndarray:
    """Smooth noise (side, side, channels) of spread 1, with so many features across."""
    coarse = rng.standard_normal((int(features), int(features), channels), np.float32)
    return cv2.resize(coarse, (side_px, side_px), interpolation=cv2.INTER_CUBIC).reshape(side_px, side_px, -1)


def _clouds(rng: np.random.Generator, side_px: int) -> np.ndarray:
    octaves = [rng.random() * _field(rng, side_px, 3, features) for features in (3, 6, 12, 24, 48)]
    shading = rng.random() * _field(rng, side_px, 1, rng.integers(6, 32))
    return 0.5 + 0.5 * np.tanh(rng.uniform(0.4, 2) * (np.sum(octaves, axis=0) + 2 * shading))


def _cells(rng: np.random.Generator, side_px: int) -> np.ndarray:
    cells = rng.random((*rng.integers(1, 40, 2), 3), np.float32)
    return cv2.resize(cells, (side_px, side_px), interpolation=cv2.INTER_NEAREST)


def _shapes(rng: np.random.Generator, side_px: int) -> np.ndarray:
    picture = np.full((side_px, side_px, 3), rng.integers(0, 256, 3), np.uint8)
    largest_px = side_px * rng.uniform(0.08, 0.35)
    for _ in range(rng.integers(10, 80)):
        centre = rng.integers(0, side_px, 2).tolist()
        axes = rng.uniform(1, 1 + largest_px, 2).astype(int).tolist()
        colour, thickness = rng.integers(0, 256, 3).tolist(), int(rng.choice([-1, -1, 1, 2]))
        cv2.ellipse(picture, centre, axes, rng.uniform(0, 180), 0, 360, colour, thickness, cv2.LINE_AA)
    return picture / np.float32(255)


def _waves(rng: np.random.Generator, side_px: int) -> np.ndarray:
    height = _field(rng, side_px, 1, rng.integers(2, 9)) * rng.uniform(2, 8)
    return 0.5 + 0.5 * np.sin(height * rng.uniform(0.5, 1.5, 3) + rng.uniform(0, 7, 3), dtype=np.float32)
