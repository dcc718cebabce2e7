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
    is_difference = np.zeros(len(numbers), bool)
    is_reading = np.zeros(pixels, bool)
    place = pixel = 0
    while pixel < pixels:
        if place + 2 > len(numbers):
            raise InputError(f"its RVL stream ends after {pixel} of {pixels} pixels")
        zeros, readings = numbers[place : place + 2].tolist()
        place, pixel = place + 2 + readings, pixel + zeros + readings
        if place > len(numbers) or pixel > pixels:
            raise InputError(f"its RVL stream is cut off, or does not fit {pixels} pixels")
        is_difference[place - readings : place] = is_reading[pixel - readings : pixel] = True
    if numbers[place:].any():  # the last word is padded with zeros
        raise InputError(f"its RVL stream holds more than {pixels} pixels")
    zigzag = numbers[is_difference]
    image = np.zeros(pixels, np.uint16)
    # Wrapping to 16 bits serves the encoders that take readings as signed, too.
    image[is_reading] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16)
    return image


def _numbers(stream: bytes) -> Array:
    # Words are little-endian, and their nibbles are read from the top down.
    octets = np.frombuffer(stream, "<u4", len(stream) // 4).astype(">u4").view(np.uint8)
    nibbles = np.stack([octets >> 4, octets & 15], axis=-1).ravel()
    ends = np.flatnonzero(nibbles < 8) + 1
    lengths = np.diff(ends, prepend=0)
    if lengths.max(initial=0) > _MOST_NIBBLES:
        raise InputError("its RVL stream holds a number of over 32 bits")
    numbers = np.zeros(len(ends), np.int64)
    for position in range(lengths.max(initial=0)):
        longer = np.flatnonzero(lengths > position)
        bits = nibbles[ends[longer] - lengths[longer] + position] & 7
        numbers[longer] |= bits.astype(np.int64) << 3 * position
    return numbers
