"""A small convolutional block that every provider should take whole, and its answer without ONNX Runtime."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_CHANNELS, _SIDE = 16, 32


@dataclass
class KnownModel:
    path: Path
    inputs: Path
    expected: np.ndarray
    is_quantized: bool


def write_known_model(folder: Path, is_quantized: bool = False) -> KnownModel:
    """The quantized one has signed, symmetric scales, which every NPU takes. Both have the same `expected`."""
    random = np.random.default_rng(0)
    values = {
        "x": random.uniform(-1, 1, (1, _CHANNELS, _SIDE, _SIDE)),
        "w1": random.uniform(-0.15, 0.15, (_CHANNELS, _CHANNELS, 3, 3)),
        "w2": random.uniform(-0.15, 0.15, (_CHANNELS, _CHANNELS, 3, 3)),
    }
    values["first"] = _convolved(values["x"], values["w1"])
    values["positive"] = np.maximum(values["first"], 0)
    values["second"] = _convolved(values["positive"], values["w2"])
    values["y"] = values["second"] + values["x"]
    steps = (
        ("Conv", ["x", "w1"], "first"),
        ("Relu", ["first"], "positive"),
        ("Conv", ["positive", "w2"], "second"),
        ("Add", ["second", "x"], "y"),
    )
    nodes: list[onnx.NodeProto] = []
    constants: dict[str, np.ndarray] = {"zero": np.array(0, np.int8)} if is_quantized else {}
    read_as = {name: name for name in values}

    def round_to_bytes(name: str, source: str = "") -> None:
        """A weight has no `source`, and is stored in bytes."""
        scale = constants[f"{name}_scale"] = np.array(np.abs(values[name]).max() / 127, np.float32)
        read_as[name], rounding = name if name == "y" else f"{name}_rounded", [f"{name}_scale", "zero"]
        if source:
            nodes.append(helper.make_node("QuantizeLinear", [source, *rounding], [f"{name}_bytes"]))
        else:
            constants[f"{name}_bytes"] = np.round(values[name] / scale).astype(np.int8)
        nodes.append(helper.make_node("DequantizeLinear", [f"{name}_bytes", *rounding], [read_as[name]]))

    if is_quantized:
        for name, source in (("x", "x"), ("w1", ""), ("w2", "")):
            round_to_bytes(name, source)
    else:
        constants |= {name: values[name].astype(np.float32) for name in ("w1", "w2")}
    for op_type, inputs, output in steps:
        written = f"{output}_exact" if is_quantized else output
        nodes.append(helper.make_node(op_type, [read_as[name] for name in inputs], [written], output))
        if op_type == "Conv":
            nodes[-1].attribute.extend(map(helper.make_attribute, ("kernel_shape", "pads"), ([3, 3], [1] * 4)))
        if is_quantized:
            round_to_bytes(output, written)

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, values[name].shape) for name in "xy")
    stored = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "known", [x], [y], stored)
    known = KnownModel(folder / f"known{'-int8' * is_quantized}.onnx", folder / "x.npy", values["y"], is_quantized)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), known.path)
    np.save(known.inputs, values["x"].astype(np.float32))
    return known


def _convolved(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    padded = np.pad(image, ((0, 0), (0, 0), (1, 1), (1, 1)))
    return np.einsum("nchwij,ocij->nohw", np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3)), weights)
