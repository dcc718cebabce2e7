"""Images and clouds on the wire."""

import struct
import zlib

import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from support.codecs import encode_file
from support.scenes import pinhole

from spfnet_ros.arrays import from_sensor, to_millimetres
from spfnet_ros.errors import InputError
from spfnet_ros.messages.images import decode_color, decode_depth, decode_readings
from spfnet_ros.pipeline.points import colored_points
from spfnet_ros.ros.messages import build

RGB = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
MILLIMETRES = np.arange(35).reshape(5, 7) * 1500
METRES = np.where(MILLIMETRES > 0, MILLIMETRES / 1000, np.nan).astype(np.float32)


def wire_image(pixels, encoding, padding=0, height=None):
    rows = [row.tobytes() + b"\xff" * padding for row in pixels]
    return Image(
        height=height or len(pixels),
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=int(pixels.dtype.byteorder == ">"),
        step=len(rows[0]),
        data=b"".join(rows),
    )


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    ("encoding", "order"),
    [("rgb8", [0, 1, 2]), ("bgr8", [2, 1, 0]), ("rgba8", [0, 1, 2, 0]), ("bgra8", [2, 1, 0, 0])],
)
def test_colour_decodes_to_rgb(encoding, order, padding):
    np.testing.assert_array_equal(decode_color(wire_image(RGB[..., order], encoding, padding)), RGB)


def test_grey_decodes_to_three_equal_channels():
    decoded = decode_color(wire_image(RGB[..., 0], "mono8", 1))
    np.testing.assert_array_equal(decoded, RGB[..., [0, 0, 0]])


PAINT = (200, 90, 30)
Y, U, V = 116, 85, 181  # that paint in BT.601's studio range


@pytest.mark.parametrize("padding", [0, 4])
@pytest.mark.parametrize(
    ("encoding", "pixels"),
    [
        *((name, np.tile([[U, Y], [V, Y]], (4, 3, 1))) for name in ("uyvy", "yuv422")),
        *((name, np.tile([[Y, U], [Y, V]], (4, 3, 1))) for name in ("yuyv", "yuv422_yuy2")),
        ("nv12", np.vstack([np.full((4, 6), Y), np.tile([U, V], (2, 3))])),
        ("nv21", np.vstack([np.full((4, 6), Y), np.tile([V, U], (2, 3))])),
    ],
)
def test_yuv_decodes_to_rgb(encoding, pixels, padding):
    decoded = decode_color(wire_image(pixels.astype(np.uint8), encoding, padding, height=4))
    np.testing.assert_allclose(decoded, np.tile(PAINT, (4, 6, 1)), atol=3)


@pytest.mark.parametrize("kind", ["u1", "<u2", ">u2", "png"])
@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_a_mosaic_decodes_to_rgb(pattern, kind):
    cell = np.reshape([PAINT["rgb".index(letter)] for letter in pattern], (2, 2))
    mosaic, bits = np.tile(cell, (3, 4)), 16 if "2" in kind else 8
    if kind == "png":
        data = encode_file(".png", mosaic.astype("u1"))
        message = CompressedImage(format=f"bayer_{pattern}8; png compressed ", data=data)
    else:
        message = wire_image((mosaic << bits - 8).astype(kind), f"bayer_{pattern}{bits}", 2)
    np.testing.assert_array_equal(decode_color(message), np.tile(PAINT, (6, 8, 1)))


@pytest.mark.parametrize("side", [8193, 60_000])
@pytest.mark.parametrize(
    ("decode", "image_format", "prefix"),
    [
        (decode_color, "png", b""),
        (decode_depth, "16UC1; png compressed ", b""),
        (decode_depth, "16UC1; compressedDepth png", bytes(12)),
    ],
)
def test_a_file_that_claims_a_huge_size_is_refused_unread(decode, image_format, prefix, side):
    file = bytearray(encode_file(".png", MILLIMETRES.astype("u2")))
    file[16:24] = struct.pack(">II", side, side)
    file[29:33] = struct.pack(">I", zlib.crc32(file[12:29]))
    with pytest.raises(InputError, match="past the limit of"):
        decode(CompressedImage(format=image_format, data=prefix + bytes(file)))


