"""Rendered data, whose depth training takes as it is."""

import cv2
import numpy as np
import pytest
from support import ROOT
from support.scenes import blotchy_color

from spfnet_ros.datasets.examples import Example, Scene
from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.faults import sharpen_edges
from spfnet_ros.training.samples import Samples

STEEP = 0.025  # in log depth for each pixel, as on a distant floor


@pytest.mark.parametrize(("exact_depth", "least", "most"), [(True, 0.8, 1), (False, 0, 0.2)])
def test_only_exact_depth_keeps_the_slope_of_a_steep_floor(exact_depth, least, most):
    floor = np.tile(0.3 * np.exp(STEEP * np.arange(128, dtype=np.float32)), (128, 1))
    config = TrainingConfig(crop=64, generated_share=0, exact_depth=exact_depth)
    samples = Samples([Example(Scene(blotchy_color(128, 128), floor))], config, stream=0)
    slopes = [np.hypot(*np.gradient(samples[number].truth[0].numpy())) for number in range(12)]
    assert least <= np.isclose(slopes, STEEP, rtol=0.01).mean() <= most


def test_sharpening_moves_a_blend_onto_a_surface_and_leaves_holes():
    blurred = np.float32([[1, 1, 1.2, 2, 2, np.nan, 2]])
    np.testing.assert_array_equal(sharpen_edges(blurred), [[1, 1, 1, 2, 2, np.nan, 2]])


@pytest.fixture
def _path_tracing(monkeypatch):
    for library in ("mitsuba", "open3d", "pyoidn", "trimesh"):
        pytest.importorskip(library, exc_type=ImportError)
    monkeypatch.syspath_prepend(ROOT / "scripts" / "path_tracing")


@pytest.mark.usefixtures("_path_tracing")
def test_a_path_traced_view_has_the_same_outlines_in_colour_and_depth():
    import furnishing
    import views

    size, random, (x, y, _) = np.full(3, 3.0), np.random.default_rng(0), np.eye(3)
    white, black = np.full((2, 2, 3), 255, np.uint8), np.zeros(3, np.uint8)
    slats = [
        furnishing._sheet(np.array([left, 0.5, 1.5]), 0.1 * x, y, black, 1)
        for left in np.arange(1, 2, 0.2)
    ]
    parts = furnishing._shell(size, [white], lambda: white, random) + slats
    room = furnishing.Room(size, parts, np.array([(1.5, 1, 1.5)]), furnishing._rays_of(parts))
    offsets = []
    for color, depth in views.views_of(room, 256, 10, random):
        edges = [
            cv2.morphologyEx(np.float32(image), cv2.MORPH_GRADIENT, np.ones((3, 3)))
            for image in (color.mean(2), np.log(depth))
        ]
        offsets.append(cv2.phaseCorrelate(*edges)[0])
    assert len(offsets) > 2
    assert np.abs(np.median(offsets, 0)).max() < 0.2
