"""The layouts of data sets. The RGB-D-D, TOFDSR and NYU files here are made up."""

import os

import cv2
import numpy as np
import PIL.Image
import pytest
from support.commands import spfnet
from support.datasets import box_scene, coarse, write_color, write_depth, write_folder
from support.training import needs_muon

from spfnet_ros.datasets.examples import read_all
from spfnet_ros.datasets.layouts import find_entries
from spfnet_ros.errors import InputError

PHONE_LAYOUTS = {
    "RGB-D-D": [
        f"plants/plants_{{split}}/{{name}}/{{name}}_{ending}"
        for ending in ("RGB.jpg", "HR_gt.png", "LR_fill_depth.png")
    ],
    "RGB-D-D, regrouped": [
        "{Split}/RGBDD_RGB/{name}_RGB.jpg",
        "{Split}/RGBDD_GT/{name}_HR_gt.png",
        "{Split}/RGBDD_LR/{name}_LR_fill_depth.png",
    ],
    "TOFDSR": [
        "TOFDC_split/{Split}/RGB/{name}_rgb_crop.png",
        "TOFDC_split/{Split}/GT/{name}_tgv_gt_crop.png",
        "TOFDC_split/{Split}/LR_Filled/{name}_depth_crop_fill.png",
    ],
}


def frames_at(path, split="train"):
    return list(read_all(find_entries(path, split), lambda frame: None))


@pytest.mark.parametrize("layout", PHONE_LAYOUTS)
def test_a_phone_data_set_gives_its_real_input_and_keeps_its_splits_apart(tmp_path, layout):
    for index, split in enumerate(["train", "train", "test"]):
        names = {"name": f"20200716_20125{index}", "split": split, "Split": split.title()}
        paths = [tmp_path / pattern.format(**names) for pattern in PHONE_LAYOUTS[layout]]
        color, depth = box_scene(index)
        write_color(paths[0], color)
        write_depth(paths[1], depth)
        write_depth(paths[2], coarse(depth) * 1.01)

    for split, indices in (("train", [0, 1]), ("test", [2])):
        for frame, index in zip(frames_at(tmp_path, split), indices, strict=True):
            color, depth = box_scene(index)
            assert np.abs(frame.scene.color.astype(int) - color).mean() < 3
            np.testing.assert_allclose(frame.scene.depth, depth, atol=1e-3)
            np.testing.assert_allclose(frame.sensor, coarse(depth) * 1.01, atol=1e-3)


def test_two_folders_may_use_the_same_names(tmp_path):
    for index, home in enumerate("ab"):
        color, depth = box_scene(index)
        write_color(tmp_path / home / "1_RGB.jpg", color)
        write_depth(tmp_path / home / "1_HR_gt.png", depth)
        write_depth(tmp_path / home / "1_LR_fill_depth.png", coarse(depth))
    nearest = [frame.sensor.min() for frame in frames_at(tmp_path)]
    assert nearest == pytest.approx([1, 4 / 3], abs=1e-3)


def test_a_folder_name_need_not_be_utf_8(folder):
    assert len(frames_at(folder.rename(folder.with_name(os.fsdecode(b"caf\xe9"))))) == 3


def test_nyus_mat_is_turned_upright_and_split_as_in_the_paper(tmp_path):
    h5py = pytest.importorskip("h5py")
    random = np.random.default_rng(0)
    colors = random.integers(0, 256, (1003, 6, 8, 3), np.uint8)
    depths = random.uniform(1, 9, (1003, 6, 8)).astype(np.float32)
    path = tmp_path / "nyu_depth_v2_labeled.mat"
    with h5py.File(path, "w", userblock_size=512) as file:  # as MATLAB 7.3 writes
        file["images"], file["depths"] = colors.transpose(0, 3, 2, 1), depths.transpose(0, 2, 1)

    assert len(find_entries(path, "train")) == 1000
    for frame, number in zip(frames_at(path, "test"), range(1000, 1003), strict=True):
        np.testing.assert_array_equal(frame.scene.color, colors[number])
        np.testing.assert_array_equal(frame.scene.depth, depths[number])

    cut = tmp_path / "cut.mat"
    cut.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(InputError, match=r"cut\.mat is cut off"):
        find_entries(cut, "train")


