import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
import rig
from onnxscope.compiler.reduction.search import shrink
from onnxscope.model.errors import InputError
from onnxscope.model.reader import read_model
from onnxscope.workflows.accuracy import check_outputs
from onnxscope.workflows.api import export
from onnxscope.workflows.reducing.reducer import reduce
from onnxscope.workflows.request import Observer, Request
from support import case, case_inputs, run_cli, write_model


def op_types(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def unpacked(bundle):
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(bundle.with_suffix(""))
    return bundle.with_suffix("")


@pytest.fixture
def chain(tmp_path):
    """Fails while running, on the CPU: an index that the model computes is out of range."""
    steps = "\n".join(f"a{index + 1} = Tanh(a{index})" for index in range(12))
    return write_model(
        tmp_path / "chain.onnx",
        f"""g (float[4] a0) => (float[4] y) <float[3] secret_table = {{0.31, 0.41, 0.59}}, float far = {{1000}}> {{
            {steps}
            shifted = Add(a12, far)
            index = Cast<to = 7>(shifted)
            picked = Gather(secret_table, index)
            y = Relu(picked)
        }}""",
    )


def test_search_finds_two_nodes_that_are_faulty_only_together(chain):
    graph, kept = read_model(chain).graph, []

    def attempt(nodes):
        assert not kept or set(nodes) < set(kept[-1])
        return {"n3", "n11"} <= set(nodes) and not kept.append(nodes)

    shrink(graph, [node.id for node in graph.nodes], None, attempt)
    assert kept[-1] == ["n3", "n11"]


def test_failure_keeps_its_node_and_trigger_but_nothing_private(chain, tmp_path):
    output = tmp_path / "small.onnx"
    reduction = reduce(Request(chain, ["cpu"]), output=output).reduction

    assert (reduction.fault, reduction.nodes, reduction.weights_replaced) == ("failure", ["n14"], True)
    onnx.checker.check_model(output, full_check=True)
    assert b"secret" not in output.read_bytes()
    assert np.float32(0.31).tobytes() not in output.read_bytes()
    again = check_outputs(Request(output, ["cpu"], inputs=[str(tmp_path / "small.npz")])).runs[0]
    assert "out of data bounds" in again.error.detail
    assert not {1000, 1001} & set(np.concatenate([*np.load(tmp_path / "small.npz").values()]).tolist())


def test_names_and_weights_stay_when_asked(chain, tmp_path):
    reduction = reduce(
        Request(chain, ["cpu"]), output=tmp_path / "own.onnx", keep_weights=True, keep_names=True
    ).reduction
    (table,) = onnx.load(tmp_path / "own.onnx").graph.initializer
    assert (table.name, onnx.numpy_helper.to_array(table)[0]) == ("secret_table", np.float32(0.31))
    assert list(np.load(tmp_path / "own.npz")) == ["index"]
    assert reduction.model == ""


def test_cancel_keeps_the_best_so_far(chain, tmp_path):
    class Impatient(Observer):
        def progress(self, stage, fraction=None):
            if stage.startswith("Checking that"):
                raise KeyboardInterrupt

    reduction = reduce(Request(chain, ["cpu"]), Impatient(), tmp_path / "part.onnx").reduction
    assert op_types(tmp_path / "part.onnx") == ["Gather"]
    assert "still holds your own weights" in reduction.text
    assert reduction.model == ""


def test_a_search_that_runs_out_of_time_still_replaces_the_weights(chain):
    reduction = reduce(Request(chain, ["cpu"]), seconds=-1).reduction
    assert (reduction.is_complete, reduction.weights_replaced) == (False, True)
    assert reduction.text.startswith("Stopped early")


def test_original_is_never_overwritten(chain):
    with pytest.raises(InputError, match="overwrite"):
        reduce(Request(chain, ["cpu"]), output=chain)


def test_healthy_model_exits_1_and_writes_nothing(tmp_path):
    done = run_cli("reduce", case("clean_cnn"), "-p", "cpu", "-o", tmp_path / "out.onnx")
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "no failure, wrong answer or fallback" in done.stdout


@pytest.mark.provider("qnn")
@pytest.mark.parametrize(
    ("name", "fault", "left"),
    [
        ("old_opset", "wrong-answer", ["Clip"]),
        ("ping_pong", "fallback", ["Softsign"]),
        ("dynamic_batch", "fallback", ["Conv"]),
    ],
)
def test_wrong_answers_and_fallbacks_reduce_to_their_node(tmp_path, name, fault, left):
    reduction = reduce(Request(case(name), ["qnn"], inputs=case_inputs(name)), output=tmp_path / "out.onnx").reduction
    assert (reduction.fault, op_types(tmp_path / "out.onnx")) == (fault, left)


@pytest.mark.provider("webgpu")
def test_bundles_script_shows_the_same_error(tmp_path):
    done = run_cli("profile", case("accepted_then_fails"), "-p", "webgpu", "-o", tmp_path / "bug.zip")
    assert done.returncode == 3
    assert "reduced.onnx" in done.stderr
    folder = unpacked(tmp_path / "bug.zip")
    assert op_types(folder / "reduced.onnx") == ["Conv"]
    shown = subprocess.run([sys.executable, folder / "repro.py"], capture_output=True, text=True)
    assert shown.returncode != 0
    assert "while running Conv node" in shown.stderr


@pytest.mark.rig
def test_directml_failure_is_reproduced_by_the_bundles_script(tmp_path):
    report = reduce(Request(case("matmul_5d"), [rig.dml()]))
    if report.reduction.fault is None and sys.platform == "win32":
        pytest.skip("this machine's DirectML does not have the fault")
    export(report, tmp_path / "bug.zip")
    python = sys.executable if sys.platform == "win32" else rig.winpy()
    folder = unpacked(tmp_path / "bug.zip")
    (folder / "pasted.py").write_text((folder / "issue.md").read_text("utf-8").split("```python")[1].split("```")[0])
    for script in ("repro.py", "pasted.py"):
        shown = subprocess.run([python, script], cwd=folder, capture_output=True)
        assert b"80070057" in (shown.stdout + shown.stderr).replace(b"\0", b"")
        (folder / "reduced.onnx").unlink(missing_ok=True)
