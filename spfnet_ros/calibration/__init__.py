"""`spfnet calibrate`: find the transform between the two cameras from a recording."""
