"""Keep a TIFF's pixels as they are stored. OpenCV and Pillow turn them, whatever they are told."""

import struct
from contextlib import suppress

_ORIENTATION, _AS_STORED = 274, 1
# By a file's first bytes: its byte order, and the types of an offset and of a directory's length.
_LAYOUTS = {
    b"II*\0": ("<", "I", "H"),
    b"MM\0*": (">", "I", "H"),
    b"II+\0": ("<", "Q", "Q"),  # BigTIFF
    b"MM\0+": (">", "Q", "Q"),
}


def without_orientation(contents: bytes) -> bytes:
    """Reset the orientation tag of a TIFF's first image. Any other file is returned as it is."""
    if not (layout := _LAYOUTS.get(contents[:4])):
        return contents
    order, offset_type, length_type = layout
    offset, length = struct.Struct(order + offset_type), struct.Struct(order + length_type)
    entry = struct.Struct(f"{order}HH{offset_type}H{offset.size - 2}x")  # tag, type, count, value
    with suppress(struct.error, OverflowError):  # the decoder reports a file that is cut off
        (directory,) = offset.unpack_from(contents, offset.size)
        for number in range(length.unpack_from(contents, directory)[0]):
            place = directory + length.size + number * entry.size
            if entry.unpack_from(contents, place)[0] == _ORIENTATION:
                upright = entry.pack(_ORIENTATION, 3, 1, _AS_STORED)  # one value of type SHORT
                return contents[:place] + upright + contents[place + entry.size :]
    return contents
