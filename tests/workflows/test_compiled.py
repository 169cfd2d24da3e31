"""Saving a compiled model, and opening one."""

import numpy as np
import onnx
import pytest
from onnxscope.model.errors import InputError
from onnxscope.model.reader import read_model
from onnxscope.runtime.session import Session
from onnxscope.runtime.targets import resolve_target
from onnxscope.workflows.compiling import save_compiled
from support import write_model

X = np.array([[0, 1, 2, -1]], np.float32)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A folder with a model, compiled into one file and into two. Part of it is left to the CPU."""
    folder, target = tmp_path_factory.mktemp("compiled"), resolve_target("qnn")
    path = write_model(folder / "m.onnx", "g (float[1,4] x) => (float[1,4] y) { a = Abs(x)\n y = Selu(a) }")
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
        np.testing.assert_allclose(*outputs.values(), 1.0507 * np.abs(X), atol=0.01)
