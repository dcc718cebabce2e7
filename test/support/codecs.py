"""Encoders for image_transport's formats, written one pixel at a time from their description."""

import struct
from itertools import groupby

import cv2
import numpy as np


def encode_rvl(pixels):
    numbers, previous = [], 0
    runs = [list(run) for _, run in groupby(pixels.ravel().tolist(), key=bool)]
    if runs[0][0]:
        runs.insert(0, [])
    for zeros, readings in zip(runs[::2], [*runs[1::2], []], strict=False):
        numbers += [len(zeros), len(readings)]
        for reading in readings:
            step, previous = reading - previous, reading
            numbers.append(2 * step if step >= 0 else -2 * step - 1)
    digits = ""
    for number in numbers:
        while number >= 8:
            digits, number = f"{digits}{8 + number % 8:x}", number // 8
        digits += f"{number:x}"
    words = (int(digits[at : at + 8].ljust(8, "0"), 16) for at in range(0, len(digits), 8))
    return b"".join(struct.pack("<I", word) for word in words)


def encode_file(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def encode_compressed_depth(depth, codec, quantization=100.0, depth_max=10.0):
    """`depth` is uint16 millimetres or float32 metres."""
    header = struct.pack("<i", 0) + b"\xff" * 8  # A and B are left uninitialised
    if depth.dtype == np.float32:
        a = quantization * (quantization + 1)
        b = 1 - a / depth_max
        header = struct.pack("<iff", 0, a, b)
        depth = np.where(depth < depth_max, a / depth + b, 0).astype(np.uint16)
    if codec == "rvl":
        return header + struct.pack("<II", *depth.shape[::-1]) + encode_rvl(depth)
    return header + encode_file(".png", depth)