@pytest.mark.parametrize("command", [pytest.param("train", marks=needs_muon), "eval"])
def test_every_bad_file_is_named_at_once_before_any_work(tmp_path, command):
    folder = write_folder(tmp_path / "my [red] data", frames=10, sensor=coarse)
    color, depth = box_scene()
    (folder / "depth" / "0.png").write_bytes(b"")
    (folder / "depth" / "1.png").unlink()
    (folder / "rgb" / "2.jpg").unlink()
    write_color(folder / "rgb" / "3.png", color)
    write_depth(folder / "depth" / "4.png", depth[:50])
    write_depth(folder / "depth" / "5.png", 0 * depth)
    write_depth(folder / "sensor" / "6.png", coarse(depth)[:, :24])
    write_depth(folder / "sensor" / "7.png", 5 * coarse(depth))
    write_color(folder / "depth" / "8.png", color)
    (folder / "rgb" / "._9.jpg").write_bytes(b"left by macOS")

    done = spfnet(command, folder, *(["--out", tmp_path / "run"] if command == "train" else []))
    assert done.returncode == 1
    assert "9 frame(s) cannot be used" in done.stderr
    for fault in (
        "depth/0.png: it is cut off, or not a readable image",
        "rgb/1.jpg has no depth image",
        "depth/2.png has no rgb image",
        "rgb/3.png share a name",
        "rgb/4.jpg: colour and depth differ in size",
        "rgb/5.jpg: its depth is unknown everywhere",
        "rgb/6.jpg: a sensor image of (24, 24) cannot show the view",
        "rgb/7.jpg: its sensor reads",
        "depth/8.png: depth must be a non-empty HxW image",
    ):
        assert f"{folder}/{fault}" in done.stderr
    assert not list(tmp_path.glob("run/*"))


def test_levels_are_read_so_that_a_level_is_a_centimetre(folder):
    cv2.imwrite(str(folder / "depth" / "0.png"), np.tile(np.arange(128, dtype=np.uint8), (96, 1)))
    first, second, _ = frames_at(folder)
    assert (first.in_levels, second.in_levels) == (True, False)
    np.testing.assert_allclose(first.scene.depth[0], 2 + np.arange(128) / 100, rtol=1e-6)


def test_a_path_with_no_data_says_what_is_expected(folder):
    with pytest.raises(InputError, match="does not exist"):
        find_entries(folder / "gone", "train")
    with pytest.raises(InputError, match="images in rgb/ and depth/"):
        find_entries(folder / "rgb", "train")


AUTHORS_LAYOUTS = {  # colour, truth, sensor, normals, segments, and files to pass over
    "Lu": ["1_output_color", "1_output_depth", "", "1_output_normal", "1_output_segment"],
    "RGB-D-D": [
        "Test/RGBDD_RGB/1_RGB",
        "Test/RGBDD_GT/1_HR_gt",
        "Test/RGBDD_LR/1_LR_fill_depth",
        "Test/RGBDD_RGB_Normal/RGBDD_Test_normal/1_RGB_normal",
        "Test/RGBDD_RGB_Segment/1_RGB_segment",
        "Test/RGBDD_RGB_Noisy/1_RGB",
        "results/1_output_depth",
    ],
    "TOFDSR": [
        "Test/RGB/1_rgb_crop",
        "Test/GT/1_tgv_gt_crop",
        "Test/LR_Filled/1_depth_crop_fill",
        "Test/RGB_Normal/1_rgb_crop_normal",
        "Test/RGB_Segment/1_rgb_crop",
    ],
}


@pytest.mark.parametrize("layout", AUTHORS_LAYOUTS)
def test_maps_are_found_in_the_authors_layouts(tmp_path, layout):
    color, depth = box_scene()
    normal, segments = color[..., ::-1], (depth > 2).astype(np.uint8)
    millimetres = np.rint(1000 * depth).astype(np.uint16)
    images = [color, millimetres, millimetres[::4, ::4], normal, segments, 255 - color, millimetres]
    for name, pixels in zip(AUTHORS_LAYOUTS[layout], images, strict=False):
        if name:
            image = PIL.Image.fromarray(pixels)
            if pixels is segments:
                image.putpalette([200, 0, 0, 0, 0, 200])
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            image.save(tmp_path / f"{name}.png")
    (entry,) = find_entries(tmp_path, "test")
    np.testing.assert_array_equal(entry.read().scene.color, color)
    np.testing.assert_equal(tuple(entry.read_maps()), (normal, segments))


def test_the_authors_nyu_arrays_get_their_metres_back(tmp_path):
    color, depth = box_scene()
    arrays = {
        "depth": [(depth - depth.min()) / np.ptp(depth)],
        "minmax": [[depth.max()], [depth.min()]],
        "images_v2": [color / 255],
        "Normal": [color],
        "Seg": [depth > 2],
    }
    for name, array in arrays.items():
        np.save(tmp_path / f"test_{name}.npy", array)
    (entry,) = find_entries(tmp_path, "test")
    np.testing.assert_array_equal(entry.read().scene.color, color)
    np.testing.assert_allclose(entry.read().scene.depth, depth, rtol=1e-6)
    np.testing.assert_equal(tuple(entry.read_maps()), (color, depth > 2))
    (tmp_path / "test_minmax.npy").unlink()
    with pytest.raises(InputError, match=r"test_minmax\.npy is missing"):
        find_entries(tmp_path, "test")
