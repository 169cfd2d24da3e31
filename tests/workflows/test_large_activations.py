"""Checking language models: large values in their norms and products, int4 weights, and the cache that a step gets."""

import random
import shutil

import numpy as np
import onnx
import pytest
import rig
from folder_support import CAPTURE
from onnxscope.model.reader import read_model
from onnxscope.profiler.accuracy.precision import FLOAT32, Arithmetic
from onnxscope.workflows import api
from onnxscope.workflows.accuracy import check_accuracy, check_outputs
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.fixing import fix
from onnxscope.workflows.request import Request
from rewriting import int4_product, parse
from support import FOLDERS

BRIEFLY = {"prompt_tokens": 4, "new_tokens": 2}
NORMS = [
    "/model/layers.1/input_layernorm/SkipLayerNorm",
    "/model/layers.1/post_attention_layernorm/SkipLayerNorm",
    "/model/layers.2/final_norm_layernorm/SkipLayerNorm",
]


@pytest.fixture
def folder(tmp_path):
    """Its first layer adds values in the thousands to the residual stream."""
    folder = shutil.copytree(FOLDERS / "genai_dml", tmp_path / "large")
    model = onnx.load(folder / "model.onnx")
    scales = next(each for each in model.graph.initializer if "0.mlp.down_proj.MatMul.weight_scales" in each.name)
    scales.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(scales) * np.float16(500), scales.name))
    onnx.save(model, folder / "model.onnx")
    return folder


def names(report, nodes):
    return [report.graph.node[each].name for each in nodes]


def foreseen(report):
    return [names(report, each.nodes) for run in report.runs for each in run.findings if each.code == "known-fault"]


def test_fix_foresees_the_norms_that_directml_overflows_in_and_widens_only_those(folder, tmp_path):
    report = fix(Request(folder, ["dml-predicted"], **BRIEFLY), output=tmp_path / "new")
    assert foreseen(report) == [NORMS, NORMS]
    assert "Compute 3 norms in float32 instead of float16" in [each.text for each in report.fix.steps]
    assert [each.after.faults for each in report.fix.stages] == [0, 0]


@pytest.mark.parametrize(
    ("call", "opset", "overflows"),
    [
        ("y = LayerNormalization (x, scale)", 18, False),
        ("y = LayerNormalization <axis = 1> (x, scale)", 17, True),
        ("y = SimplifiedLayerNormalization (x, scale)", 13, True),
        ("y = InstanceNormalization (x, scale, scale)", 13, False),
    ],
)
def test_a_norm_is_measured_along_its_own_axes_and_about_its_mean_if_it_takes_that_off(
    tmp_path, call, opset, overflows
):
    text = f"g (float16[1, 2, 2] x) => (float16[1, 2, 2] y) {{ {call} }}"
    onnx.save(parse(text, opset, scale=np.ones(2, np.float16)), tmp_path / "m.onnx")
    np.savez(tmp_path / "x.npz", x=np.array([[[900, 901], [-900, -901]]], np.float16))
    report = check_outputs(Request(tmp_path / "m.onnx", ["dml-predicted"], inputs=[str(tmp_path / "x.npz")]))
    assert (bool(foreseen(report)), report.runs[0].skipped) == (overflows, [])


@pytest.mark.rig
def test_directml_is_led_to_the_norm_at_both_phases_and_from_its_tokens(folder):
    uncaptured = api.SessionSettings({CAPTURE: "0"})
    report = api.check(Request(folder, [rig.dml()], settings=uncaptured, **BRIEFLY))
    assert [run.accuracy.fault for run in report.runs] == ["overflow"] * 2
    blamed = [*(run.accuracy.first_divergent_node for run in report.runs), report.generations[0].agreement.node]
    assert names(report, blamed) == NORMS[:1] * 3


@pytest.mark.rig
def test_fix_cures_all_the_norms_on_directml_in_one_step(folder):
    outcome = fix(Request(folder, [rig.dml()], **BRIEFLY)).fix
    assert [each.id.partition(":")[0] for each in outcome.steps] == ["block-gather", "widen-norms"]
    assert [each.after.accuracy for each in outcome.stages] == ["match"] * 2


@pytest.mark.parametrize(("level", "precision"), [(0, "float32"), (2, "float16"), (3, "bfloat16"), (4, "int8")])
def test_int4_weights_are_held_to_the_type_that_the_product_may_compute_in(tmp_path, level, precision):
    proto = int4_product(random.Random(0), '""')
    proto.graph.node[0].attribute.append(onnx.helper.make_attribute("accuracy_level", level))
    onnx.save(proto, tmp_path / "m.onnx")
    assert Arithmetic(read_model(tmp_path / "m.onnx").graph, [], FLOAT32).overall.name == precision


@pytest.mark.parametrize(
    ("name", "is_given", "verdict"), [("past", False, "match"), ("past", True, "differs"), ("x", False, "differs")]
)
def test_the_whole_error_may_be_larger_only_on_a_random_cache(tmp_path, name, is_given, verdict):
    onnx.save(parse(f"g (float16[4, 8] {name}) => (float16[4, 8] y) {{ y = Neg ({name}) }}"), tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", past=np.ones((4, 8), np.float16))
    with Analysis(Request(tmp_path / "m.onnx", ["cpu"], inputs=[str(tmp_path / "in.npz")] * is_given)) as analysis:
        check_accuracy(analysis, run := analysis.add_run(analysis.targets[0]).place(), diagnose=False)
        run.undiagnosed = {each: value * np.float16(1.1) for each, value in run.undiagnosed.items()}
        check_accuracy(analysis, run, diagnose=False)
    assert run.result.accuracy.verdict == verdict


def test_a_decode_step_is_checked_on_the_cache_of_the_prompt():
    with Analysis(Request(FOLDERS / "genai_dml", ["cpu"], **BRIEFLY)) as analysis:
        for stage in (stages := analysis.stages()):
            check_accuracy(stage, stage.add_run(analysis.targets[0]).place())
    prefill, decode = (each.workload.baseline for each in stages)
    ids = {tensor.name: tensor.id for tensor in analysis.model.graph.tensors.values()}
    made, fed = prefill.expected[ids["present.1.key"]], decode.feeds[ids["past_key_values.1.key"]]
    np.testing.assert_allclose(fed, made, rtol=0.01, atol=0.01)


@pytest.mark.provider("webgpu")
def test_a_product_that_may_round_its_input_is_not_blamed_for_being_exact(tmp_path):
    """In the first row, one value of each block has weights of zero, and makes int8 coarse for the others."""
    codes = np.random.default_rng(0).integers(0, 256, (16, 2, 16), np.uint8)
    codes[:, :, 0] = 0x88
    call = "MatMulNBits <K = 64, N = 16, bits = 4, block_size = 32, accuracy_level = 4> (x, codes, scales)"
    text = f"g (float[1, 64, 64] x) => (float[1, 64, 16] y) {{ y = com.microsoft.{call} }}"
    onnx.save(parse(text, 17, codes=codes, scales=np.ones(32, np.float32)), tmp_path / "m.onnx")
    x = np.random.default_rng(1).standard_normal((1, 64, 64), np.float32)
    x[0, 0, ::32] = 60
    np.savez(tmp_path / "x.npz", x=x)
    [run] = check_outputs(Request(tmp_path / "m.onnx", ["webgpu"], inputs=[str(tmp_path / "x.npz")])).runs
    assert (run.accuracy.verdict, run.accuracy.precision) == ("match", "int8")
