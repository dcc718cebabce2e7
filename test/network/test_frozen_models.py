"""The models that make SPFNet's maps."""

import numpy as np
import pytest
import torch
from support.datasets import box_scene

from spfnet_ros.errors import WeightsError
from spfnet_ros.network.papers.frozen_models import NormalModel, Segment, SegmentModel, paint

CPU = torch.device("cpu")


def write_model(path, shape):
    """Its first output has one plane, as a depth head's does. Its second is the image negated."""
    helper = pytest.importorskip("onnx.helper")
    pytest.importorskip("onnxruntime")
    nodes = [
        helper.make_node("ReduceMean", ["image"], ["depth"], axes=[1]),
        helper.make_node("Neg", ["image"], ["normals"]),
    ]
    shapes = {"image": shape, "depth": None, "normals": None}
    image, *outputs = (helper.make_tensor_value_info(name, 1, s) for name, s in shapes.items())
    graph, opset = (
        helper.make_graph(nodes, "normals", [image], outputs),
        helper.make_opsetid("", 13),
    )
    path.write_bytes(
        helper.make_model(graph, opset_imports=[opset], ir_version=8).SerializeToString()
    )
    return path


@pytest.mark.parametrize("shape", [(1, 3, 48, 80), ("n", 3, "h", "w")])
def test_a_normal_model_gets_rgb_at_its_own_size(tmp_path, shape):
    color, _ = box_scene()
    normals = NormalModel(write_model(tmp_path / "n.onnx", shape), CPU)(color)
    assert np.median(np.abs(normals + color / 255)) < 0.02


def test_an_unusable_normal_model_is_refused(tmp_path):
    with pytest.raises(WeightsError, match="does not take 1x3xHxW"):
        NormalModel(write_model(tmp_path / "n.onnx", (1, 48, 80, 3)), CPU)(box_scene()[0])
    with pytest.raises(WeightsError, match=r"absent\.onnx is not an ONNX model"):
        NormalModel(tmp_path / "absent.onnx", CPU)


def test_small_segments_lie_on_top_and_a_near_copy_is_dropped():
    small, large, copy = -torch.ones(3, 20, 20)
    small[4:8, 4:8] = large[:12] = copy[:13] = 1
    levels = paint([Segment(0.9, copy), Segment(0.99, small), Segment(0.95, large)], (40, 40))
    assert len(np.unique(levels)) == 3
    assert 0 != levels[12, 12] != levels[2, 2] != 0
    assert not levels[24:].any()


@pytest.mark.slow
def test_sam_outlines_a_box():
    pytest.importorskip("transformers")
    color, depth = box_scene(size=(320, 240))
    levels = SegmentModel("facebook/sam-vit-base", CPU)(color)
    on_box = levels == np.median(levels[depth < 2])
    assert (on_box != (depth < 2)).mean() < 0.01
