"""Hardening a detector by training, and purifying the pictures that it sees."""

import lazy_loader

# The names in __init__.pyi load on first use, so that settings can be checked without importing torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
