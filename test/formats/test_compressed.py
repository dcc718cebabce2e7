"""compressed, compressedDepth and RVL. The random cases are seeded."""

import struct
from contextlib import suppress

import numpy as np
import pytest
from support.bags import compressed, image, read
from support.codecs import encode_compressed_depth, encode_file, encode_rvl

from spfnet_ros.arrays import to_metres
from spfnet_ros.errors import InputError
from spfnet_ros.formats.rvl import decode_rvl
from spfnet_ros.messages.images import decode_color, decode_depth

CASES = 200


def random_millimetres(random):
    shape = random.integers(1, 24, 2)
    pixels = random.integers(1, random.choice([2, 9, 4000, 65536]), shape, np.uint16)
    return pixels * (random.random(shape) < random.choice([0, 0.05, 0.5, 0.95, 1]))


def decode(image_format, data):
    return decode_depth(compressed(0, "", image_format, data))


def test_rvl_reads_a_vector_worked_out_by_hand():
    stream = bytes.fromhex("21F38A1200000000")
    assert decode_rvl(stream, 4).tolist() == [0, 1000, 1001, 0]
    assert encode_rvl(np.array([0, 1000, 1001, 0])) == stream


def test_rvl_returns_any_image_whole():
    random = np.random.default_rng(1)
    for _ in range(CASES):
        pixels = random_millimetres(random).ravel()
        for as_sent in (pixels, pixels.view(np.int16)):
            np.testing.assert_array_equal(decode_rvl(encode_rvl(as_sent), pixels.size), pixels)


def test_rvl_takes_a_large_frame_that_is_nearly_empty():
    metres = np.full((480, 640), np.nan, np.float32)
    metres[200, 300] = 2
    decoded = decode("32FC1; compressedDepth rvl", encode_compressed_depth(metres, "rvl"))
    np.testing.assert_array_equal(decoded, metres)


def test_rvl_refuses_a_stream_that_is_cut_or_of_another_size():
    random = np.random.default_rng(2)
    for _ in range(CASES):
        pixels = random_millimetres(random)
        stream = encode_rvl(pixels)
        for data, size in (
            (stream[: random.integers(len(stream))], pixels.size),
            (stream, pixels.size + random.integers(1, 9)),
            (stream, random.integers(pixels.size)),
        ):
            with pytest.raises(InputError, match="RVL"):
                decode_rvl(data, size)


@pytest.mark.parametrize("codec", ["png", "rvl"])
def test_any_quantisation_decodes_within_one_code_step(codec):
    random = np.random.default_rng(3)
    for _ in range(CASES):
        quantization, farthest = random.uniform(20, 140), random.uniform(2, 30)
        metres = random.uniform(0.4, 1.2 * farthest, (5, 7)).astype(np.float32)
        metres[random.random(metres.shape) < 0.2] = np.nan
        data = encode_compressed_depth(metres, codec, quantization, farthest)
        decoded = decode(f"32FC1; compressedDepth {codec}", data)
        np.testing.assert_array_equal(np.isfinite(decoded), metres < farthest)
        steps = quantization * (quantization + 1) * np.abs(1 / decoded - 1 / metres)
        assert np.nanmax(steps) < 1.01


