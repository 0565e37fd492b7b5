"""Actors drawn into real photos: plain folders of them, and nuScenes."""
