"""Clothed, moving people."""
