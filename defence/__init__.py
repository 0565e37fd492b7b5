"""The floor for methods that harden a detector. It has none yet."""
