"""Helpers that the tests share."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# What requirements/tools.txt adds to the node's libraries, by the names that are imported.
TOOL_MODULES = (
    *("jinja2", "lz4", "matplotlib", "mcap", "psutil", "rich", "rosbags", "skimage", "typer"),
    "zstandard",
)
