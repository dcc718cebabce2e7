"""Image encodings, compression, and image, calibration and PLY files."""
