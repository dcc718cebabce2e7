"""Rectification and registration: the way of both images into the output's view."""
