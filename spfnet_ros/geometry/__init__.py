"""Cameras, lenses, rigid transforms and point clouds."""
