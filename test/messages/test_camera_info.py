"""CameraInfo and frame ids as real drivers and simulators get them wrong."""

from dataclasses import replace

import numpy as np
import pytest
from std_msgs.msg import Header
from support.scenes import OPTICAL, pinhole, transform

from spfnet_ros import Camera
from spfnet_ros.errors import CalibrationError
from spfnet_ros.geometry.transforms import matrix_to_pose
from spfnet_ros.messages.camera_info import read_intrinsics
from spfnet_ros.messages.camera_state import CameraTopics
from spfnet_ros.messages.pairing import Arrival, Pair
from spfnet_ros.messages.rig import Rig
from spfnet_ros.ros.messages import build
from spfnet_ros.settings import NodeSettings

CAMERA = Camera(160, 128, 134.8, 134.8, 81, 62, (0,) * 5)
BENT = replace(CAMERA, distortion=(0.1, -0.02, 0.001, 0.002, 0.01))


def info(camera=CAMERA, **fields):
    message = build.info(Header(), camera)
    for name, value in fields.items():
        setattr(message, name, np.ravel(value).astype(float) if name in "kp" else value)
    return message


@pytest.mark.parametrize("unset", [np.eye(3), np.zeros(9)], ids=["identity", "zeros"])
def test_a_lens_in_p_alone_is_used_unless_the_image_is_distorted(unset):
    assert read_intrinsics(info(k=unset)) == (CAMERA, "")
    with pytest.raises(CalibrationError, match=r"placeholder|not calibrated"):
        read_intrinsics(info(BENT, k=unset))


def test_the_sound_one_of_k_and_p_is_used_and_the_other_is_named():
    camera, doubt = read_intrinsics(info(k=CAMERA.matrix.T))
    assert (camera, "column-major" in doubt) == (CAMERA, True)
    camera, doubt = read_intrinsics(info(p=info(pinhole(80, 64)).p), is_rectified=True)
    assert (camera, "K is used in place of P" in doubt) == (CAMERA.pinhole(), True)


@pytest.mark.parametrize(
    ("offset", "told", "actual", "size"),
    [
        (0, (159, 127), None, (160, 128)),
        (0, (159, 127), (160, 128), (160, 128)),
        (0, (159, 127), (159, 127), (159, 127)),
        (20, (39, 31), (40, 32), (40, 32)),
        (110, (40, 16), (40, 16), (40, 16)),  # far from the principal point, and rightly so
        (20, (40, 32), (80, 64), (40, 32)),
    ],
)
def test_an_roi_may_be_a_pixel_short_or_far_off_centre(offset, told, actual, size):
    message = info()
    message.roi.x_offset = message.roi.y_offset = offset
    message.roi.width, message.roi.height = told
    camera, doubt = read_intrinsics(message, actual=actual)
    assert (camera.size, camera.cx, camera.cy, doubt) == (size, 81 - offset, 62 - offset, "")


def test_an_info_without_a_size_takes_the_images():
    assert read_intrinsics(info(width=0, height=0), actual=(160, 128)).camera == CAMERA


@pytest.mark.parametrize(
    ("numbers", "cause"),
    [
        ((277, 277, 160, 120), "belong to an image of about 320x240"),
        ((900, 900, 640, 360), "belong to an image of about 1280x720"),
        ((500, 500, 240, 320), "belong to an image of about 480x640"),
        ((500, 500, 0, 0), "left unset"),
        ((3.6, 3.6, 320, 240), "179 degrees .* not in pixels"),
        ((5e5, 5e5, 320, 240), "field of view of 0.07"),
    ],
)
def test_intrinsics_that_no_camera_has_are_refused_with_their_cause(numbers, cause):
    message = info(Camera(640, 480, *numbers))
    with pytest.raises(CalibrationError, match=f"{cause}.*check_intrinsics"):
        read_intrinsics(message)
    assert read_intrinsics(message, is_checked=False).camera.cx == numbers[2]


def test_a_column_major_k_with_distortion_is_named():
    with pytest.raises(CalibrationError, match="column-major"):
        read_intrinsics(info(BENT, k=BENT.matrix.T))


def test_a_strip_or_a_wide_fisheye_is_no_mistake():
    strip = read_intrinsics(info(Camera(640, 200, 500, 500, 320, 40)))
    assert (strip.camera.cy, "far from the centre" in strip.doubt) == (40, True)
    fisheye = Camera(1920, 1080, 340, 340, 960, 540, (0.01, 0, 0, 0), "equidistant")
    assert read_intrinsics(info(fisheye)) == (fisheye, "")


