"""What `spfnet --version` prints."""

from importlib.metadata import version


def version_line() -> str:
    return f"spfnet {version('spfnet_ros')}"
