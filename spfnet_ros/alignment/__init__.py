"""Measure how the depth's outlines lie against the colour image's edges."""