@pytest.mark.parametrize(
    ("usual", "others"),
    [
        ("equidistant", ["fisheye", "Fisheye", "equi", "kannala_brandt", "Kannala Brandt4"]),
        ("plumb_bob", ["radtan", "Plumb Bob", "brown_conrady", "inverse_brown_conrady", "opencv"]),
        ("inverse_equidistant", ["inverse_fisheye"]),
    ],
)
def test_a_lens_is_known_by_its_other_names(usual, others):
    def lens(name):
        return replace(CAMERA, distortion=(0.1, -0.02, 0.01, 0.002), distortion_model=name).lens

    assert {lens(name) for name in others} == {lens(usual)}
    with pytest.raises(CalibrationError, match="'double_sphere' is not one of"):
        lens("double_sphere")


def frame_of(
    links, frames, depth_camera=CAMERA, depth_topic="/depth/image", color_camera=CAMERA, **settings
):
    rig = Rig(NodeSettings(**settings))
    rig.topics["depth"] = CameraTopics(depth_topic, "/depth/camera_info")
    for parent, child, matrix in links:
        rig.transforms.set(parent, child, matrix_to_pose(matrix))
    rig.infos["color"].add(Arrival(info(color_camera), 0, 0))
    rig.infos["depth"].add(Arrival(info(depth_camera), 0, 0))
    pixels = np.zeros((128, 160), np.uint16)
    images = (build.image(Header(frame_id=frame), pixels, "16UC1") for frame in frames)
    return rig.frame_for(Pair(*(Arrival(image, 0, 0) for image in images)))


HOUSING = [
    ("link", "rgb_link", transform((0, 0.03, 0))),
    ("rgb_link", "rgb_optical", OPTICAL),
    ("link", "depth_link", np.eye(4)),
    ("depth_link", "depth_optical", OPTICAL),
    ("link", "imu", transform(degrees=(0, 90, 0))),
    ("link", "other_camera_optical", transform((0.5, 0, 0)) @ OPTICAL),
]


@pytest.mark.parametrize(
    ("frames", "settings", "baseline"),
    [
        (("rgb_link", "depth_link"), {}, 0.03),
        (("rgb_optical", "link"), {}, 0.03),
        (("link", "link"), {}, 0),
        (("link", "link"), {"registered": False}, 0.03),
    ],
)
def test_a_body_link_gives_way_to_its_optical_frame(frames, settings, baseline):
    frame = frame_of(HOUSING, frames, **settings)
    assert frame.frame_id == "rgb_optical"
    expected = transform((baseline, 0, 0))
    np.testing.assert_allclose(frame.calibration.depth_to_color, expected, atol=1e-9)
    assert all("_optical' is used" in doubt and "_frame (--" in doubt for doubt in frame.doubts)
    assert frame.doubts


def test_optical_frames_that_cannot_be_told_apart_are_listed_and_can_be_set():
    links = [("link", "left", OPTICAL), ("link", "right", transform((0, -0.05, 0)) @ OPTICAL)]
    with pytest.raises(CalibrationError, match=r"Set depth_frame .* to one of left, right"):
        frame_of(links, ("link", "link"))
    frame = frame_of(links, ("link", "link"), color_frame="right", depth_frame="left")
    assert (frame.frame_id, frame.doubts) == ("right", ())
    assert frame.calibration.depth_to_color[0, 3] == pytest.approx(-0.05)


@pytest.mark.parametrize(
    ("baseline", "focal", "settings", "is_doubted"),
    [
        (0, 110, {}, True),
        (0.052, 110, {}, False),
        (0, 134.8, {}, False),  # one camera's depth and intensity
        (0, 110, {"registered": True}, False),
        (0, 110, {"depth_to_color": "0 0 0 0 0 0 1"}, False),
    ],
)
def test_two_lenses_in_one_place_draw_a_warning(baseline, focal, settings, is_doubted):
    links = [("eye", "tof", transform((baseline, 0, 0)))]
    frame = frame_of(links, ("eye", "tof"), pinhole(160, 128, focal), **settings)
    assert ["no baseline" in doubt for doubt in frame.doubts] == [True] * is_doubted


@pytest.mark.parametrize("name", ["DepthPerspective", "range", "range_image", "distance_to_camera"])
def test_radial_distance_is_known_by_its_other_names(name):
    with pytest.raises(CalibrationError, match="Set radial to true"):
        frame_of([], ("eye", "eye"), depth_topic=f"/front/{name}")


@pytest.mark.parametrize("name", ["DepthPlanar", "distance_to_image_plane", "range_finder/image"])
def test_planar_depth_is_not_taken_for_it(name):
    assert frame_of([], ("eye", "eye"), depth_topic=f"/front/{name}").frame_id == "eye"


def test_an_impossible_colour_camera_leaves_the_depth_its_own_view():
    frame = frame_of([], ("eye", "eye"), color_camera=replace(CAMERA, fx=1, fy=1))
    assert "field of view of 179 degrees" in str(frame.color_fault)
    assert frame.calibration.color == CAMERA.pinhole()
