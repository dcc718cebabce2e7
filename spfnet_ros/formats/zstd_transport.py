"""image_transport's `zstd`: the fields of an Image, and then its pixels, which are in fact gzip."""

import struct
import zlib
from dataclasses import dataclass
from functools import cached_property

from spfnet_ros.arrays import LARGEST_COLOR
from spfnet_ros.errors import InputError

_HEADER = struct.Struct("<IIBII")  # height, width, is_bigendian, step, length of the encoding
_MOST_BYTES = 8 * LARGEST_COLOR**2  # a few bytes can unpack to any size
_GZIP = 16 + zlib.MAX_WBITS


@dataclass
class PackedImage:
    """It stands in for a sensor_msgs/Image, and unpacks its pixels when they are first read."""

    height: int
    width: int
    is_bigendian: int
    step: int
    encoding: str
    packed: bytes

    @classmethod
    def of(cls, payload: bytes) -> "PackedImage":
        """A payload that is cut off gives an image that is refused as corrupt."""
        height, width, order, step, length = _HEADER.unpack(
            payload[: _HEADER.size].ljust(_HEADER.size, b"\0")
        )
        rest = payload[_HEADER.size :]
        return cls(
            height, width, order, step, rest[:length].decode(errors="replace"), rest[length:]
        )

    @cached_property
    def data(self) -> bytes:
        most = min(4 * self.height * max(self.step, 8 * self.width), _MOST_BYTES)  # planar ones too
        try:
            return zlib.decompressobj(_GZIP).decompress(self.packed, most + 1)
        except zlib.error as error:
            raise InputError(f"the zstd image is corrupt: {error}") from error
