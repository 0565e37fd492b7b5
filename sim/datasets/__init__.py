"""Labelled photos and videos, with one reader for each format."""
