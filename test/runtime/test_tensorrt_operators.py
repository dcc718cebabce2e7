"""What is exported must be what TensorRT 10 lists, in onnx-tensorrt's docs/operators.md."""

import pytest

from spfnet_ros.network.spfnet_d.export import export_trunk, export_whole
from spfnet_ros.network.weights import find_weights, load_weights

onnx = pytest.importorskip("onnx")

# The part of that list which the network has needed so far.
FLOAT, NUMBER = {"FLOAT"}, {"FLOAT", "INT32", "INT64"}
LISTED = {
    operator: types
    for operators, types in (
        ("AveragePool Clip Conv Exp Log MaxPool Resize Sigmoid Softmax Sqrt Tanh", FLOAT),
        ("Abs Add DepthToSpace Div Greater IsNaN Less Max Min Mod Mul Neg Pad Sub", NUMBER),
        ("ReduceMax ReduceMean ReduceMin ReduceSum", NUMBER),
        ("Concat Constant ConstantOfShape Gather Identity Reshape Shape Slice", {*NUMBER, "BOOL"}),
        ("Split Squeeze Transpose Unsqueeze Where", {*NUMBER, "BOOL"}),
        ("Cast", {*NUMBER, "BOOL", "UINT8"}),
        ("And Not Or", {"BOOL"}),
    )
    for operator in operators.split()
}


@pytest.mark.parametrize(
    ("weights", "export"),
    [("", export_trunk), ("bicubic", export_trunk), ("", lambda n: export_whole(n, (4, 4)))],
)
def test_every_operator_and_type_is_listed(weights, export):
    model = onnx.load_from_string(export(load_weights(find_weights(weights))[0]))
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.input)}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    used = {
        (node.op_type, onnx.TensorProto.DataType.Name(types[name]))
        for node in graph.node
        for name in (*node.input, *node.output[: node.op_type in ("Cast", "Constant")])
        if name in types
    }
    assert {(op, kind) for op, kind in used if kind not in LISTED.get(op, ())} == set()
    assert ("Conv", "FLOAT") in used
