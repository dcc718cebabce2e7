"""The way of the sensor's readings into the output's view."""
