"""A float16 version within an error budget."""

import numpy as np
import onnx
import pytest
from onnxscope.model.saving import save_model, saved_bytes
from onnxscope.resources.samples.generate import Builder
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.request import Request
from onnxscope.workflows.search.halving import Halver
from onnxscope.workflows.search.judging import Judge
from rewriting import parse


def between_products(middle, path):
    b = Builder()
    x = b.op("MatMul", b.input("x", [8, 64]), b.weight(64, 64, spread=0.125))
    x = b.op("Relu", b.op("MatMul", middle(b, x), b.weight(64, 64, spread=0.125)))
    b.op("MatMul", x, b.weight(64, 64, spread=0.125))
    onnx.save(b.finish("y", [8, 64]), path)
    return path


def overflowing(b, x):
    large = b.op("Mul", x, b.constant("gain", 3000))
    return b.op("Div", b.op("Pow", large, b.constant("two", 2)), b.constant("loss", 60000))


def cancelling(b, x):
    return b.op("Sub", b.op("Add", x, b.constant("offset", 500)), b.constant("offset", 500))


def halve(path, provider="cpu", max_error=0.005, **arguments):
    with Analysis(Request(path, [provider])) as analysis:
        judge = Judge(analysis, [analysis.add_run(analysis.targets[0]).place()], [])
        judge.fidelity.prepare(judge.original)
        halved = Halver(judge, max_error).convert(judge.original, **arguments)
    return halved, {analysis.model.graph.node[node].op_type: why for node, why in halved.kept.items()}


def test_a_tame_model_is_halved_whole_and_its_size_is_known(tmp_path):
    path = between_products(lambda b, x: x, tmp_path / "m.onnx")
    halved, kept = halve(path)
    assert not kept and not halved.distance.objection
    assert 1e-4 < halved.distance.error < 2e-3  # The CPU's own float16 kernels would hide most of it.
    save_model(halved.candidate.proto, tmp_path, tmp_path / "half.onnx")
    size = (tmp_path / "half.onnx").stat().st_size
    assert size < 0.55 * path.stat().st_size
    assert np.isclose(saved_bytes(halved.candidate.proto, tmp_path), size, rtol=0.02)


def test_nodes_that_overflow_stay_in_float32(tmp_path):
    halved, kept = halve(between_products(overflowing, tmp_path / "m.onnx"))
    assert kept == {"Pow": "overflow", "Div": "overflow"} and not halved.distance.objection


def test_an_overflow_in_the_branch_that_a_flag_does_not_take_by_default_is_found(tmp_path):
    text = """g (float[4,32] x, bool flag) => (float[4,32] y) {
        p = MatMul(x, w)
        y = If(flag) <then_branch = tame () => (float[4,32] a) { a = Tanh(p) },
                      else_branch = wild () => (float[4,32] b) { l = Mul(p, k)  s = Mul(l, l)  b = Sqrt(s) }> }"""
    weight = np.random.default_rng(0).normal(size=(32, 32)).astype("f")
    onnx.save(parse(text, w=weight, k=np.float32(1000)), tmp_path / "m.onnx")
    halved, kept = halve(tmp_path / "m.onnx")
    assert kept.keys() == {"Mul", "Sqrt"} and not halved.distance.objection


def test_nodes_that_lose_most_stay_in_float32(tmp_path):
    path = between_products(cancelling, tmp_path / "m.onnx")
    halved, kept = halve(path)
    assert kept == {"Add": "error", "Sub": "error"} and halved.distance.error < 0.005
    unsearched, kept = halve(path, search=False)
    assert not kept and "over the limit of 0.5%" in unsearched.distance.objection


def test_a_budget_that_cannot_be_met_is_said_to_be_missed(tmp_path):
    halved, _ = halve(between_products(lambda b, x: x, tmp_path / "m.onnx"), max_error=1e-6)
    assert halved.distance.objection and halved.distance.error > 1e-6


@pytest.mark.provider("webgpu")
def test_nodes_with_no_float16_kernel_stay_in_float32(tmp_path):
    def recurrent(b, x):
        steps = b.op("Reshape", x, b.constant("steps", [8, 1, 64], np.int64))
        states = b.op("GRU", steps, b.weight(1, 192, 64, spread=0.1), b.weight(1, 192, 64, spread=0.1), hidden_size=64)
        return b.op("Reshape", states, b.constant("rows", [8, 64], np.int64))

    halved, kept = halve(between_products(recurrent, tmp_path / "m.onnx"), "webgpu")
    assert kept == {"GRU": "provider"} and not halved.candidate.runs[0].stray_nodes
