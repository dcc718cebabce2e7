"""Writing that a kill cannot leave half done."""

import os
from pathlib import Path


def write_whole(path: Path, contents: bytes) -> None:
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_bytes(contents)
    partial.replace(path)
