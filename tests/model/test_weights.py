import tracemalloc

import numpy as np
import onnx
import pytest
from model_support import parse, read_skeleton, saved, tensor
from onnx import helper, numpy_helper
from onnxscope.model import saving
from onnxscope.model.errors import InputError
from onnxscope.model.reader import read_model
from onnxscope.model.saving import save_model
from onnxscope.model.weights import load_tensor

TEXT = "g (float[1] x) => (float[] y) { c = Constant<value_floats = [1.0, 2.0]>()  y = Add(x, w) }"
W = np.random.default_rng(0).standard_normal(3000, np.float32)


def test_constants_are_loaded_however_they_are_stored(tmp_path):
    proto = parse(TEXT, w=W)
    values, indices = numpy_helper.from_array(np.float32([5]), "sparse"), numpy_helper.from_array(np.int64([2]))
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 2]))
    model = read_model(saved(tmp_path, proto))
    np.testing.assert_array_equal(load_tensor(model, tensor(model, "w").id), W)
    assert load_tensor(model, tensor(model, "c").id).tolist() == [1, 2]
    assert load_tensor(model, tensor(model, "sparse").id).tolist() == [[0, 0], [5, 0]]
    with pytest.raises(InputError, match="x is not a constant"):
        load_tensor(model, tensor(model, "x").id)


@pytest.mark.parametrize(
    ("was_external", "limit", "files"),
    [
        (False, 2**31, {"out.onnx"}),
        (True, 2**31, {"out.onnx", "out.onnx.data"}),
        (False, 1, {"out.onnx", "out.onnx.data"}),
    ],
)
def test_a_saved_model_stands_on_its_own(tmp_path, monkeypatch, was_external, limit, files):
    monkeypatch.setattr(saving, "MAX_PROTOBUF_BYTES", limit)
    onnx.save(parse(TEXT, w=W), tmp_path / "in.onnx", save_as_external_data=was_external)
    (folder := tmp_path / "elsewhere").mkdir()
    save_model(*read_skeleton(tmp_path / "in.onnx"), folder / "out.onnx")
    assert {file.name for file in folder.iterdir()} == files
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.load(folder / "out.onnx").graph.initializer[0]), W)


def test_inline_weights_are_saved_as_they_were_without_being_held(tmp_path):
    large = np.arange(2**23, dtype=np.float32)
    proto = parse(TEXT, w=large, location=W)
    branch = helper.make_graph([], "location", [], [], [numpy_helper.from_array(W + 1, "inner")])
    proto.graph.node.append(helper.make_node("Constant", [], ["k"], value=numpy_helper.from_array(W + 2)))
    proto.graph.node.append(helper.make_node("If", ["k"], ["z"], then_branch=branch, else_branch=branch))
    source = saved(tmp_path, proto)
    tracemalloc.start()
    save_model(*read_skeleton(source), tmp_path / "out.onnx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (tmp_path / "out.onnx").read_bytes() == source.read_bytes()
    assert peak < large.nbytes / 2


def test_the_source_is_never_overwritten(tmp_path):
    path = saved(tmp_path, parse(TEXT, w=W))
    with pytest.raises(InputError, match="would overwrite"):
        save_model(*read_skeleton(path), path)


def test_a_failed_save_leaves_earlier_files_whole(tmp_path):
    onnx.save(parse(TEXT, w=W), tmp_path / "in.onnx", save_as_external_data=True, location="in.data")
    skeleton, folder = read_skeleton(tmp_path / "in.onnx")
    save_model(skeleton, folder, tmp_path / "out.onnx")
    (tmp_path / "in.data").write_bytes(b"shorter")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(InputError, match="shorter than the model says"):
        save_model(skeleton, folder, tmp_path / "out.onnx")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
