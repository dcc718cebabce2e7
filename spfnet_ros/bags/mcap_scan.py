"""Read an MCAP file from its start, for as long as it makes sense.

This needs no index, so it serves files that were cut off. The mcap library's own stream reader
gives up on the whole of a chunk that is incomplete, which can be all that a small file has.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, DataEnd, Message, Schema

from spfnet_ros.errors import InputError

MAGIC = b"\x89MCAP0\r\n"

_FRAMING = struct.Struct("<BQ")  # opcode, length
_DAMAGE = (EndOfFile, struct.error, UnicodeDecodeError, zstandard.ZstdError, RuntimeError)

Item = Schema | Channel | Message | DataEnd


def scan(file: BinaryIO) -> Iterator[Item]:
    """A file that holds all its messages ends with `DataEnd`."""
    if not MAGIC.startswith(file.read(len(MAGIC))):
        raise InputError("it is not an MCAP file")
    try:
        yield from _items(file, os.fstat(file.fileno()).st_size)
    except _DAMAGE:
        return


def _items(stream: BinaryIO, end: int) -> Iterator[Item]:
    while stream.tell() < end:
        opcode, length = _FRAMING.unpack(stream.read(_FRAMING.size))
        body = stream.read(min(length, end - stream.tell()))
        fields, is_whole = ReadDataStream(BytesIO(body)), len(body) == length
        if opcode == Opcode.CHUNK:
            records = _unpacked(Chunk.read(fields), is_whole)
            yield from _items(BytesIO(records), len(records))
        elif not is_whole or not opcode:  # a power cut leaves zeros
            raise EndOfFile
        elif opcode == Opcode.SCHEMA:
            yield Schema.read(fields)
        elif opcode == Opcode.CHANNEL:
            yield Channel.read(fields)
        elif opcode == Opcode.MESSAGE:
            yield Message.read(fields, length)
        elif opcode == Opcode.DATA_END:
            yield DataEnd.read(fields)
            return


def _unpacked(chunk: Chunk, is_whole: bool) -> bytes:
    records = chunk.data
    if chunk.compression == "zstd":
        records = zstandard.ZstdDecompressor().decompressobj().decompress(records)
    elif chunk.compression == "lz4":
        records = lz4.frame.LZ4FrameDecompressor().decompress(records)
    elif chunk.compression:
        raise InputError(f"its chunks are compressed with {chunk.compression!r}, not zstd or lz4")
    if is_whole and chunk.uncompressed_crc not in (0, zlib.crc32(records)):
        raise EndOfFile
    return records
