"""Holding a newer ONNX Runtime's basic passes to what those of onnxruntime-directml 1.24 do."""

import onnx

from ...model.protos import all_graphs, copy_of

_COMPARED_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.INT64)


def idle_passes(opset: int) -> list[str]:
    """Those that do not know the operators of this opset there."""
    return ["ReshapeFusion"] if opset >= 19 else []


def with_twins_kept_apart(proto: onnx.ModelProto) -> onnx.ModelProto:
    """There, two nodes are merged only if their tensor attributes are single numbers in raw form.

    An attribute whose name begins with two underscores is legal on any node, and makes the rest differ.
    """
    proto = copy_of(proto)
    nodes = (node for graph in all_graphs(proto.graph) for node in graph.node if node.op_type != "Constant")
    for index, node in enumerate(nodes):
        tensors = (attribute.t for attribute in node.attribute if attribute.HasField("t"))
        if not all(each.raw_data and each.dims == [1] and each.data_type in _COMPARED_TYPES for each in tensors):
            node.attribute.append(onnx.helper.make_attribute("__apart", index))
    return proto
