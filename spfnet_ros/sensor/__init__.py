"""All that is known from the depth image alone, worked out at the sensor's size."""
