"""Made-up sensors and scenes, for training, scoring and the demo."""