def test_the_size_limit_lets_the_largest_real_frames_pass():
    assert decode_depth(wire_image(np.ones((2, 4096), "u2"), "16UC1")).shape == (2, 4096)
    with pytest.raises(InputError, match="4097x2 is past the limit of 4096"):
        decode_depth(wire_image(np.ones((2, 4097), "u2"), "16UC1"))
    with pytest.raises(InputError, match="8193x2 is past the limit of 8192"):
        decode_color(wire_image(np.ones((2, 8193), "u1"), "mono8"))


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("order", "<>")
def test_depth_decodes_to_metres(order, padding):
    whole = wire_image(MILLIMETRES.astype(f"{order}u2"), "16UC1", padding)
    real = wire_image(np.nan_to_num(METRES).astype(f"{order}f4"), "32FC1", padding)
    np.testing.assert_array_equal(decode_depth(whole), METRES)
    np.testing.assert_array_equal(decode_depth(real), METRES)


@pytest.mark.parametrize(
    ("encoding", "order"),
    [
        *[("8UC3", [2, 1, 0]), ("8UC4", [2, 1, 0, 0]), ("RGB8", [0, 1, 2])],
        *[("rgb16", [0, 1, 2]), ("bgra16", [2, 1, 0, 0]), ("16UC3", [2, 1, 0])],
    ],
)
def test_generic_and_16_bit_colour_decodes_to_rgb(encoding, order):
    pixels = (RGB * np.uint16(257)).astype(">u2") if "16" in encoding else RGB
    np.testing.assert_array_equal(decode_color(wire_image(pixels[..., order], encoding, 2)), RGB)


@pytest.mark.parametrize(
    ("encoding", "step"),
    [
        ("8UC1", np.uint8(1)),
        ("mono16", np.uint16(256)),
        ("16UC1", np.uint16(4)),
        ("32FC1", np.float32(1 / 256)),
    ],
)
def test_intensity_fills_eight_bits_whatever_its_range(encoding, step):
    grey, levels = RGB[..., :1].repeat(3, axis=2), RGB[..., 0].astype(step.dtype) * step
    np.testing.assert_array_equal(decode_color(wire_image(levels, encoding)), grey)
    if encoding in ("mono16", "16UC1"):
        file = CompressedImage(format="png", data=encode_file(".png", levels))
        np.testing.assert_array_equal(decode_color(file), grey)


def test_nv24_decodes_as_nv12_does():
    brightness, chroma = np.full((4, 6), 120, np.uint8), np.tile(np.uint8([90, 200]), (8, 3))
    full = decode_color(wire_image(np.vstack([brightness, chroma]), "nv24", height=4))
    halved = decode_color(wire_image(np.vstack([brightness, chroma[:2]]), "nv12", height=4))
    np.testing.assert_array_equal(full, halved)


@pytest.mark.parametrize(
    ("encoding", "pixels", "unit"),
    [
        ("16UC1", np.uint16([8000, 65535]), 0.00025),
        ("z16", np.uint16([2000, 65535]), 0),
        ("16SC1", np.int16([2000, 32767]), 0),
        ("32SC1", np.int32([2000, -1]), 0),
        ("32FC1", np.float32([2000, 65535]), 0.001),
        ("64FC1", np.float64([2, 65.535]), 0),
    ],
)
def test_a_marker_is_no_reading_in_any_type_or_unit(encoding, pixels, unit):
    readings = decode_readings(wire_image(pixels[None], encoding), unit)
    np.testing.assert_allclose(readings, [[2, np.nan]], rtol=1e-6)


