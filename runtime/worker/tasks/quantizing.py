"""Running ONNX Runtime's quantizer. It needs onnx, which the app's own runtime has and others may lack."""

import os
from typing import Any

import numpy as np

from ..host import Host
from ..messages import Quantize
from . import perform

_MOST_INLINE_BYTES = 2**31 - 2**26
_SMALLEST_RANGE = 1e-6


@perform.register
def _quantize(task: Quantize, host: Host) -> None:
    import onnx
    from onnx import numpy_helper
    from onnxruntime.quantization import QDQQuantizer, QuantType
    from onnxruntime.quantization.calibrate import CalibrationMethod, TensorsData

    def typed(override: dict[str, Any]) -> dict[str, Any]:
        readers = {"quant_type": QuantType.__getitem__, "convert": typed, "recv_nodes": set}
        return {key: readers[key](value) if key in readers else value for key, value in override.items()}

    settings, model = task.settings, onnx.load(task.model, format="protobuf", load_external_data=False)
    for tensor in _stored(model.graph):
        _load(tensor, task.weights_dir)
    producer, metadata = (model.producer_name, model.producer_version), len(model.metadata_props)
    # The model has its types. Without this mark, the quantizer would save a copy to infer them.
    model.metadata_props.add(key="onnx.infer", value="onnxruntime.quant")
    # The quantizer would give an input that is also an output a second source, and so make a cycle.
    outputs, inputs = list(model.graph.output), {each.name for each in model.graph.input}
    _set_outputs(model.graph, [each for each in outputs if each.name not in inputs])
    ranges: Any = {name: (np.float32(low), np.float32(high)) for name, (low, high) in settings.ranges.items()}
    quantizer = QDQQuantizer(
        model,
        per_channel=False,
        reduce_range=False,
        weight_qType=QuantType.QInt8,
        activation_qType=QuantType[settings.activation_type],
        tensors_range=TensorsData(CalibrationMethod.MinMax, ranges),
        nodes_to_quantize=settings.nodes,
        nodes_to_exclude=[],
        op_types_to_quantize={node.op_type for node in model.graph.node},
        extra_options={
            "ActivationSymmetric": settings.is_symmetric,
            "MinimumRealRange": _SMALLEST_RANGE,
            "TensorQuantOverrides": {name: [typed(each)] for name, each in settings.overrides.items()},
            "UseQDQContribOps": settings.needs_contributed_ops,
        },
    )
    host.enter("load")
    quantizer.quantize_model()
    host.enter("load")
    _set_outputs(model.graph, outputs)
    quantizer.model.topological_sort()
    # Only afterwards, since it is for signed weights alone that the quantizer keeps a bias within 32 bits.
    for tensor in _signed_weights(model.graph) if settings.has_unsigned_weights else ():
        tensor.CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(tensor).view(np.uint8) ^ np.uint8(128), tensor.name)
        )
    del model.metadata_props[metadata:]
    model.producer_name, model.producer_version = producer
    is_large = sum(len(tensor.raw_data) for tensor in _stored(model.graph)) > _MOST_INLINE_BYTES
    onnx.save(model, task.save_to, save_as_external_data=is_large, location=f"{task.save_to}.data")


def _set_outputs(graph: Any, outputs: list[Any]) -> None:
    del graph.output[:]
    graph.output.extend(outputs)


def _signed_weights(graph: Any) -> list[Any]:
    """With their zero points."""
    signed = {each.name: each for each in graph.initializer if each.data_type == each.INT8}
    steps = (node for node in graph.node if node.op_type == "DequantizeLinear" and node.input[0] in signed)
    return [signed[name] for node in steps for name in (node.input[0], node.input[2])]


def _stored(graph: Any) -> list[Any]:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    inner = [tensor for each in attributes if each.HasField("g") for tensor in _stored(each.g)]
    return [*graph.initializer, *(each.t for each in attributes if each.HasField("t")), *inner]


def _load(tensor: Any, folder: str) -> None:
    """The app has checked where references point. onnx's own loader refuses files that have a second name."""
    if place := {entry.key: entry.value for entry in tensor.external_data}:
        with open(os.path.join(folder, place["location"]), "rb") as file:
            file.seek(int(place["offset"]))
            tensor.raw_data = file.read(int(place["length"]))
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
