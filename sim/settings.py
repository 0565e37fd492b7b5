"""Settings of the simulated world. A span is a pair [low, high], from which each seed draws a value."""

from dataclasses import dataclass, field

from ..checks import check_number, check_span, choose
from ..errors import SettingError

CAR_STYLES = ("sedan", "hatchback", "suv")
CAR_PARTS = ("bonnet", "roof", "boot", "doors", "wings", "bumpers", "pillars")
GAITS = ("walk", "run", "cross", "sneak")
BACKENDS = ("builtin", "nuscenes")
RENDERERS = ("numba", "pytorch3d")
MOST_IMAGE_SIDE_PX = 4096
MOST_VIEWS = 100_000
TILE_RANGE_M = (0.02, 20.0)
LENGTH_RANGE_M = (2.0, 20.0)
AXES = ("+x", "-x", "+y", "-y", "+z", "-z")
UV_CHOICES = ("auto", "keep", "unwrap")
_KEYS_OF_KIND = {
    "vehicle": ("style", "paint_parts", "mesh"),
    "person": ("gaits", "bvh", "height_m", "tile_m"),
}

Span = tuple[float, float]


@dataclass
class BackendSettings:
    """The simulator that owns the world."""

    name: str = "builtin"
    version: str | None = None  # Of the nuScenes tables, such as "v1.0-mini". By default, the only one there.

    def __post_init__(self) -> None:
        self.name = choose("backend", self.name, BACKENDS)


@dataclass
class ActorSettings:
    """The vehicle that is painted, or the people who are dressed."""

    style: str = "sedan"  # Of the built-in car.
    # Of the built-in car, or a mesh's materials and parts. On a mesh, this default infers the body.
    paint_parts: list[str] = field(default_factory=lambda: list(CAR_PARTS))
    mesh: str | None = None  # An OBJ, GLB or glTF file, in place of the built-in car.
    paint_mask: str | None = None  # An image in the mesh's UV layout, white where it takes paint.
    length_m: float | None = None  # Of the mesh. This and the axes are inferred if they are None.
    paint_faces: str | None = None  # A text file with the numbers, from 1, of the faces that take paint.
    up: str | None = None  # The axis of the mesh's file that points up, such as "+y".
    forward: str | None = None  # The axis that its nose points along.
    uv: str = "auto"  # Or "keep" the mesh's own layout, or "unwrap" it anew.
    keep_colours: bool = False  # Whether the clean vehicle has its own colours, and not a random plain one.
    category: str = "car"  # The class that a detector should give it.
    kind: str = "vehicle"  # Or "person", to whom the rest apply, and of the above only the category.
    gaits: list[str] | None = None  # Our own ways of moving. By default all of them, unless there are clips.
    bvh: list[str] | None = None  # Motion clips, or folders of them.
    height_m: Span = (1.52, 1.92)
    tile_m: float = 0.45  # Side of one repeat of a picture on the cloth, unless the texture has its own.

    def __post_init__(self) -> None:
        self.kind = choose("actor.kind", self.kind, _KEYS_OF_KIND)
        self._check_vehicle()
        self._check_person()

    @property
    def is_person(self) -> bool:
        return self.kind == "person"

    def _check_person(self) -> None:
        self.gaits = [choose("actor.gaits", gait, GAITS) for gait in self.gaits or ()] or None
        self.bvh, self.height_m = self.bvh or None, tuple(self.height_m)  # type: ignore[assignment]
        check_span("actor.height_m", self.height_m, 1.45, 2.1)
        check_number("actor.tile_m", self.tile_m, *TILE_RANGE_M)
        other = "vehicle" if self.is_person else "person"
        for key in _KEYS_OF_KIND[other]:
            if getattr(self, key) != getattr(ActorSettings, key, list(CAR_PARTS)):
                raise SettingError(f"actor.{key} applies to a {other}: set actor.kind={other}")
        if self.is_person and self.category == ActorSettings.category:
            self.category = "person"

    def _check_vehicle(self) -> None:
        self.style = choose("actor.style", self.style, CAR_STYLES)
        self.uv, self.category = choose("actor.uv", self.uv, UV_CHOICES), self.category.lower()
        if not self.paint_parts:
            raise SettingError("actor.paint_parts: name at least one part")
        if self.mesh is None:
            self.paint_parts = [choose("actor.paint_parts", part, CAR_PARTS) for part in self.paint_parts]
            for key in ("paint_mask", "paint_faces", "length_m", "up", "forward", "uv", "keep_colours"):
                if getattr(self, key) != getattr(ActorSettings, key):
                    raise SettingError(f"actor.{key} applies to a mesh: set actor.mesh too")
        if self.length_m is not None:
            check_number("actor.length_m", self.length_m, *LENGTH_RANGE_M)
        self.up, self.forward = _axis("actor.up", self.up), _axis("actor.forward", self.forward)
        if self.up and self.forward and self.up[1] == self.forward[1]:
            raise SettingError(f"actor.up and actor.forward are both along {self.up[1]}")

    @property
    def names_parts(self) -> bool:
        return {part.lower() for part in self.paint_parts} != set(CAR_PARTS)

    @property
    def selects_paint(self) -> bool:
        return self.names_parts or self.paint_mask is not None or self.paint_faces is not None


