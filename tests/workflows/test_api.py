"""The public API, used as a script would use it."""

import inspect
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxscope.runtime.default_provider import remember_default
from onnxscope.runtime.results import ProviderStatus
from onnxscope.workflows import api
from onnxscope.workflows.arguments import checked_request
from support import case, write_model


def request(name, *providers, **more):
    return api.Request(case(name), list(providers), **more)


@pytest.fixture(scope="module")
def fallback():
    return api.inspect(request("opset_gap", "dml-predicted"))


def test_the_docs_list_exactly_the_public_names():
    pages = (path.read_text(encoding="utf-8") for path in (Path(__file__).parents[2] / "docs").glob("*.md"))
    (table,) = (table for page in pages for table in page.split("\n\n") if "\n| `Request(" in table)
    first_cells = "".join(row.split("|")[1] for row in table.strip().splitlines())

    assert sorted(re.findall(r"`(\w+)[^`]*`", first_cells)) == sorted(api.__all__)


def test_every_public_function_is_called_by_a_test():
    functions = {name for name in api.__all__ if inspect.isfunction(getattr(api, name))}
    tests = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parents[1].rglob("test_*.py"))
    assert functions <= set(re.findall(r"\bapi\.(\w+)\(", tests))


def test_inspect_names_what_falls_back_and_why(fallback):
    (run,) = fallback.runs

    assert isinstance(fallback, api.Report)
    assert [node.op_type for node in run.nodes if node.path == "fallback"] == ["GridSample"]
    assert [cause.code for cause in run.causes] == ["opset"]
    assert (run.passes, run.timing, run.accuracy) == (None, None, None)


def test_the_callers_mistake_is_raised_and_a_providers_failure_is_recorded():
    with pytest.raises(api.InputError, match="no provider called 'abacus'"):
        api.inspect(request("clean_cnn", "abacus"))
    assert api.inspect(request("custom_op", "cpu")).runs[0].error.stage == "load"


def test_passes_follows_the_settings(tmp_path):
    text = "g (float[4] x) => (float[4] y) { a = Relu(x) b = Identity(a) y = Neg(b) }"
    model = write_model(tmp_path / "model.onnx", text)
    (optimized,) = api.passes(api.Request(model, ["cpu"])).runs
    (untouched,) = api.passes(api.Request(model, ["cpu"], settings=api.SessionSettings(level="none"))).runs

    assert len(optimized.passes) > len(untouched.passes)
    assert sorted(kernel.op_type for kernel in optimized.kernels) == ["Neg", "Relu"]
    assert sorted(kernel.op_type for kernel in untouched.kernels) == ["Identity", "Neg", "Relu"]


def test_profile_times_the_model_at_the_size_asked_for():
    report = api.profile(request("dynamic_batch", "cpu", dims={"batch": 3}))
    (run,) = report.runs

    assert [(each.name, each.value) for each in report.model.dimensions] == [("batch", 3)]
    assert run.error is None
    assert run.timing.median_ms > 0
    assert "Conv" in " ".join(kernel.op_type for kernel in run.timing.kernels)


def test_compare_puts_a_lone_provider_beside_the_cpu():
    report = api.compare(request("opset_gap", "dml-predicted"))

    assert sorted(run.provider for run in report.runs) == ["cpu", "dml-predicted"]
    assert len(report.comparison.entries) == 2


def test_check_fails_only_on_what_is_forbidden(fallback, tmp_path):
    def failures(report):
        return [finding.text for finding in report.runs[0].findings if finding.severity == "error"]

    asked = request("opset_gap", "dml-predicted")
    api.export(fallback, tmp_path / "baseline.json")

    assert failures(api.check(asked, baseline=str(tmp_path / "baseline.json"))) == []
    assert len(failures(api.check(asked, no_fallback=True))) == 1
    (over_budget,) = failures(api.check(request("clean_cnn", "cpu"), budget_ms=1e-6))
    assert "budget" in over_budget


def test_fix_writes_a_model_that_no_longer_falls_back(tmp_path):
    report = api.fix(request("opset_gap", "dml-predicted"), str(tmp_path / "fixed.onnx"))

    assert report.fix.steps
    (run,) = api.inspect(api.Request(tmp_path / "fixed.onnx", ["dml-predicted"])).runs
    assert run.error is None
    assert {node.device for node in run.nodes if node.op_type == "GridSample"} == {"gpu"}