def test_unknown_and_corrupt_images_are_refused():
    with pytest.raises(InputError, match="depth image's encoding is 'mono8'"):
        decode_depth(wire_image(RGB[..., 0], "mono8"))
    with pytest.raises(InputError, match="colour image's encoding is '8UC2'"):
        decode_color(wire_image(RGB[..., :2], "8UC2"))
    with pytest.raises(InputError, match="corrupt: yuyv cannot be 7x5"):
        decode_color(wire_image(RGB[..., :2], "yuyv"))
    cut = wire_image(RGB, "rgb8")
    cut.data.pop()
    with pytest.raises(InputError, match="corrupt"):
        decode_color(cut)


def test_millimetres_never_wrap_round():
    metres = np.array([[np.nan, 1.2346, 65.535, 70]], np.float32)
    assert to_millimetres(metres).tolist() == [[0, 1235, 65535, 0]]


def test_the_cloud_holds_each_known_pixel_with_its_colour():
    cloud = build.cloud(Header(), colored_points(METRES, RGB, pinhole(7, 5, focal=10)))
    offsets = {field.name: field.offset for field in cloud.fields}
    rows = np.frombuffer(cloud.data, np.uint8).reshape(cloud.width, cloud.point_step)
    x, y, z = (rows[:, offsets[name] :][:, :4].copy().view("<f4")[:, 0] for name in "xyz")
    row, column = np.nonzero(MILLIMETRES)
    np.testing.assert_allclose([10 * x / z + 3, 10 * y / z + 2], [column, row], atol=1e-5)
    np.testing.assert_array_equal(z, METRES[row, column])
    np.testing.assert_array_equal(rows[:, offsets["rgb"] :][:, [2, 1, 0]], RGB[row, column])


def test_a_frame_with_no_depth_gives_an_empty_cloud():
    cloud = build.cloud(Header(), colored_points(METRES * np.nan, RGB, pinhole(7, 5)))
    assert (cloud.width, cloud.row_step, len(cloud.data)) == (0, 0, 0)


def test_cv_bridge_reads_our_images():
    if np.lib.NumpyVersion(np.__version__).major > 1:
        pytest.skip("cv_bridge's compiled module needs NumPy 1")
    bridge = pytest.importorskip("cv_bridge").CvBridge()
    for pixels, encoding in ((RGB, "rgb8"), (METRES, "32FC1"), (to_millimetres(METRES), "16UC1")):
        decoded = bridge.imgmsg_to_cv2(build.image(Header(), pixels, encoding))
        np.testing.assert_array_equal(decoded, pixels)


def test_an_offset_that_takes_a_reading_to_zero_or_below_leaves_it_unknown():
    metres = from_sensor(np.array([[30, 50, 1050]], np.uint16), offset=-0.05)
    np.testing.assert_allclose(metres, [[np.nan, np.nan, 1]], rtol=1e-6)


@pytest.mark.parametrize("codes", [(64001, 64003), (16001, 16008), (4081, 4083)])
@pytest.mark.parametrize(("encoding", "steps"), [("16UC1", 1), ("32FC1", 1), ("32FC1", 1000)])
def test_a_status_code_is_no_reading(codes, encoding, steps):
    pixels = np.array([[1200, 2000, *codes, 65535]]) / steps
    message = wire_image(pixels.astype("u2" if encoding == "16UC1" else "f4"), encoding)
    readings = decode_readings(message, steps / 1000)
    np.testing.assert_allclose(readings, [[1.2, 2, np.nan, np.nan, np.nan]], rtol=1e-6)


@pytest.mark.parametrize("others", [(4070, 4075), (1200, 6000)])
def test_a_distance_that_equals_another_cameras_code_stays(others):
    assert from_sensor(np.uint16([[4082, *others]]))[0, 0] == pytest.approx(4.082)


@pytest.mark.parametrize(("step", "spare"), [(0, 0), (640, 0), (1280, 640 * 48), (1280, 1)])
def test_an_unset_step_and_a_long_buffer_are_read(step, spare):
    millimetres = np.random.default_rng(0).integers(500, 3000, (48, 640), np.uint16)
    message = wire_image(millimetres, "16UC1")
    message.step, message.data = step, millimetres.tobytes() + bytes(spare)
    np.testing.assert_array_equal(decode_readings(message), from_sensor(millimetres))
