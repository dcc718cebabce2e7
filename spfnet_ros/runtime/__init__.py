"""Devices, engines, compiled kernels and their cache. Nothing here knows of a model."""
