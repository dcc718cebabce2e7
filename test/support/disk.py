"""Make writes fail as they do on a full disk."""

import resource
from contextlib import contextmanager


@contextmanager
def full_disk(room):
    """No file may grow past `room` bytes. Python ignores the signal, and gets an OSError."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
