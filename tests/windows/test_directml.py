"""The real DirectML, Windows ML and OpenVINO: on Windows, or through the rig."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import rig
from directml_support import placing, recorded
from onnxscope.model.errors import InputError
from onnxscope.model.inputs.generation import make_inputs
from onnxscope.model.inputs.loading import load_inputs
from onnxscope.resources import resource
from onnxscope.runtime.availability import check_provider
from onnxscope.runtime.execution import run_model
from onnxscope.workflows.windows_ml import describe_catalog, download_provider
from support import EXPECTED, case, case_inputs

pytestmark = pytest.mark.rig

# Plain ONNX Runtime refuses the first for its names alone, and 1.30 has mended the second.
LOADS_AFTER_ALL = {"dml": ["duplicate_names"], "winml": ["duplicate_names", "grouped_conv_transpose"]}
# A branch not taken and a loop make the fused graphs that run differ from those that there are.
FUSED_GRAPHS = {"if_fallback": 2, "loop_fallback": 2}
# All cases take minutes on the rig, so they run only with ONNXSCOPE_ALL_CASES=1. test_recorded.py covers them all.
SAMPLE = {
    "dml": ["opset_gap", "shape_arithmetic", "loop_fallback", "matmul_5d", "string_input"],
    "winml": ["random_op", "symbolic_dims", "grouped_conv_transpose"],
}


def seen(run):
    if run.error:
        return {"fails": run.error.stage}
    return {
        "cpu_ops": sorted(node.op_type for node in run.nodes if node.device == "cpu"),
        "fused_graph_events": sum(kernel.compiled for kernel in run.kernels),
        "causes": [cause.code for cause in run.causes if cause.path != "slow"],
    }


@pytest.mark.parametrize("build", ["dml", "winml"])
def test_cases_are_placed_as_was_seen(build):
    with placing(rig.dml(build)) as place:
        runs = {
            name: place(case(name)) for name in (EXPECTED if os.environ.get("ONNXSCOPE_ALL_CASES") else SAMPLE[build])
        }

    for name, run in runs.items():
        expected, found = EXPECTED[name]["dml"], seen(run)
        expected = expected | ({"fused_graph_events": FUSED_GRAPHS[name]} if name in FUSED_GRAPHS else {})
        if name in LOADS_AFTER_ALL[build]:
            expected = {"cpu_ops": []}
        if "cause" in expected:
            assert found["causes"][0] == expected["cause"], name
        for key in ("fails", "cpu_ops", "fused_graph_events"):
            assert key not in expected or found.get(key) == expected[key], (name, key, run.error)
        assert "unknown" not in [cause.code for cause in run.causes], name
        if name in recorded("outcomes"):
            assert [f"{n.op_type} {n.device} {n.path}" for n in run.nodes] == recorded("outcomes")[name]["nodes"], name
        assert "fails" not in expected or run.error.node or "missing" in run.error.message, name


def test_an_adapter_is_chosen_by_name_and_computes_what_the_cpu_does():
    spec = rig.dml()
    name = check_provider(spec).environment.adapter
    with placing(f"{spec},adapter={name[:5].upper()}") as place:
        run = place(case("int64_mask"))
        placer = place.study.placer(run)
        feeds = make_inputs(placer.model, load_inputs(placer.model, case_inputs("int64_mask")), 0)
        on_gpu, on_cpu = (run_model(place.worker, placer.model_file, feeds, cpu_only=each) for each in (False, True))

    assert run.environment.adapter == name
    for tensor, value in on_cpu.items():
        np.testing.assert_allclose(on_gpu[tensor], value, atol=1e-5)
    assert f"It offers 0: {name}" in check_provider(f"{spec},adapter=no such adapter").reason


def test_windows_ml_lists_its_catalog_and_what_each_policy_picks():
    runtime = rig.dml("winml").partition("@")[2]

    catalog = describe_catalog(runtime)

    assert len(catalog.providers) >= 7
    picks = {pick.policy: pick for pick in catalog.policies}
    assert (picks["PREFER_CPU"].device, picks["PREFER_GPU"].device) == ("cpu", "gpu")
    if sys.platform != "win32":  # The rig's catalog is empty, so nothing is downloaded.
        with pytest.raises(InputError, match="does not offer"):
            download_provider("qnn", runtime)


def test_intels_compiler_places_a_model_without_the_chip():
    spec = rig.dml("winml").replace("dml", "openvino", 1)
    if sys.platform == "win32" and not check_provider(spec).available:
        pytest.skip("onnxruntime-ep-openvino is not installed")
    with placing(f"{spec},chip=panther-lake") as place:
        run, unpinned = place(case("external_data")), place(case("dynamic_batch"))
        refusal = place.worker.why_cannot_run()

    assert (run.evidence, run.environment.adapter) == ("compiled", "Panther Lake NPU")
    assert {(node.device, node.path) for node in run.nodes} == {("npu", "fast")}
    assert "needs fixed shapes" in unpinned.error.message
    assert "nothing runs" in refusal


def test_the_rule_table_is_what_the_script_makes_of_the_wheel(tmp_path):
    rig.dml()
    script = shutil.copy(rig.ROOT / "scripts" / "update_dml_rules.py", tmp_path)
    python = sys.executable if sys.platform == "win32" else rig.winpy()
    subprocess.run([python, script, "rules.json"], cwd=tmp_path, check=True, input=b"", capture_output=True)

    made, kept = (
        json.loads(path.read_text()) for path in (tmp_path / "rules.json", resource("rules", "directml.json"))
    )
    assert made["kernels"] == kept["kernels"]
