"""Calibration files from other tools than today's camera_calibration."""

import pytest

from spfnet_ros import Camera
from spfnet_ros.errors import InputError
from spfnet_ros.formats.info_files import read_camera_info
from spfnet_ros.messages.camera_info import read_intrinsics

LENS = 0.1, -0.02, 0.003, 0.001
PINHOLE = """\
image_width: 96
image_height: 72
camera_matrix:
   rows: 3
   cols: 3
   data: [ 7.68e+01, 0., 47.5, 0., 77., 35.5,
       0., 0., 1. ]
"""
DISTORTION = f"distortion_coefficients:\n  rows: 1\n  cols: 4\n  data: {list(LENS)}\n"
KALIBR = f"""\
  camera_model: pinhole
  intrinsics: [76.8, 77, 47.5, 35.5]
  distortion_model: equidistant
  distortion_coeffs: {list(LENS)}
  resolution: [96, 72]
"""
CHAIN = f"cam0:\n{KALIBR.replace('76.8', '50')}cam1:\n{KALIBR}"


def read(tmp_path, text, choice=""):
    (tmp_path / "a.yaml").write_text(text)
    return read_intrinsics(read_camera_info(tmp_path / f"a.yaml{choice}")).camera


@pytest.mark.parametrize(
    ("text", "choice", "lens"),
    [
        (f"{PINHOLE}camera_model: fisheye\n{DISTORTION}", "", (LENS, "equidistant")),
        (f"{PINHOLE}camera_model: pinhole\ndistortion_model: radtan\n{DISTORTION}", "", (LENS,)),
        (f"%YAML:1.0\n---\ncamera_name: rtabmap\n{PINHOLE}", "", ()),
        ("%YAML:1.0\n" + PINHOLE.replace("matrix:", "matrix: !!opencv-matrix"), "", ()),
        (f"cam0:\n{KALIBR}", "", (LENS, "equidistant")),
        (CHAIN, ":cam1", (LENS, "equidistant")),
        (f"A message was lost!!!\n\ttotal count change:1\n\ttotal count: 1---\n{PINHOLE}", "", ()),
    ],
    ids=["ost of 2019", "both keys", "RTAB-Map", "OpenCV", "Kalibr", "Kalibr's second", "lost"],
)
def test_each_tools_file_gives_its_lens(tmp_path, text, choice, lens):
    found, expected = read(tmp_path, text, choice), Camera(96, 72, 76.8, 77, 47.5, 35.5, *lens)
    assert (found.pinhole(), found.lens) == (expected.pinhole(), expected.lens)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CHAIN, r"Kalibr camchain of cam0, cam1. Name one, as in .*a\.yaml:cam0"),
        (f"cam0:\n{KALIBR.replace('pinhole', 'omni')}", "Kalibr camchain .* model omni"),
        (f"{PINHOLE}dist_coeffs: {list(LENS)}", "rename dist_coeffs to d"),
        ("width: 96\nheight: 72", "no k or camera_matrix"),
    ],
    ids=["several", "omni", "D misnamed", "no K"],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("lens", "cause"),
    [
        ("k1: 0.1\nk2: -0.2", "k1 is not understood"),
        ("d: [0.1, 0, 0, 0]\nk3: 0.2", "k3 is not understood"),
        ("coeffs: [0.1, -0.2, 0, 0, 0]", "coeffs is not understood"),
        ("d: [0.1, 0, 0, 0]\nmodel: equidistant", "model is not understood"),
        ("d: [0.1, 0, 0, 0]\nDistortion_Model: equidistant", "Distortion_Model is not"),
        ("d: [0.12, -0,25, 0, 0]", "-0,25. Write decimals with a point"),
        ("d: [0,1, -0,2, 0, 0, 0,0]", "with a point, not a comma"),
    ],
)
def test_a_lens_as_people_type_it_is_never_skipped(tmp_path, lens, cause):
    path = tmp_path / "typed.yaml"
    path.write_text(f"width: 64\nheight: 48\nk: [50, 0, 32, 0, 50, 24, 0, 0, 1]\n{lens}\n")
    with pytest.raises(InputError, match=cause):
        read_camera_info(path)
