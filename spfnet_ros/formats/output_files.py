"""Output files: what may be written, and writing that a kill cannot leave half done."""

import os
from pathlib import Path

from spfnet_ros.errors import InputError


def check_output(path: Path, suffixes: tuple[str, ...], may_replace: bool) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}")
    if path.exists() and not may_replace:
        raise InputError(f"{path} exists. Choose another name, or replace it with --force")


def write_whole(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_bytes(contents)
    partial.replace(path)
