"""What the sensor can be trusted for, worked out on its own pixels."""
