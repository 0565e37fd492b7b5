"""The scenario files that come with the package."""

from pathlib import Path


def shipped_scenarios() -> dict[str, Path]:
    """Each shipped scenario's file, by name."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}
