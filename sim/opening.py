"""Choosing an actor and a backend from their settings."""

from .backend import Backend
from .builtin.backend import BuiltinBackend
from .cast import Cast, Rigid
from .mesh import ActorModel
from .real.backend import NuScenesBackend, StreetWithPhotos
from .settings import ActorSettings, WorldSettings
from .vehicles.loading import load_vehicle


def load_actor(settings: ActorSettings) -> ActorModel | Cast:
    """The vehicle or the people that the settings describe."""
    if settings.is_person:
        from .people.crowd import People

        return People(settings)
    return load_vehicle(settings)


def open_backend(settings: WorldSettings, model: ActorModel | Cast | None = None, seed: int = 0) -> Backend:
    """The backend that the settings name. Pass ``model`` if the actor has been loaded already."""
    model = model or load_actor(settings.actor)
    cast = Rigid(model) if isinstance(model, ActorModel) else model
    if settings.backend.name == "nuscenes":
        return NuScenesBackend(settings, cast, seed)
    return (StreetWithPhotos if settings.backgrounds else BuiltinBackend)(settings, cast, seed)
