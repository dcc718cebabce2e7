"""Real captures and the paper's test sets. These skip where the data is missing."""

import json

import cv2
import numpy as np
import pytest
from support.misses import expect_miss
from support.ros import Driver
from support.scenes import enlarged, rays

from spfnet_ros import Calibration, Camera, Pipeline, Settings
from spfnet_ros.datasets.layouts import find_entries
from spfnet_ros.evaluation.outlines import score_outlines
from spfnet_ros.evaluation.protocols import Degradation
from spfnet_ros.evaluation.scoring import evaluate
from spfnet_ros.geometry.transforms import matrix_to_pose
from spfnet_ros.messages.images import decode_depth


def camera(width, height, K, D=(), distortion_model="plumb_bob"):
    return Camera(width, height, K[0], K[4], K[2], K[5], D, distortion_model)


def read_pair(color, depth):
    return cv2.imread(str(color))[..., ::-1], cv2.imread(str(depth), cv2.IMREAD_UNCHANGED)


def test_a_raw_azure_kinect_frame_through_the_live_node(bench, data):
    folder = data / "azure_kinect"
    color, sensor = read_pair(folder / "color.jpg", folder / "depth.png")
    cameras = json.loads((folder / "cameras.json").read_text())
    to_color = np.eye(4)
    to_color[:3, :3] = np.reshape(cameras["depth_to_color"]["R"], (3, 3))
    to_color[:3, 3] = cameras["depth_to_color"]["t_m"]
    rig = Calibration(camera(**cameras["color"]), camera(**cameras["depth"]), to_color)

    bench.start(depth_to_color=matrix_to_pose(to_color))
    bench.listen("depth/image", "depth/camera_info")
    frame = bench.frame(Driver(bench, color, sensor, rig))
    depth, info = decode_depth(frame["depth/image"]), frame["depth/camera_info"]

    points = (rays(rig.depth) * sensor[..., None] / 1000)[sensor > 0]
    points = points @ to_color[:3, :3].T + to_color[:3, 3]
    column, row, _ = np.rint(np.reshape(info.k, (3, 3)) @ (points / points[:, 2:]).T).astype(int)
    in_view = (column >= 0) & (column < info.width) & (row >= 0) & (row < info.height)
    error = depth[row[in_view], column[in_view]] / points[in_view, 2] - 1
    matched, bias = np.mean(np.abs(error) < 0.02), np.nanmedian(error)
    print(f"{matched:.1%} of {in_view.sum()} points matched; median bias {bias:.3%}")
    assert matched >= 0.88
    assert abs(bias) < 0.002


@pytest.mark.parametrize("index", [0, 30, 60])
def test_a_phone_lidar_frame_keeps_its_surfaces(pipeline, data, index):
    folder = data / "chair_scan"
    frame = json.loads((folder / "frames.json").read_text())[index]
    color, sensor = read_pair(folder / frame["rgb"], folder / frame["depth"])
    lens = camera(1920, 1440, frame["K_color"])
    rig = Calibration(lens, lens.resized((256, 192)), np.eye(4))
    error = pipeline.process(color, sensor, rig).depth / enlarged(sensor / 1000, 1280, 960) - 1
    matched, bias = np.mean(np.abs(error) < 0.02), np.nanmedian(error)
    print(f"{matched:.1%} of pixels matched; median bias {bias:.3%}")
    assert matched > 0.93
    assert abs(bias) < 0.002


@pytest.mark.parametrize(
    ("name", "scale", "published_bicubic", "most"),
    [
        ("lu6", 4, 2.47, 1.10),
        ("lu6", 8, 4.64, 1.97),
        ("lu6", 16, 7.52, 4.61),
        ("middlebury30", 4, 2.30, 1.16),
        ("middlebury30", 8, 4.00, 1.95),
        ("middlebury30", 16, 6.34, 3.56),
    ],
)
@pytest.mark.usefixtures("without_joint_bilateral")
def test_the_papers_protocol(data, name, scale, published_bicubic, most):
    pipeline = Pipeline(Settings(weights="bicubic", filter=False))
    entries = find_entries(data / name, "test")
    scores = evaluate(pipeline, entries, scale, Degradation.BICUBIC).methods
    assert scores["bicubic"].rmse == pytest.approx(published_bicubic, abs=0.01)
    assert scores["model"].rmse <= most


