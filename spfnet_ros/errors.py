"""Faults that the user can mend. Each message names the cause and, where there is one, the cure."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class SpfnetError(Exception):
    """Shown to the user as one line, with no traceback."""


class InputError(SpfnetError, ValueError):
    """An image, a file or a setting cannot be used."""


class CalibrationError(InputError):
    """The cameras' geometry is missing, ambiguous, or does not fit the images."""


class MissingInfoError(CalibrationError):
    """A camera has sent no CameraInfo."""


class WeightsError(SpfnetError):
    """A weight file cannot be trusted."""


class DeviceError(SpfnetError):
    """The requested device is not there."""


class NetworkError(SpfnetError):
    """The network's answer for a frame is unusable."""


def without_figures(message: str) -> str:
    """What two messages of one cause have in common."""
    return re.sub(r"[-+\d]", "", message)


@contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Put the name of a file, a topic or an image before the input errors of a block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{culprit}: {error}") from error
