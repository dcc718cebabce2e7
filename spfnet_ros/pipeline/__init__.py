"""One frame from top to bottom (`pipeline.py`), and one camera over time (`stream.py`)."""
