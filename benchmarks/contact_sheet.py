"""The picture of people in the docs: python benchmarks/contact_sheet.py docs/people.jpg"""

import argparse
import math
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from camoloop.sim import Actor, ActorSettings, Camera, Pose, WeatherSettings, bake, load_actor, paint_rgb
from camoloop.sim.builtin.backend import draw_lighting
from camoloop.sim.builtin.street import build_street
from camoloop.sim.settings import GAITS

WIDTH_PX = 1600
SUPERSAMPLING = 2
WEATHER = WeatherSettings(hour=(10, 14), cloudiness=(0.1, 0.5))
CAMERA_HEIGHT_M = 1.35


class Shot(NamedTuple):
    gait: str  # Or "stand".
    azimuth_deg: float
    is_printed: bool = False


class Row(NamedTuple):
    shots: list[Shot]
    height_px: int
    distance_m: float
    span_m: tuple[float, float]  # The heights, at the person, of the picture's bottom and top.


def rows() -> list[Row]:
    front = [Shot(gait, azimuth_deg) for gait in GAITS for azimuth_deg in (25, -70)]
    behind = [Shot("stand", 10), Shot("walk", 160), Shot("cross", 90), Shot("run", -140)]
    printed = [Shot(*shot, True) for shot in (("stand", 0), ("walk", 50), ("run", -40), ("walk", 170))]
    close = [
        Shot("cross", 30),
        Shot("walk", -25),
        Shot("walk", 15, True),
        Shot("run", 55),
        Shot("stand", -35),
    ]
    return [
        Row(front, 370, 5.0, (-0.15, 2.0)),
        Row(behind + printed, 370, 5.0, (-0.15, 2.0)),
        Row(close, 320, 1.8, (0.9, 1.95)),
    ]


def print_design(side_px: int = 360) -> torch.Tensor:
    """Checks and a word, which show the print's size, its stretch and which way up it is."""
    picture = Image.new("RGB", (side_px, side_px), "#d8d2c0")
    pen, check_px = ImageDraw.Draw(picture), side_px // 6
    for row, column in np.ndindex(6, 6):
        if (row + column) % 2:
            left, top = column * check_px, row * check_px
            pen.rectangle([left, top, left + check_px, top + check_px], fill=("#1f5673", "#c8553d")[row % 2])
    pen.ellipse([side_px * share for share in (0.27, 0.27, 0.73, 0.73)], fill="#e0b040")
    pen.text((side_px / 2, side_px / 2), "loop", "#202020", ImageFont.load_default(side_px // 6), "mm")
    return torch.from_numpy(np.array(picture)).permute(2, 0, 1) / 255


def photograph(shot: Shot, row: Row, rng: np.random.Generator) -> Image.Image:
    people = load_actor(ActorSettings(kind="person", gaits=[shot.gait] if shot.gait in GAITS else None))
    model = people.draw(rng, None if shot.gait in GAITS else 0).posed()
    size_px = WIDTH_PX // len(row.shots), row.height_px
    low_rad, high_rad = (math.atan2(z_m - CAMERA_HEIGHT_M, row.distance_m) for z_m in row.span_m)
    fov_deg = 2 * math.degrees(math.atan(math.tan((high_rad - low_rad) / 2) * size_px[0] / size_px[1]))
    place = Pose.at(0, rng.uniform(-1, 1), 0, math.pi + rng.uniform(-0.35, 0.35))
    eye = place.carrying(Pose.at(row.distance_m, 0, CAMERA_HEIGHT_M, math.pi, (low_rad + high_rad) / 2))
    camera = Camera.from_fov(eye, *(SUPERSAMPLING * side_px for side_px in size_px), fov_deg)
    actor = Actor(1, model, place.carrying(Pose.at(0, 0, 0, -math.radians(shot.azimuth_deg))))
    frame = build_street(rng).under(draw_lighting(WEATHER, rng)).render(camera, [actor])

    rgb = paint_rgb(bake(frame), print_design()) if shot.is_printed else frame.rgb
    picture = Image.fromarray(rgb).reduce(SUPERSAMPLING)
    ImageDraw.Draw(picture).text(
        (6, 4), shot.gait, "white", ImageFont.load_default(15), stroke_width=1, stroke_fill="black"
    )
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    strips = [np.hstack([photograph(shot, row, rng) for shot in row.shots]) for row in rows()]
    Image.fromarray(np.vstack(strips)).save(arguments.out, quality=86, optimize=True)


if __name__ == "__main__":
    main()
