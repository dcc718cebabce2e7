"""`spfnet image`, on files as people have them."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from support import bags
from support.disk import full_disk

from spfnet_ros import Calibration
from spfnet_ros.arrays import to_metres, to_millimetres
from spfnet_ros.formats.image_files import read_color, read_depth
from spfnet_ros.pipeline.points import colored_points

LENS = replace(bags.RIG.color, distortion=(0.1, -0.02, 1e-05, 0, 0))
RIG = replace(bags.RIG, color=LENS)
COLOR, DEPTH = bags.images(rig=RIG)
POSE = "0.03 0 0 0.0174524064 0 0 0.9998476952"

CALIBRATED = """\
image_width: 96
image_height: 72
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [ 76.8,   0.     , 47.5,
           0.     , 76.8, 35.5,
           0.     ,   0.     ,   1.     ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0.1, -0.02, 1e-05, 0.000000, 0.000000]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1., 0., 0., 0., 1., 0., 0., 0., 1.]
projection_matrix:
  rows: 3
  cols: 4
  data: [78., 0., 47.5, 0., 0., 78., 35.5, 0., 0., 0., 1., 0.]
"""


def echoed(camera, frame, names="dkp"):
    """Two messages, the second cut short by Ctrl-C."""
    projection = np.column_stack([camera.matrix, np.zeros(3)])
    lines = ["header:", "  stamp:", "    sec: 5", "    nanosec: 0", f"  frame_id: {frame}"]
    lines += [f"height: {camera.height}", f"width: {camera.width}", "distortion_model: plumb_bob"]
    for name, values in zip(
        names, (camera.distortion or [0.0] * 5, camera.matrix, projection), strict=True
    ):
        lines += [f"{name}:", *(f"- {value}" for value in np.ravel(values))]
    lines += ["binning_x: 0", "binning_y: 0", "roi:", "  x_offset: 0", "  do_rectify: false"]
    return "\n".join([*lines, "---", *lines[:4], "  fra"])


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(COLOR).save("color.png")
    Image.fromarray(DEPTH).save("depth.png")
    (tmp_path / "color.yaml").write_text(CALIBRATED)
    (tmp_path / "depth.yaml").write_text(echoed(RIG.depth, "tof"))


def save(name, pixels):
    if name.endswith(".npy"):
        np.save(name, pixels)
    elif name.endswith(".npz"):
        np.savez(name, depth=pixels)
    else:
        cv2.imwrite(name, pixels)
    return name


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("d.PNG", DEPTH),
        ("d.png", np.dstack([DEPTH] * 3)),
        ("d.tif", DEPTH),
        ("d.tiff", to_metres(DEPTH)),
        ("d.npy", DEPTH.astype(np.int64)),
        ("d.npy", DEPTH.astype(">u2")[..., None]),
        ("d.npy", np.asfortranarray(DEPTH / 1000)),
        ("d.npz", DEPTH[None]),
    ],
    ids=lambda value: value if isinstance(value, str) else value.dtype.name,
)
def test_every_form_of_depth_reads_alike(tmp_path, name, pixels):
    np.testing.assert_array_equal(read_depth(tmp_path / save(name, pixels)), to_metres(DEPTH))


def test_every_form_of_colour_reads_as_the_sensor_saw_it(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6  # the orientation tag
    Image.fromarray(COLOR).save("c.jpg", quality=100, subsampling=0, exif=turned)
    Image.fromarray(COLOR).convert("RGBA").save("c.tif")
    for name in ("c.jpg", "c.tif", save("c.npy", COLOR)):
        np.testing.assert_allclose(read_color(tmp_path / name).astype(int), COLOR, atol=3)


def test_each_output_format_holds_the_pipelines_depth(run, pipeline):
    expected = pipeline.process(COLOR, DEPTH).depth
    for name in ("a.npy", "a.tif", "new/a.png"):
        run("image", "color.png", "depth.png", "-o", name)
    np.testing.assert_array_equal(np.load("a.npy"), expected)
    np.testing.assert_array_equal(np.array(Image.open("a.tif")), expected)
    np.testing.assert_array_equal(np.array(Image.open("new/a.png")), to_millimetres(expected))


@pytest.mark.parametrize(
    "text",
    [
        CALIBRATED.encode(),
        CALIBRATED.replace("\n", "\r\n").encode("utf-8-sig"),
        b"width: 96\nheight: 72\nk: [76.8,0,47.5,0,76.8,35.5,0,0,1]\nd: [.1,-.02,1e-5,0]  # typed",
        echoed(LENS, "eye").encode(),
        echoed(LENS, "eye").encode("utf-16"),
        echoed(LENS, '"eye"', names="DKP").encode(),
    ],
    ids=["calibrated", "notepad", "typed", "ros2 echo", "powershell", "rostopic echo"],
)
def test_every_form_of_camera_info_registers_alike(run, pipeline, tmp_path, text):
    (tmp_path / "color.yaml").write_bytes(text)
    infos = "--color-info", "color.yaml", "--depth-info", "depth.yaml"
    run("image", "color.png", "depth.png", "-o", "a.npy", *infos, "--depth-to-color", POSE)
    np.testing.assert_allclose(np.load("a.npy"), pipeline.process(COLOR, DEPTH, RIG).depth, 1e-5)


def test_the_preview_and_the_cloud(run, pipeline, tmp_path):
    extras = "--preview", "look.png", "--ply", "cloud.ply", "--color-info", "color.yaml"
    run("image", "color.png", "depth.png", "-o", "a.npy", *extras)
    result = pipeline.process(COLOR, DEPTH, Calibration(LENS, LENS.resized((48, 36)), np.eye(4)))
    header, _, body = (tmp_path / "cloud.ply").read_bytes().partition(b"end_header\n")
    cloud = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    assert f"element vertex {len(cloud)}\n".encode() in header
    points = colored_points(result.depth, result.color, result.camera)
    np.testing.assert_allclose(cloud["xyz"], points[:, :3], atol=1e-5)
    np.testing.assert_array_equal(cloud["rgb"], result.color[np.isfinite(result.depth)])
    assert len(np.unique(np.array(Image.open("look.png")).reshape(-1, 4), axis=0)) > 200


def test_an_archive_of_several_things_is_refused(run):
    np.savez("d.npz", depth=DEPTH, lens={"fx": 1})
    assert "depth, lens" in run("image", "color.png", "d.npz", "-o", "a.png", status=1).err


GREY = (DEPTH // 16).astype(np.uint8)
BOTH = "--color-info", "color.yaml", "--depth-info", "depth.yaml"


@pytest.mark.parametrize(
    ("name", "pixels", "options", "cause"),
    [
        ("d.png", GREY, (), "d.png: it is an 8-bit picture"),
        ("d.jpg", GREY, (), "d.jpg: it is an 8-bit picture"),
        ("d.npy", GREY, (), "d.npy: it is an 8-bit picture"),
        (
            "d.png",
            cv2.applyColorMap(GREY, cv2.COLORMAP_JET),
            (),
            "d.png: it is a colour or colourised",
        ),
        ("d.npy", COLOR / 255, (), "d.npy: it is a colour or colourised"),
        ("d.npy", np.array([{}]), (), "d.npy: it is cut off, or not a NumPy array"),
        ("d.npy", DEPTH.astype(np.float32), (), "looks like the wrong unit"),
        ("d.png", DEPTH * 0, (), "unknown everywhere"),
        ("d.png", DEPTH[:, :36], (), "differ in shape"),
        ("d.png", DEPTH, ("--ply", "a.ply"), "--color-info"),
        ("d.png", DEPTH, BOTH, "--depth-to-color"),
        ("d.png", DEPTH, ("--depth-to-color", POSE), "both --color-info and --depth-info"),
        ("d.png", DEPTH[::2, ::2], (*BOTH, "--registered", "true"), "describes 48x36"),
        ("d.png", DEPTH, ("--color-info", "d.png"), "d.png is not CameraInfo"),
        ("d.png", DEPTH, ("--preview", "d.png", "--force"), "is an input"),
        ("d.png", DEPTH, ("--preview", "depth.png"), "--force"),
        ("d.png", DEPTH, ("-o", "a.jpg"), "must end in .png"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_and_nothing_is_written(run, tmp_path, name, pixels, options, cause):
    save(name, pixels)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cause in run("image", "color.png", name, "-o", "a.png", *options, status=1).err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("patch", [2, 16])
def test_float_millimetres_are_refused_though_a_patch_would_pass_as_metres(run, patch):
    millimetres = np.full(DEPTH.shape, 2000, np.float32)
    millimetres[:patch, :patch] = 12
    assert (
        "wrong unit"
        in run("image", "color.png", save("d.npy", millimetres), "-o", "a.png", status=1).err
    )


def test_a_view_that_is_mostly_sky_is_no_wrong_unit(run):
    metres = to_metres(DEPTH)
    metres[:28] = 1000
    run("image", "color.png", save("d.npy", metres), "-o", "a.png")


@pytest.mark.parametrize("orientation", [3, 6])
@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_no_file_is_turned_by_its_orientation_tag(tmp_path, suffix, orientation):
    ramp = np.arange(1, 13, dtype=np.uint8).reshape(3, 4)
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(ramp * np.uint16(1000)).save(f"d.{suffix}", exif=exif)
    Image.fromarray(np.dstack([ramp] * 3)).save(f"c.{suffix}", exif=exif)
    np.testing.assert_array_equal(read_depth(tmp_path / f"d.{suffix}"), ramp)
    np.testing.assert_array_equal(read_color(tmp_path / f"c.{suffix}")[..., 0], ramp)


def test_the_summary_says_what_a_png_holds(run):
    metres = np.full(DEPTH.shape, 80, np.float32)
    metres[:, :24] = 20
    output = run("image", "color.png", save("d.npy", metres), "-o", "a.png", "--max-range", 100)
    assert f"{np.mean(np.array(Image.open('a.png')) > 0):.1%} known" in output.out
    assert "past 65.5 m" in output.err


def test_a_full_disk_replaces_no_file_and_leaves_none_behind(run, tmp_path):
    (tmp_path / "a.png").write_text("old")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    options = "-o", "a.png", "--color-info", "color.yaml", "--ply", "a.ply", "--force"
    with full_disk(50_000):  # room for the depth, but not for the cloud
        assert (
            "cannot write a.ply" in run("image", "color.png", "depth.png", *options, status=1).err
        )
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