@pytest.mark.usefixtures("without_joint_bilateral")
def test_simulated_tof_on_sharp_scenes(pipeline, data):
    entries = find_entries(data / "middlebury2014", "test")
    scores = evaluate(pipeline, entries, 4, Degradation.TOF).methods
    assert scores["model"].mae <= 0.28 * scores["nearest"].mae
    assert scores["model"].coverage >= 0.94
    assert scores["model"].flying <= 0.04 * scores["nearest"].flying
    expect_miss(scores["model"].mae <= 0.24 * scores["nearest"].mae, "clean ToF gains too little")


@pytest.mark.usefixtures("without_joint_bilateral")
def test_colour_mends_a_rough_sensors_outlines(pipeline, data):
    entries = find_entries(data / "middlebury2014", "test")
    scores = evaluate(pipeline, entries, 4, Degradation.TOF_ROUGH).methods
    assert scores["model"].mae <= 0.36 * scores["blind filter"].mae
    assert scores["model"].coverage >= 0.9
    assert scores["model"].flying <= 0.004
    assert scores["blank colour"].mae <= scores["blind filter"].mae


def test_the_outlines_of_a_real_chair_follow_its_colour(pipeline, data):
    model = {"model": lambda color, sensor: pipeline.process(color, sensor).depth}
    assert score_outlines(data / "chair_outlines", data / "chair_scan", model)["model"] <= 0.42


def test_a_real_tofs_cracks_are_closed_and_its_wide_holes_are_not(pipeline, data):
    files = (sorted((data / "hololens" / kind).iterdir())[40] for kind in ("rgb", "depth"))
    color, sensor = read_pair(*files)
    lens = Camera(540, 360, 495.57, 495.48, 269.50, 169.19)
    depth = pipeline.process(color, sensor, Calibration(lens, lens, np.eye(4))).depth
    is_hole = (sensor == 0).astype(np.uint8)
    in_wide, in_any_gap = (
        cv2.morphologyEx(is_hole, cv2.MORPH_OPEN, np.ones((side, side))) > 0 for side in (17, 3)
    )
    assert np.isfinite(depth[(sensor == 0) & ~in_any_gap]).mean() > 0.8
    assert in_wide.sum() > 1000
    assert np.isnan(depth[in_wide]).all()
    assert (np.abs(1000 * depth[sensor > 0] / sensor[sensor > 0] - 1) < 0.02).mean() > 0.95


@pytest.mark.parametrize("frame", ["00", "45"])
def test_print_on_a_real_board_does_not_become_relief(pipeline, data, frame):
    folder = data / "printed_board"
    color, sensor = read_pair(folder / f"{frame}_color.jpg", folder / f"{frame}_depth.png")
    rows, columns = cv2.imread(str(folder / f"{frame}_board.png"), cv2.IMREAD_GRAYSCALE).nonzero()
    places = np.column_stack([rows, columns, np.ones_like(rows)])

    def distance_from_a_plane(depth):
        metres = depth[rows, columns].astype(float)  # a plane is linear in inverse depth
        return np.std(metres - 1 / (places @ np.linalg.lstsq(places, 1 / metres, rcond=None)[0]))

    ours = distance_from_a_plane(pipeline.process(color, sensor).depth)
    sensors = distance_from_a_plane(enlarged(sensor / 1000, 1280, 960))
    print(f"{1000 * ours:.2f} mm from a plane, against the sensor's {1000 * sensors:.2f}")
    assert ours <= sensors
