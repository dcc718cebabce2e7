"""Colour with true depth, in the layouts that people keep it in."""
