"""Output files: what may be written, and writing that a kill cannot leave half done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spfnet_ros.errors import InputError, OutputError


def check_output(path: Path, suffixes: tuple[str, ...], may_replace: bool) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}")
    if path.exists() and not may_replace:
        raise InputError(f"{path} exists. Choose another name, or replace it with --force")


def write_whole(path: Path, contents: bytes) -> None:
    write_all({path: contents})


def write_all(files: dict[Path, bytes]) -> None:
    """Replace none of the files until all are written."""
    partials = {path: path.with_name(f"{path.name}.{os.getpid()}.partial") for path in files}
    try:
        for path, contents in files.items():
            with naming_failed_write(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                partials[path].write_bytes(contents)
        for path, partial in partials.items():
            with naming_failed_write(path):
                partial.replace(path)
    finally:
        for partial in partials.values():
            with suppress(OSError):  # it has been renamed, or was never made
                partial.unlink()


@contextmanager
def naming_failed_write(path: Path) -> Iterator[None]:
    """A full disk's error has no path of its own."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"cannot write {path}: {error.strerror or error}. Free some space, or choose another "
            "place. What was there before is unchanged"
        ) from error
