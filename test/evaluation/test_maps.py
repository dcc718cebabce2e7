"""Maps from Open3D's TSDF fusion."""

import json
import runpy
import shutil
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from support import ROOT, bags
from support.misses import expect_miss
from support.moving import FINE, sliding_camera
from support.scenes import Panel, pinhole, render, transform

try:
    import open3d
except ImportError as error:  # also for a missing system library, which importorskip would raise
    pytest.skip(f"needs Open3D: {error}", allow_module_level=True)

from spfnet_ros import Calibration
from spfnet_ros.evaluation.bags.agreement import Sight
from spfnet_ros.evaluation.bags.comparisons import Comparison
from spfnet_ros.evaluation.maps import room_benchmark
from spfnet_ros.evaluation.maps.builder import MapBuilder
from spfnet_ros.evaluation.maps.fusion import Volume
from spfnet_ros.evaluation.maps.room_cameras import CAMERAS
from spfnet_ros.simulation.rooms.room import held_out_room


def test_a_slanted_wall_is_fused_where_it_stands():
    wall, pose = Panel(1.5, slope=(0.7, 0.5)), transform((0.1, 0.2, 0), (5, -10, 0))
    volume = Volume(voxel=0.01, reach=3)
    volume.add(Sight(render([wall], FINE, pose)[1], FINE, pose))
    x, y, z = volume.mesh().centres.T
    assert abs(np.mean(z - 0.7 * x - 0.5 * y - 1.5)) < 0.002  # half a pixel off would be 7 mm


def test_the_scores_of_maps_whose_faults_are_known(tmp_path):
    color, wall = render([Panel(1.003)], FINE)
    half, bent = wall.copy(), wall.copy()
    half[:, 80:], bent[:, 120:] = np.nan, 0.903
    depths = {
        "model": wall + 0.01,
        "nearest": wall,
        "half": half,
        "bent": bent,
        "blind": wall * np.nan,
    }
    builder, seen = MapBuilder(0.01, 3, tmp_path), Comparison(color, FINE, depths)
    builder.add(seen, wall, np.eye(4))
    scores = builder.finish().methods
    assert scores["model"] == pytest.approx((1, 1, 1, 1, 0), abs=0.02)
    assert scores["half"] == pytest.approx((0, 1, 0.51, 0.68, 0), abs=0.02)
    assert scores["bent"].stray == pytest.approx(40 * 120 * (0.903 / FINE.fx) ** 2, rel=0.1)
    assert scores["bent"].completeness == pytest.approx(0.76, abs=0.02)
    assert scores["blind"].f_score == 0


def test_the_command_writes_meshes_that_open_and_shows_them(run, tmp_path):
    bag = bags.write_ros2(tmp_path / "in", sliding_camera())
    maps = json.loads(run("eval", bag, "--map", "--json", "-o", ".").out)["map"]["methods"]
    assert maps["model"]["stray"] < 0.5 * maps["nearest"]["stray"]
    mesh = open3d.io.read_triangle_mesh(str(tmp_path / "spfnet_map_model.ply"))
    area = maps["model"]["stray"] / (1 - maps["model"]["precision"])
    assert mesh.get_surface_area() == pytest.approx(area, rel=1e-3)
    assert "TSDF fusion of 6 frames" in (tmp_path / "spfnet_report.html").read_text()
    assert "--map-range 0.5" in run("eval", bag, "--map", "--map-range", 0.5, status=1).err


def test_a_map_needs_poses(run, tmp_path):
    bag = bags.write_ros2(tmp_path / "in", bags.recording())
    assert "needs camera poses" in run("eval", bag, "--map", status=1).err


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_real_cabinets_map_is_better_than_the_plain_filters(data, noise, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")  # as Python does for a script that it runs
    score_cabinet = runpy.run_path(str(ROOT / "scripts" / "score_maps.py"))["score_cabinet"]
    scores = score_cabinet(data, noise)[0]
    ours, plain = scores["ours"], scores["plain filter"]
    assert ours["stray"] < 1.3 * plain["stray"]
    assert ours["complete"] >= plain["complete"] - 0.002
    assert ours["phantoms"] <= max(6, plain["phantoms"])
    is_better = ours["stray"] < plain["stray"] and ours["complete"] >= plain["complete"]
    expect_miss(is_better, "the plain filter leaves less stray surface")


needs_octomap = pytest.mark.skipif(not shutil.which("graph2tree"), reason="needs octomap-tools")


@pytest.fixture
def small_camera(monkeypatch):
    rig = Calibration(pinhole(320, 240), pinhole(80, 60), transform((0.02, 0, 0)))
    monkeypatch.setitem(CAMERAS, "tof", CAMERAS["tof"]._replace(rig=rig))
    return CAMERAS["tof"]


@needs_octomap
def test_the_true_depth_maps_a_room_without_fault_and_a_wrong_one_does_not(
    small_camera, monkeypatch
):
    def methods(shot, rig, _):
        truth = shot.truth
        return {
            "true": truth,
            "near": 0.85 * truth,
            "wide things": cv2.dilate(np.nan_to_num(truth, nan=9), np.ones((13, 13))),
        }

    monkeypatch.setattr(room_benchmark, "by_each_method", methods)
    room = held_out_room(1)
    shots = room_benchmark.take_shots(room, small_camera, 3, by_hand=True)
    true, near, wide = room_benchmark.map_room(
        room, small_camera.rig, shots, Mock()
    ).scores.values()
    assert true.phantoms == 0 < 500 < near.phantoms
    assert true.stray < 0.1 < 2 < near.stray
    assert near.completeness < 0.2 < 0.95 < true.completeness
    assert wide.thin_kept < 0.6 < 0.85 < true.thin_kept


@needs_octomap
def test_one_command_maps_rooms_by_each_method(run, small_camera, tmp_path):
    assert "Simulated" in run("maps", "--camera", "tof", "--rooms", 1, "--frames", 2).out
    found = json.loads((tmp_path / "spfnet_maps" / "maps.json").read_bytes())["tof"]
    assert list(found) == ["raw", "plain filter", "joint bilateral", "model", "true depth"]
    assert found["model"]["phantoms"] < found["raw"]["phantoms"] / 2
    assert cv2.imread(str(tmp_path / "spfnet_maps" / "tof.png")).shape == (480, 5 * 640, 3)
    cases = json.loads((tmp_path / "spfnet_maps" / "cases.json").read_bytes())
    assert cases["pole"]["kept"] > 0.5 > cases["blended cable"]["flying"]
    assert "phone, tof" in run("maps", "--camera", "kinect", status=1).err
