"""Placement and causes on the real providers, against what each was seen to do."""

import pytest
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request
from support import EXPECTED, case

LOAD_FAILURES = {"custom_op": "com.example.Mystery", "external_data_missing": "external_data_missing.onnx.data"}


@pytest.mark.provider("qnn", "webgpu")
@pytest.mark.parametrize("name", EXPECTED)
def test_cpu_nodes_and_root_causes_are_those_seen(name):
    report = inspect(Request(case(name), ["qnn", "webgpu"]))

    assert [run.provider for run in report.runs] == ["qnn", "webgpu"]
    for run in report.runs:
        expected = EXPECTED[name][run.provider]
        assert [node.id for node in run.nodes] == [node.id for node in report.graph.nodes]
        if name in LOAD_FAILURES:
            assert run.error.stage == "load"
            assert LOAD_FAILURES[name] in run.error.message
            continue
        assert run.error is None
        assert all(node.path for node in run.nodes)
        assert "unknown" not in [cause.code for cause in run.causes]
        causes = {cause.id for cause in run.causes}
        assert all(node.cause in causes for node in run.nodes if node.device == "cpu")
        if "cpu_ops" in expected:
            assert sorted(node.op_type for node in run.nodes if node.device == "cpu") == expected["cpu_ops"]
        if "cause" in expected:
            assert run.causes[0].code == expected["cause"]
