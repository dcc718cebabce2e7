"""Decide which depth is safe to build a map on. These rules hold whatever the network says."""
