"""Fit SPFNet-D's weights."""
