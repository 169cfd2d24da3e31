"""ONNX Runtime deals the names of its reordering kernels anew in each session. Ours stay with their tensors."""

import numpy as np
import onnx
import pytest
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.passes import passes
from onnxscope.workflows.profiling import time_run
from onnxscope.workflows.request import Request
from support import parse_model

CHANNELS = [32, 96, 48, 112, 64, 80, 16]


@pytest.fixture
def model(tmp_path):
    """The CPU runs each Conv in a layout of its own, and must leave it for each Shrink."""
    steps = range(1, len(CHANNELS))
    body = " ".join(f"c{step} = Conv(x{step - 1}, w{step}) x{step} = Shrink(c{step})" for step in steps)
    proto = parse_model(f"g (float[1,32,4,4] x0) => (float[1,16,4,4] x{steps[-1]}) {{ {body} }}")
    for step in steps:
        weights = np.full((CHANNELS[step], CHANNELS[step - 1], 1, 1), 0.01, np.float32)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"w{step}"))
    onnx.save(proto, tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def reorders(kernels):
    if not (found := [kernel for kernel in kernels if kernel.op_type == "ReorderOutput"]):
        pytest.skip("This processor has no layout of its own for convolutions.")
    return found


def test_two_reports_name_their_kernels_alike(model):
    first, second = (passes(Request(model, ["cpu"])).runs[0] for _ in range(2))

    assert len(reorders(first.kernels)) == len(CHANNELS) - 1
    assert (first.kernels, first.passes, first.pass_analysis) == (second.kernels, second.passes, second.pass_analysis)


def test_a_profile_gives_each_kernel_its_own_tensor(model):
    with Analysis(Request(model, ["cpu"])) as analysis:
        run = analysis.add_run(analysis.targets[0]).place()
        time_run(run, 0.05, False)
    rows = reorders(run.result.timing.kernels)

    assert [row.id for row in rows] == [kernel.id for kernel in reorders(run.result.kernels)]
    assert [row.bytes for row in rows] == [2 * 4 * channels * 4 * 4 for channels in CHANNELS[1:]]
