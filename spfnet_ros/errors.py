"""Errors that the user can fix. Each message names the cause and, where there is one, the fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the launch files import this module, in a Python that may lack pydantic
    from pydantic import ValidationError


class SpfnetError(Exception):
    """Shown to the user as one line, with no traceback."""


class InputError(SpfnetError, ValueError):
    """An image, a file or a setting cannot be used."""


class CalibrationError(InputError):
    """The cameras' geometry is missing, ambiguous, or does not fit the images."""


class MissingInfoError(CalibrationError):
    """A camera has sent no CameraInfo."""


class MissingTransformError(CalibrationError):
    """TF does not connect the two cameras."""


class UnpairedError(InputError):
    """A depth image has no colour image, and the settings demand one."""


class OutputError(SpfnetError, OSError):
    """A file could not be written."""


class WeightsError(SpfnetError):
    """A weight file cannot be trusted."""


class DeviceError(SpfnetError):
    """The requested device is not there, or does not work."""


class NetworkError(SpfnetError):
    """The network's answer for a frame is unusable."""


class NotFiniteError(NetworkError):
    """The network's answer holds NaN or infinity, as after an overflow in 16 bits."""


def without_figures(message: str) -> str:
    """Remove the numbers, so that two messages with the same cause compare equal."""
    return re.sub(r"[-+\d]", "", message)


@contextmanager
def prefix_errors(culprit: object) -> Iterator[None]:
    """Put the name of a file, a topic or an image before the input errors of a block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{culprit}: {error}") from error


def describe(error: "ValidationError") -> str:
    """Put pydantic's findings into one line for the user."""
    lines = []
    for fault in error.errors():
        name = ".".join(str(part) for part in fault["loc"])
        reason = fault["msg"].removeprefix("Value error, ")
        if name and fault["type"] not in ("missing", "extra_forbidden"):
            reason += f" (got {fault['input']!r})"
        lines.append(f"{name}: {reason}" if name else reason)
    return "; ".join(lines)


def without_traceback(error: InputError) -> InputError:
    """For an error that is kept. Its traceback holds a frame's images until Python collects."""
    return type(error)(*error.args)
