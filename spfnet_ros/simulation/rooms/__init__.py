"""Furnished rooms with exact depth, normals and object ids, and camera paths through them."""
