"""Saving a compiled model, and opening one."""

import shutil
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnxscope.compiler.findings.compiling import compiling_findings
from onnxscope.model.errors import InputError
from onnxscope.model.graph import ModelInfo
from onnxscope.model.reader import read_model
from onnxscope.runtime.session import Session
from onnxscope.runtime.targets import resolve_target
from onnxscope.runtime.worker.messages import Assignment
from onnxscope.workflows import api
from onnxscope.workflows.compiling import save_compiled
from onnxscope.workflows.request import Request
from support import write_model

X = np.array([[0, 1, 2, -1]], np.float32)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A folder with a model, compiled into one file and into two. Part of it is left to the CPU."""
    folder, target = tmp_path_factory.mktemp("compiled"), resolve_target("qnn")
    path = write_model(folder / "m.onnx", "g (float[1,4] x) => (float[1,4] y) { a = Abs(x)\n y = Cosh(a) }")
    proto = onnx.load(path)
    with target.start_worker() as worker:
        session = Session(worker, target, proto, folder)
        one, two = (
            save_compiled(session, proto, folder / f"{name}.onnx", [path], name == "one") for name in ("one", "two")
        )
        with pytest.raises(InputError, match="would overwrite the original"):
            save_compiled(session, proto, path, [path])
        (folder / "taken.onnx.bin").write_text("another file")
        with pytest.raises(InputError, match="is another file"):
            save_compiled(session, proto, folder / "taken.onnx", [path], embeds=False)
        yield folder, session, one, two


@pytest.mark.provider("qnn")
def test_a_compiled_model_stands_alone_or_with_its_side_file_and_gives_the_same_answer(compiled):
    folder, session, one, two = compiled
    assert [each.name for each in (*one.files, *two.files)] == ["one.onnx", "two.onnx", "two.onnx.bin"]
    assert not (folder / "taken.onnx").exists() and min(one.cold_ms, one.cached_ms, two.cached_ms) > 0
    for result in (one, two):
        model = read_model(result.files[0])
        assert model.info.compiled_for.execution_provider == "QNNExecutionProvider"
        assert [model.graph.tensors[each].name for each in (*model.graph.inputs, *model.graph.outputs)] == ["x", "y"]
        outputs = Session(session.worker, session.target, model.proto, model.weights_dir).run(
            {model.graph.inputs[0]: X}
        )
        np.testing.assert_allclose(*outputs.values(), np.cosh(X), atol=0.01)


@pytest.mark.provider("qnn")
def test_a_model_in_several_compiled_parts_keeps_its_outputs_apart(compiled, tmp_path):
    text = """g (float[1,4] x, float[1,4] t0) => (float[1,4] z, float[1,4] "/y:0", float[1,4] t2) {
        z = Sub(x, t0)  t2 = Abs(x)  [n0] c = Cosh(t2)  "/y:0" = Neg(c) }"""
    proto, session = onnx.load(write_model(tmp_path / "m.onnx", text)), compiled[1]
    model = read_model(save_compiled(session, proto, tmp_path / "out.onnx", []).files[0])
    assert [node.op_type for node in model.graph.nodes].count("EPContext") == len(model.graph.node) - 1 == 2
    ids = {tensor.name: tensor.id for tensor in model.graph.tensors.values()}
    outputs = session.with_model(model.proto).run({ids["x"]: X, ids["t0"]: 3 * X})
    for name, expected in {"z": -2 * X, "/y:0": -np.cosh(X), "t2": abs(X)}.items():
        np.testing.assert_allclose(outputs[ids[name]], expected, atol=0.01)


def edited(source, path, **attributes):
    proto = onnx.load(source)
    for attribute in (each for node in proto.graph.node for each in node.attribute if each.name in attributes):
        attribute.s = attributes[attribute.name].encode()
    onnx.save(proto, path)
    return path


@pytest.mark.provider("qnn")
def test_a_compiled_model_is_placed_on_its_provider_and_blames_the_choice_of_another(compiled):
    report = api.inspect(Request(compiled[0] / "two.onnx", ["qnn", "cpu"]))
    own, other = report.runs
    assert report.model.compiled_for.side_files == ["two.onnx.bin"] and not report.model.faults
    assert not own.error and not own.skipped and "compiled-model" in [each.code for each in own.findings]
    assert [each.path for each in own.nodes] == ["fast", "fallback"]
    assert "onnxscope fix" not in own.causes[0].advice + own.verdict.next_step
    assert other.error.blame == "settings" and "-p qnn" in other.error.blame_reason


@pytest.mark.provider("qnn")
@pytest.mark.parametrize(("changes", "blame"), [({}, "file"), ({"ep_sdk_version": "v1.2.3"}, "machine")])
def test_a_program_that_does_not_load_is_blamed_by_its_sdk(compiled, tmp_path, changes, blame):
    path = edited(compiled[0] / "two.onnx", tmp_path / "two.onnx", **changes)
    (tmp_path / "two.onnx.bin").write_bytes(bytes(range(256)) * 20)
    error = api.inspect(Request(path, ["qnn"])).runs[0].error
    assert error.blame == blame and ("`two.onnx.bin`" if blame == "file" else "v1.2.3") in error.blame_reason


def context_model(path, location):
    node = f'com.microsoft.EPContext<embed_mode=0, source="SomeProvider", ep_cache_context="{location}">'
    head = '<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]>'
    onnx.save(onnx.parser.parse_model(f"{head} g (float[4] x) => (float[4] y) {{ a = {node}(x)\n y = Abs(a) }}"), path)
    return path


def test_a_side_file_is_taken_only_from_the_models_folder(tmp_path):
    (folder := tmp_path / "inner").mkdir()
    (outside := tmp_path / "program.bin").write_bytes(b"program")
    (folder / "link.bin").symlink_to(outside)
    for location in ("../program.bin", outside.as_posix(), "link.bin", "absent.bin"):
        model = read_model(context_model(folder / "m.onnx", location))
        assert ("is missing" if location == "absent.bin" else "outside its folder") in model.info.problems[0]
        assert b".bin" not in model.proto.SerializeToString()
    shutil.copy(outside, folder)
    model = read_model(context_model(folder / "m.onnx", "program.bin"))
    assert not model.info.problems and (folder / "program.bin").resolve() in model.stamps


def test_commands_that_edit_nodes_refuse_a_compiled_model(tmp_path):
    (tmp_path / "program.bin").write_bytes(b"program")
    request, output = Request(context_model(tmp_path / "m.onnx", "program.bin"), ["cpu"]), tmp_path / "out.onnx"
    for command in (api.fix, api.tune, api.quantize, lambda *both: api.split(*both, at=["a"])):
        with pytest.raises(InputError, match="already compiled"):
            command(request, output)
    assert not output.exists()


@pytest.mark.parametrize(("nodes", "seconds", "is_found"), [(30, 1.0, True), (30, 0.05, False), (2, 1.0, False)])
def test_a_slow_compile_at_load_points_to_tune(nodes, seconds, is_found):
    placer = SimpleNamespace(
        identify=lambda: ("hardware", None),
        model=SimpleNamespace(info=ModelInfo("m.onnx")),
        provider=resolve_target("qnn").provider,
        assignments=[Assignment("QNNExecutionProvider", [("n", "Conv")] * nodes)],
        load_seconds=seconds,
    )
    assert ["`onnxscope tune`" in each.advice for each in compiling_findings(placer)] == [True] * is_found