def test_reduce_keeps_only_the_node_at_fault(tmp_path):
    report = api.reduce(request("opset_gap", "dml-predicted"), str(tmp_path / "small.onnx"), keep_names=True)
    (original,) = (node for node in onnx.load(case("opset_gap")).graph.node if node.op_type == "GridSample")

    assert report.reduction.fault == "fallback"
    assert [node.name for node in onnx.load(tmp_path / "small.onnx").graph.node] == [original.name]


def test_export_writes_the_form_that_the_name_asks_for(fallback, tmp_path):
    api.export(fallback, str(tmp_path / "report.html"))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")

    assert page.lower().startswith("<!doctype html>")
    assert "GridSample" in page
    with pytest.raises(api.InputError, match="End it with one of"):
        api.export(fallback, tmp_path / "report.docx")


def test_load_report_gives_back_what_was_exported(fallback, tmp_path):
    api.export(fallback, tmp_path / "report.json")

    assert api.load_report(str(tmp_path / "report.json")).model_dump() == fallback.model_dump()
    with pytest.raises(api.InputError, match=r"absent\.json"):
        api.load_report(tmp_path / "absent.json")


@pytest.mark.parametrize("function", [api.inspect, api.check, api.passes])
def test_with_no_provider_the_command_lines_default_is_used(home, function):
    remember_default([ProviderStatus("cpu", "CPU", "cpu", available=True, evidence="hardware")])
    asked = request("custom_op")
    (run,) = function(asked).runs

    assert (run.provider, run.error.stage) == ("cpu", "load")
    assert asked.providers == []


def test_arguments_are_taken_as_a_script_would_write_them(tmp_path):
    model = write_model(tmp_path / "model.onnx", "g (float[n] x, float[m] z) => (float[n] y) { y = Relu(x) }")
    np.save(tmp_path / "z.npy", np.float32([1, 2]))
    settings = api.SessionSettings({"session.intra_op.allow_spinning": False}, "ALL", "ConstantFolding")
    for inputs in (tmp_path / "z.npy", (tmp_path / "z.npy",), {"z": tmp_path / "z.npy"}):
        asked = api.Request(str(model), "cpu", {"n": np.int64(3)}, None, inputs, settings, seed=np.uint8(1))
        assert checked_request(asked).inputs[0].endswith("z.npy")
    report = api.check(asked, budget_ms=np.float32(1e6))
    api.export(report, tmp_path / "report.json")

    (run,) = api.load_report(tmp_path / "report.json").runs
    assert (run.provider, run.error, run.sizes) == ("cpu", None, {"n": 3, "m": 2})
    assert run.settings == api.SessionSettings({"session.intra_op.allow_spinning": "0"}, "all", ["ConstantFolding"])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model": None}, "request.model"),
        ({"model": onnx.ModelProto()}, "request.model"),
        ({"providers": [("cpu", {})]}, "request.providers.0"),
        ({"dims": {"batch": 1.5}}, "request.dims.batch"),
        ({"dims": {"batch": -1}}, "batch"),
        ({"run_dims": {"batch": 10**30}}, "batch"),
        ({"run_dims": ["batch=1"]}, "request.run_dims"),
        ({"inputs": {"x": np.zeros(3)}}, "numpy.savez"),
        ({"settings": {"level": "all"}}, "SessionSettings"),
        ({"settings": api.SessionSettings(level="fast")}, "request.settings.level should be 'none'"),
        ({"settings": api.SessionSettings(options={"a": None})}, "request.settings.options.a"),
        ({"custom_op_libraries": "absent.so"}, "absent.so does not exist"),
        ({"timeout": float("nan")}, "timeout"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_wrong_field_is_named(fields, message):
    with pytest.raises(api.InputError, match=message):
        api.inspect(replace(request("dynamic_batch", "cpu"), **fields))


def test_a_wrong_argument_is_named():
    asked = request("clean_cnn", "cpu")
    for name, call in {
        "Request": lambda: api.profile("model.onnx"),
        "budget_ms": lambda: api.check(asked, budget_ms="soon"),
        "output": lambda: api.fix(asked, None),
        "report": lambda: api.export("report.json", "report.html"),
        "path": lambda: api.load_report(3),
    }.items():
        with pytest.raises(api.InputError, match=name):
            call()
