"""The default weight file."""
