"""The built-in simulator: a seeded street, parametric cars and kinematic driving."""
