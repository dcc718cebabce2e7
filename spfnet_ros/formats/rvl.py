"""Decode RVL, the lossless depth codec of Wilson (ISS 2017) that compressedDepth can carry.

The stream is numbers: a count of zeros, a count of readings, one zigzag difference for each of
those readings, and so on. A number is nibbles of three bits, lowest first; the fourth means "more".
"""

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.errors import InputError

_MOST_NIBBLES = 11  # of a 32-bit number


def decode_rvl(stream: bytes, pixels: int) -> Array:
    """A flat uint16 image."""
    numbers = _numbers(stream)
    starts, end = _runs(numbers, pixels)
    if numbers[end:].any():  # the last word is padded with zeros
        raise InputError(f"its RVL stream holds more than {pixels} pixels")
    counts = np.stack([starts, starts + 1], 1)  # where each run's two counts are
    is_reading = np.tile([False, True], len(starts)).repeat(numbers[counts].ravel())
    zigzag = np.delete(numbers[:end], counts.ravel())
    image = np.zeros(pixels, np.uint16)
    # Wrapping to 16 bits serves the encoders that take readings as signed, too.
    image[is_reading] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16)
    return image


def _runs(numbers: Array, pixels: int) -> tuple[Array, int]:
    """Return where each run starts, and where the last ends. Only this cannot be vectorised."""
    values, starts, place, pixel = numbers.data, [], 0, 0  # a memoryview gives plain integers
    last_start = len(numbers) - 2
    while pixel < pixels:
        if place > last_start:
            raise InputError(f"its RVL stream ends after {pixel} of {pixels} pixels")
        starts.append(place)
        readings = values[place + 1]
        pixel += values[place] + readings
        place += 2 + readings
    if place > len(numbers) or pixel > pixels:
        raise InputError(f"its RVL stream is cut off, or does not fit {pixels} pixels")
    return np.array(starts), place


def _numbers(stream: bytes) -> Array:
    # Words are little-endian, and their nibbles are read from the top down.
    octets = np.frombuffer(stream, "<u4", len(stream) // 4).astype(">u4").view(np.uint8)
    nibbles = np.stack([octets >> 4, octets & 15], axis=-1).ravel()
    ends = np.flatnonzero(nibbles < 8) + 1
    lengths = np.diff(ends, prepend=0)
    if lengths.max(initial=0) > _MOST_NIBBLES:
        raise InputError("its RVL stream holds a number of over 32 bits")
    # The last nibble is the highest, and most numbers have no other.
    numbers, longer = nibbles[ends - 1].astype(np.int64), np.flatnonzero(lengths > 1)
    for count in range(2, lengths.max(initial=0) + 1):
        numbers[longer] = numbers[longer] << 3 | nibbles[ends[longer] - count] & 7
        longer = longer[lengths[longer] > count]
    return numbers
