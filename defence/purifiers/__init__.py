"""Defences that clean a picture before any detector sees it."""
