"""Applying one rewrite to a small model, and checking that it still computes the same."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxscope.compiler.rewrites.editing.checks import Refusal
from onnxscope.compiler.rewrites.editing.draft import Draft
from onnxscope.compiler.rewrites.rewrite import Problem, all_rewrites
from onnxscope.model.graph import ModelInfo
from onnxscope.model.reader import Model, read_proto
from support import parse_model


def seeded(count=8):
    """Runs a test once per seed, with a `rng`. ONNXSCOPE_SEEDS multiplies the number of seeds."""
    seeds = range(count * int(os.environ.get("ONNXSCOPE_SEEDS", "1")))
    return pytest.mark.parametrize("rng", seeds, indirect=True)


def dims(shape):
    return f"[{','.join(map(str, shape))}]" if len(shape) else ""


def random_shape(rng, rank, low=1, high=4):
    return [rng.randint(low, high) for _ in range(rank)]


def normal(rng, shape, dtype=np.float32, scale=1.0):
    return np.asarray(np.random.default_rng(rng.getrandbits(32)).standard_normal(shape) * scale, dtype)


def integers(rng, shape, low, high, dtype=np.int64):
    return np.asarray(np.random.default_rng(rng.getrandbits(32)).integers(low, high, shape, endpoint=True), dtype)


def parse(text, opset=18, **constants):
    """Lists among `constants` become int64 initializers. Outputs may be declared as `float[]`."""
    proto = parse_model(text, opset, domains={"com.microsoft": 1})
    for name, value in constants.items():
        array = np.array(value, np.int64) if isinstance(value, list) else np.asarray(value)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return proto


def run(proto, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options, providers=["CPUExecutionProvider"])
    taken = {
        value.name: onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        for value in proto.graph.input
    }
    return session.run(None, {name: np.asarray(value, taken[name]) for name, value in feeds.items() if name in taken})


def rewrite(name, proto, variant=None, at=(), **problem):
    """The rewritten model and what was done. The problem is at the nodes of the op types `at`, or else at all."""
    model = read_proto(proto, Model(Path("model.onnx"), proto, Path(), None, ModelInfo("model")))
    nodes = [node.id for node in model.graph.nodes if not at or node.op_type in at]
    draft = Draft(model)
    change = all_rewrites()[name].apply(draft, Problem("unknown", nodes, **problem), variant)
    return draft.finish(), change


def same_after(name, proto, feeds, variant=None, tolerance=1e-5, **problem):
    """Asserts that the rewritten model is valid and gives the same outputs, and returns it."""
    result, _ = rewrite(name, proto, variant, **problem)
    onnx.checker.check_model(_with_ranks(result), full_check=True)
    assert [value.name for value in result.graph.output] == [value.name for value in proto.graph.output]
    for actual, expected in zip(run(result, feeds), run(proto, feeds), strict=True):
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol=tolerance, atol=tolerance)
    return result


def _with_ranks(proto):
    """The checker wants a shape on every output, which these models leave to inference."""
    copy = onnx.ModelProto.FromString(proto.SerializeToString())
    for value in list(copy.graph.output):
        if not value.type.tensor_type.HasField("shape"):
            copy.graph.output.remove(value)
    return copy


def refusal(name, proto, variant=None, **problem):
    with pytest.raises(Refusal) as caught:
        rewrite(name, proto, variant, **problem)
    return str(caught.value)


def ops(proto):
    return [node.op_type for node in proto.graph.node]


def int4_product(rng, more_inputs, **constants):
    call = (
        f'com.microsoft.MatMulNBits <K = 64, N = 16, bits = 4, block_size = 32> (x, codes, scales, "", {more_inputs})'
    )
    weights = {"codes": integers(rng, [16, 2, 16], 0, 255, np.uint8), "scales": normal(rng, [32], scale=0.1)}
    text = f"g (float[1, 3, 64] x) => (float[1, 3, 16] y) {{ [product] y = {call} }}"
    return parse(text, 17, **weights, **constants)


def int4_with_bias(rng):
    return int4_product(rng, '"", bias', bias=normal(rng, [16]))
