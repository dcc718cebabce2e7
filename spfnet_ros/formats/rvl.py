"""Decode RVL, the lossless depth codec of Wilson (ISS 2017) that compressedDepth can carry.

The stream is numbers: a count of zeros, a count of readings, one zigzag difference for each of
those readings, and so on. A number is nibbles of three bits, lowest first; the fourth means "more".
"""

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.errors import InputError
from spfnet_ros.jit import Bytes1, Words1, inline, kernel

_MOST_NIBBLES = 11  # of a 32-bit number
_CUT_OFF, _TOO_LONG, _OVERFLOWS, _LEFT_OVER = -1, -2, -3, -4


def decode_rvl(stream: bytes, pixels: int) -> Array:
    """A flat uint16 image."""
    # Words are little-endian, and their nibbles are read from the top down.
    octets = np.frombuffer(stream, "<u4", len(stream) // 4).astype(">u4").view(np.uint8)
    image = np.zeros(pixels, np.uint16)
    faults = {
        _CUT_OFF: f"is cut off before all {pixels} pixels",
        _TOO_LONG: "holds a number of over 32 bits",
        _OVERFLOWS: f"does not fit {pixels} pixels",
        _LEFT_OVER: f"holds more than {pixels} pixels",
    }
    if fault := _decode(octets, image):
        raise InputError(f"its RVL stream {faults[fault]}")
    return image


@inline
def _nibble(octets: Array, place: int) -> int:
    return (int(octets[place >> 1]) >> (0 if place & 1 else 4)) & 15


@inline
def _number(octets: Array, place: int) -> tuple[int, int]:
    """Return the number at nibble `place`, or a negative fault, and the place after it."""
    number = 0
    for position in range(_MOST_NIBBLES):
        if place + position >= 2 * len(octets):
            return _CUT_OFF, place
        nibble = _nibble(octets, place + position)
        number |= (nibble & 7) << 3 * position
        if nibble < 8:
            return number, place + position + 1
    return _TOO_LONG, place


@kernel
def _decode(octets: Bytes1, image: Words1) -> int:
    """Return 0, or a fault. Nothing else checks the indices, and the stream may be anything."""
    place = pixel = reading = 0
    while pixel < len(image):
        zeros, place = _number(octets, place)
        count, place = _number(octets, place)
        if zeros < 0 or count < 0:
            return min(zeros, count)
        if pixel + zeros + count > len(image):
            return _OVERFLOWS
        pixel += zeros
        for _ in range(count):
            zigzag, place = _number(octets, place)
            if zigzag < 0:
                return zigzag
            # Wrapping to 16 bits serves the encoders that take readings as signed, too.
            reading = (reading + ((zigzag >> 1) ^ -(zigzag & 1))) & 0xFFFF
            image[pixel] = reading
            pixel += 1
    for rest in range(place, 2 * len(octets)):  # the last word is padded with zeros
        if _nibble(octets, rest):
            return _LEFT_OVER
    return 0