def _axis(key: str, value: str | None) -> str | None:
    return None if value is None else choose(key, f"+{value}" if len(value) == 1 else value, AXES)


@dataclass
class CameraSettings:
    """The camera, and where it sits on the ego vehicle. It looks straight ahead."""

    width_px: int = 640
    height_px: int = 384
    fov_deg: float = 60.0  # Horizontal.
    height_m: float = 1.35  # Above the road.
    setback_m: float = 1.8  # Behind the front bumper.

    def __post_init__(self) -> None:
        check_number("camera.width_px", self.width_px, 32, MOST_IMAGE_SIDE_PX)
        check_number("camera.height_px", self.height_px, 32, MOST_IMAGE_SIDE_PX)
        check_number("camera.fov_deg", self.fov_deg, 10, 140)
        check_number("camera.height_m", self.height_m, 0.3, 4)
        check_number("camera.setback_m", self.setback_m, 0, 4)


@dataclass
class WeatherSettings:
    """Spans of time and weather. The sun is up from 6 to 18 h."""

    hour: Span = (8.0, 16.0)
    cloudiness: Span = (0.0, 0.9)
    visibility_m: Span = (1000.0, 5000.0)  # Under about 300 m it is fog.
    wetness: Span = (0.0, 0.0)

    def __post_init__(self) -> None:
        check_span("weather.hour", self.hour, 0, 24)
        check_span("weather.cloudiness", self.cloudiness, 0, 1)
        check_span("weather.visibility_m", self.visibility_m, 10, 100_000)
        check_span("weather.wetness", self.wetness, 0, 1)


@dataclass
class ViewSettings:
    """Where still pictures of the actor are taken from."""

    layout: str = "orbit"  # Or "approach": from a vehicle that follows in the actor's lane.
    distance_m: Span = (6.0, 15.0)  # From the camera to the actor's centre.
    azimuth_deg: Span = (0.0, 360.0)  # Of an orbit: 0 sees the front, 90 the left side.
    elevation_deg: Span = (3.0, 35.0)  # Of an orbit.

    def __post_init__(self) -> None:
        self.layout = choose("views.layout", self.layout, ["orbit", "approach"])
        check_span("views.distance_m", self.distance_m, 1, 100)
        check_span("views.azimuth_deg", self.azimuth_deg, -360, 360)
        check_span("views.elevation_deg", self.elevation_deg, 0, 89)


@dataclass
class CaseSettings:
    """A drive towards the actor, after Euro NCAP's cases. By default it stands in the ego's lane."""

    speed_kmh: Span = (30.0, 40.0)  # Of the ego.
    headway_s: float = 3.0  # Time to collision at the start.
    offset_m: Span = (-0.45, 0.45)  # Of the actor, to the left of the ego's path, when the two would meet.
    heading_deg: Span = (-3.0, 3.0)  # Of the actor; at 90 it crosses from the right.
    actor_speed_kmh: Span = (0.0, 0.0)  # Along its heading.
    run_up_m: float = 4.0  # A moving actor sets off so far before the middle of the path at the meeting.
    speed_up_m: float = 1.0  # It takes so far to reach its speed.

    def __post_init__(self) -> None:
        check_span("case.speed_kmh", self.speed_kmh, 5, 100)
        check_number("case.headway_s", self.headway_s, 0.5, 6)
        check_span("case.offset_m", self.offset_m, -4, 4)
        check_span("case.heading_deg", self.heading_deg, -180, 180)
        check_span("case.actor_speed_kmh", self.actor_speed_kmh, 0, 30)
        check_number("case.run_up_m", self.run_up_m, 0, 100)
        check_number("case.speed_up_m", self.speed_up_m, 0, 20)

    @property
    def actor_moves(self) -> bool:
        return self.actor_speed_kmh[1] > 0


@dataclass
class WorldSettings:
    """All that a backend needs to stage a picture or a drive."""

    backend: BackendSettings = field(default_factory=BackendSettings)
    actor: ActorSettings = field(default_factory=ActorSettings)
    camera: CameraSettings = field(default_factory=CameraSettings)
    weather: WeatherSettings = field(default_factory=WeatherSettings)
    views: ViewSettings = field(default_factory=ViewSettings)
    case: CaseSettings = field(default_factory=CaseSettings)
    renderer: str = "numba"  # The rasteriser.
    device: str = "auto"  # Where PyTorch3D rasterises, and a scenario's detectors run.
    backgrounds: str | None = None  # A nuScenes root or a folder of photos, to draw the actor into.

    def __post_init__(self) -> None:
        self.renderer = choose("renderer", self.renderer, RENDERERS)
        self.device = self.device.lower()