@pytest.mark.parametrize(
    ("image_format", "codec"),
    [
        ("16UC1", "png"),
        ("16UC1; compressedDepth", "png"),
        ("16UC1; compressedDepth png", "png"),
        ("16UC1; compressedDepth rvl", "rvl"),
    ],
)
def test_millimetres_are_exact_whatever_the_header_holds(image_format, codec):
    random = np.random.default_rng(4)
    for _ in range(CASES // 4):
        pixels = random_millimetres(random)
        data = random.bytes(12) + encode_compressed_depth(pixels, codec)[12:]
        np.testing.assert_array_equal(decode(image_format, data), to_metres(pixels))


@pytest.mark.parametrize("codec", ["png", "rvl"])
def test_damage_gives_a_refusal_or_depth_but_never_a_crash(codec):
    random, outcomes = np.random.default_rng(5), []
    whole = encode_compressed_depth(random.uniform(1, 9, (6, 9)).astype(np.float32), codec)
    for _ in range(5 * CASES):
        data = bytearray(whole)
        data[random.integers(random.choice([20, len(data)]))] = random.integers(256)
        with suppress(InputError):
            outcomes.append(decode(f"32FC1; compressedDepth {codec}", bytes(data)))
    assert 0 < len(outcomes) < 5 * CASES
    assert all(((depth > 0) & (depth < np.inf) | np.isnan(depth)).all() for depth in outcomes)


WALL = np.full((16, 16), 2000, np.uint16)
WALL_PNG = encode_compressed_depth(WALL, "png")


@pytest.mark.parametrize(
    ("image_format", "data", "cause"),
    [
        ("16UC1; compressedDepth png", WALL_PNG[:-30], "cut off"),
        ("16UC1; compressedDepth png", WALL_PNG[:7], "cut off"),
        ("16UC1; compressedDepth zip", WALL_PNG, "png or rvl"),
        ("32FC1; compressedDepth png", WALL_PNG, "quantisation"),
        ("16UC1; compressedDepth rvl", bytes(12) + struct.pack("<III", 10**6, 10**6, 0), "claims"),
        ("16UC1; jpeg compressed ", encode_file(".jpg", WALL.astype("u1")), "JPEG keeps only 8"),
        ("16UC1; png compressed ", encode_file(".png", WALL.astype("u1")), "8-bit"),
        ("32FC1; png compressed ", encode_file(".png", WALL // 1000), "whole numbers"),
        ("16UC1; png compressed ", b"", "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_metric_depth_is_refused(image_format, data, cause):
    with pytest.raises(InputError, match=cause):
        decode(image_format, data)


@pytest.mark.parametrize(
    ("image_format", "suffix"),
    [("16UC1; png compressed ", ".png"), ("16UC1; tiff compressed", ".tif"), ("png", ".png")],
)
def test_depth_in_a_plain_file_is_exact(image_format, suffix):
    assert (decode(image_format, encode_file(suffix, WALL)) == 2).all()


@pytest.mark.parametrize(
    "image_format", ["rgb8; jpeg compressed bgr8", "bgr8; jpeg compressed bgr8", "jpeg", ""]
)
def test_a_colour_file_holds_true_colours_whatever_its_format_says(image_format):
    red = encode_file(".jpg", np.full((8, 8, 3), (0, 0, 250), np.uint8))
    decoded = decode_color(compressed(0, "", image_format, red))
    np.testing.assert_allclose(decoded[4, 4], (250, 0, 0), atol=3)


def test_a_cut_jpeg_is_refused():
    data = encode_file(".jpg", np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    with pytest.raises(InputError, match="cut off"):
        decode_color(compressed(0, "", "jpeg", data[: len(data) // 2]))


def test_any_stride_and_byte_order_decodes_and_any_misfit_is_refused():
    random = np.random.default_rng(6)
    for _ in range(CASES):
        millimetres = random_millimetres(random)
        metres = to_metres(millimetres)
        rgb = random.integers(0, 256, (*metres.shape, 3), np.uint8)
        for pixels, decoder, expected in (
            (millimetres, decode_depth, metres),
            (metres, decode_depth, metres),
            (rgb, decode_color, rgb),
        ):
            message, padding = image(0, "", pixels), int(random.integers(9))
            message.is_bigendian = int(random.integers(2))
            rows = pixels.byteswap() if message.is_bigendian else pixels
            data = b"".join(row.tobytes() + random.bytes(padding) for row in rows)
            message.data, message.step = np.frombuffer(data, np.uint8), message.step + padding
            np.testing.assert_array_equal(decoder(message), expected)
            message.step += int(random.choice([-2, -1, 1, 2]))
            if message.step in (0, message.width) and not padding:  # unset, or in pixels
                np.testing.assert_array_equal(decoder(message), expected)
                continue
            with pytest.raises(InputError, match="corrupt"):
                decoder(message)


def test_a_real_image_is_the_same_in_all_three_transports(data):
    topic = "/spot/depth/frontleft/image"
    raw = decode_depth(read(data / "bags" / "spot_raw.bag")[topic][0])
    assert np.isfinite(raw).mean() > 0.2
    for transport in ("compressed", "compressedDepth"):
        (message,) = read(data / "bags" / f"spot_{transport}.bag")[f"{topic}/{transport}"]
        np.testing.assert_array_equal(decode_depth(message), raw)
