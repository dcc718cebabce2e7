"""The filter, at the output's size."""
