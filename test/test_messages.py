"""Images and clouds on the wire."""

import numpy as np
import pytest
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from support.scenes import pinhole

from spfnet_ros.arrays import to_millimetres
from spfnet_ros.camera.cloud import colored_points
from spfnet_ros.camera.images import decode_color, decode_depth
from spfnet_ros.errors import InputError
from spfnet_ros.ros.messages import build

RGB = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
MILLIMETRES = np.arange(35).reshape(5, 7) * 1500
METRES = np.where(MILLIMETRES > 0, MILLIMETRES / 1000, np.nan).astype(np.float32)


def wire_image(pixels, encoding, padding=0):
    rows = [row.tobytes() + b"\xff" * padding for row in pixels]
    return Image(
        height=5,
        width=7,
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


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("order", "<>")
def test_depth_decodes_to_metres(order, padding):
    whole = wire_image(MILLIMETRES.astype(f"{order}u2"), "16UC1", padding)
    real = wire_image(np.nan_to_num(METRES).astype(f"{order}f4"), "32FC1", padding)
    np.testing.assert_array_equal(decode_depth(whole), METRES)
    np.testing.assert_array_equal(decode_depth(real), METRES)


def test_unknown_and_corrupt_images_are_refused():
    with pytest.raises(InputError, match="depth image's encoding is 'mono8'"):
        decode_depth(wire_image(RGB[..., 0], "mono8"))
    with pytest.raises(InputError, match="colour image's encoding is '16UC1'"):
        decode_color(wire_image(MILLIMETRES.astype("u2"), "16UC1"))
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
