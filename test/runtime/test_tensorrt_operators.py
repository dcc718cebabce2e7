"""What is exported must be what TensorRT 10 lists, in onnx-tensorrt's docs/operators.md."""

import pytest

from spfnet_ros.network.export import export_graph, export_whole
from spfnet_ros.network.weights import find_weights, load_weights

onnx = pytest.importorskip("onnx")

# The part of that list which the network has needed so far.
FLOAT, NUMBER = {"FLOAT"}, {"FLOAT", "INT32", "INT64"}
LISTED = {
    operator: types
    for operators, types in (
        ("AveragePool Clip Conv Exp GridSample Log MaxPool Pow Reciprocal", FLOAT),
        ("Resize Sigmoid Softmax Sqrt Tanh", FLOAT),
        ("Abs Add DepthToSpace Div Greater IsNaN Less Max Min Mod Mul Neg Pad Sub", NUMBER),
        ("Equal Range ReduceMax ReduceMean ReduceMin ReduceSum Relu", NUMBER),
        ("Concat Constant ConstantOfShape Gather Identity Reshape Shape Slice", {*NUMBER, "BOOL"}),
        ("Expand Split Squeeze Transpose Unsqueeze Where", {*NUMBER, "BOOL"}),
        ("Cast", {*NUMBER, "BOOL", "UINT8"}),
        ("And Not Or", {"BOOL"}),
    )
    for operator in operators.split()
}


def at_scale_4(network):
    return export_whole(network, (4, 4))


def in_large_cells(network):
    return export_graph(network, in_large_cells=True)


@pytest.mark.parametrize(
    ("weights", "export"),
    [("", export_graph), ("", in_large_cells), ("bicubic", at_scale_4), ("", at_scale_4)],
)
def test_every_operator_and_type_is_listed(weights, export):
    model = onnx.load_from_string(export(load_weights(find_weights(weights))[0]))
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.input)}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    used = {
        (node.op_type, onnx.TensorProto.DataType.Name(types[name]))
        for node in graph.node
        # The last input of Resize is a shape, and not data.
        for name in (
            *node.input[: 3 if node.op_type == "Resize" else None],
            *node.output[: node.op_type in ("Cast", "Constant")],
        )
        if name in types
    }
    assert {(op, kind) for op, kind in used if kind not in LISTED.get(op, ())} == set()
    assert ("Conv", "FLOAT") in used
