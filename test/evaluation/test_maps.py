"""Maps from Open3D's TSDF fusion."""

import json
import runpy

import numpy as np
import pytest
from support import ROOT, bags
from support.moving import FINE, sliding_camera
from support.scenes import Panel, render, transform

try:
    import open3d
except ImportError as error:  # also for a missing system library, which importorskip would raise
    pytest.skip(f"needs Open3D: {error}", allow_module_level=True)

from spfnet_ros.evaluation.bags.agreement import Sight
from spfnet_ros.evaluation.bags.comparisons import Comparison, Trial
from spfnet_ros.evaluation.maps.builder import MapBuilder
from spfnet_ros.evaluation.maps.fusion import Volume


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
    depths = {"model": wall + 0.01, "half": half, "bent": bent, "blind": wall * np.nan}
    builder, seen = MapBuilder(0.01, 3, tmp_path), Comparison(color, FINE, depths)
    builder.add(Trial(seen, seen, wall, 0), np.eye(4))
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
def test_the_real_cabinets_map_is_better_than_the_plain_filters(data, noise):
    score_cabinet = runpy.run_path(str(ROOT / "scripts" / "score_maps.py"))["score_cabinet"]
    scores = score_cabinet(data, noise)[0]
    ours, plain = scores["ours"], scores["plain filter"]
    assert ours["stray"] < plain["stray"]
    assert ours["complete"] >= plain["complete"]
    assert ours["phantoms"] <= max(6, plain["phantoms"])
