"""Getting a tensor's values."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxscope.model import dequantizing
from onnxscope.model.errors import InputError
from onnxscope.model.reader import read_model
from onnxscope.profiler.tensors.files import mapped
from onnxscope.workflows.request import Request
from onnxscope.workflows.tensors import read_tensor, save_array

RANDOM = np.random.default_rng(0)
HEADER = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> g '


def write(path, text, external=False, **weights):
    proto = onnx.parser.parse_model(HEADER + text)
    proto.graph.initializer.extend(numpy_helper.from_array(np.asarray(each), name) for name, each in weights.items())
    onnx.save(proto, path, save_as_external_data=external, size_threshold=64)
    return path


def id_of(path, name):
    return next(each.id for each in read_model(path).graph.tensors.values() if each.name == name)


def read(path, name, provider="cpu", other=None, **fields):
    values = read_tensor(Request(path, [provider], **fields), id_of(path, name), other, path.parent)
    return values, [np.array(mapped(layer.file)) for part in values.parts for layer in part.layers]


def scales(*shape):
    return RANDOM.uniform(0.5, 2, shape).astype(np.float32)


def levels(dtype, *shape, below=8):
    return RANDOM.integers(0, below, shape).astype(dtype)


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.float8_e5m2, ml_dtypes.bfloat16, np.float16, bool])
def test_a_weight_of_any_type_is_saved_with_the_same_values(tmp_path, dtype, external):
    weight = (np.arange(4001 * 3) % 16 - 8).astype(dtype).reshape(3, -1)
    path = write(tmp_path / "m.onnx", "() => (float[] y) { y = Cast<to = 1>(w) }", external, w=weight)
    values, _ = read(path, "w")
    save_array(file := values.parts[0].layers[0].file, tmp_path / "w.npy", values.sources)
    np.testing.assert_array_equal(np.load(tmp_path / "w.npy"), weight.astype(np.float32))
    for source in values.sources:
        with pytest.raises(InputError, match="would overwrite"):
            save_array(file, tmp_path / source, values.sources)
    assert len(values.sources) == 1 + external


NBITS = "t = com.microsoft.MatMulNBits<K = 40, N = 6, bits = 4, block_size = 16>(eye, w, s{}) y = Transpose(t)"


@pytest.mark.parametrize(
    ("nodes", "weights"),
    [
        ("y = DequantizeLinear(w, s, z)", {"w": levels(np.uint8, 6, 5), "s": scales(), "z": np.uint8(3)}),
        ("y = DequantizeLinear<axis = 0>(w, s, z)", {"w": levels("i1", 6, 5), "s": scales(6), "z": levels("i1", 6)}),
        ("y = DequantizeLinear<axis = -1>(w, s)", {"w": levels(np.int8, 2, 6, 5), "s": scales(5)}),
        (
            "y = DequantizeLinear<axis = 0, block_size = 4>(w, s)",
            {"w": levels(ml_dtypes.int4, 10, 4), "s": scales(3, 4)},
        ),
        (NBITS.format(""), {"w": levels("u1", 6, 3, 8, below=256), "s": scales(18), "eye": np.eye(40, dtype="f4")}),
        (
            NBITS.format(", z"),
            {"w": levels("u1", 6, 3, 8, below=256), "s": scales(6, 3), "z": levels("u1", 12, below=256)}
            | {"eye": np.eye(40, dtype="f4")},
        ),
        (
            "y = com.microsoft.GatherBlockQuantized<block_size = 16, bits = 4>(w, i, s)",
            {"w": levels("u1", 5, 16, below=256), "i": np.arange(5), "s": scales(5, 2)},
        ),
        ("t = Gather(w, i) y = DequantizeLinear(t, s)", {"w": levels("i1", 5, 3), "i": np.arange(5), "s": scales()}),
        (
            "p = MatMulInteger(eye, w, , z) f = Cast<to = 1>(p) a = Abs(one) both = Mul(a, s) y = Mul(f, both)",
            {
                "w": levels("u1", 4, 3),
                "z": np.uint8(2),
                "s": scales(3),
                "eye": np.eye(4, dtype="u1"),
                "one": np.float32(1),
            },
        ),
    ],
)
def test_a_weight_is_dequantized_as_onnx_runtime_does_it(tmp_path, monkeypatch, nodes, weights):
    monkeypatch.setattr(dequantizing, "_CHUNK", 12)
    path = write(tmp_path / "m.onnx", f"() => (float[] y) {{ {nodes} }}", **weights)
    _, (stored, real) = read(path, "w")
    assert stored.shape == real.shape
    np.testing.assert_allclose(real, read(path, "y", "dml-predicted")[1][0], rtol=1e-5)


def test_scales_that_do_not_fit_leave_the_stored_values(tmp_path):
    text = "() => (float[] y) { y = DequantizeLinear(w, s) }"
    values, (stored,) = read(write(tmp_path / "m.onnx", text, w=levels("i1", 6, 5), s=scales(3)), "w")
    assert stored.shape == (6, 5)
    assert "cannot be dequantized" in values.notes[0]


def test_an_intermediate_is_computed_from_the_users_input(tmp_path):
    text = "(float[n] x) => (float[n] y) { a = Neg(x)  b = Cast<to = 16>(a)  y = Cast<to = 1>(b) }"
    path = write(tmp_path / "m.onnx", text)
    np.save(tmp_path / "x.npy", np.float32([1, -2, 3]))
    inputs = [str(tmp_path / "x.npy")]
    assert read(path, "x", inputs=inputs)[1][0].tolist() == [1, -2, 3]
    values, (found,) = read(path, "b", inputs=inputs)
    assert found.tolist() == [-1, 2, -3]
    assert "can change what the provider fuses" in values.notes[-1]
    values, (found,) = read(path, "a", "dml-predicted", inputs=inputs)
    assert (found.tolist(), values.parts[0].layers[0].title) == ([-1, 2, -3], "CPU")
    assert "runs nothing" in values.notes[-1]


def test_a_tensor_before_a_node_that_fails_can_still_be_seen(tmp_path):
    text = "(float[3] x) => (float[] y) { a = Abs(x)  y = Gather(a, i) }"
    path = write(tmp_path / "m.onnx", text, i=np.int64([7]))
    values, (found,) = read(path, "a")
    assert found.shape == (3,)
    assert "CPU alone" in values.notes[-1]
    with pytest.raises(InputError, match="The CPU cannot compute this tensor"):
        read(path, "y")


@pytest.mark.provider("webgpu")
def test_a_provider_is_held_against_the_cpu_on_the_same_random_draws(tmp_path):
    text = "(float[4, 8] x) => (float[4, 8] y) { r = RandomNormalLike(x)  a = Add(x, r)  y = Tanh(a) }"
    values, (expected, actual, gap) = read(write(tmp_path / "m.onnx", text), "a", "webgpu")
    assert [layer.role for layer in values.parts[0].layers] == ["expected", "actual", "difference"]
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    np.testing.assert_array_equal(gap, actual - expected)


def test_another_model_gets_the_same_inputs(tmp_path):
    first = write(tmp_path / "a.onnx", "(float[n, 4] x) => (float[n, 4] y) { y = Mul(x, w) }", w=np.float32([1] * 4))
    text = "(float[m, 4] renamed) => (float[m, 4] out) { out = Mul(renamed, v) }"
    second = write(tmp_path / "b.onnx", text, v=np.float32([1, 1, 2, 1]))
    _, (expected, _, gap) = read(first, "y", other=(second, id_of(second, "out")), run_dims={"n": 3})
    np.testing.assert_array_equal(gap, expected * [0, 0, 1, 0])
    assert gap.shape == (3, 4)
    assert read(first, "w", other=(second, id_of(second, "v")))[1][-1].tolist() == [0, 0, 1, 0]


def test_a_sequence_has_a_part_for_each_item(tmp_path):
    text = "(float[5] x) => (int64 y) { items = SplitToSequence(x, sizes)  y = SequenceLength(items) }"
    values, _ = read(write(tmp_path / "m.onnx", text, sizes=np.int64([2, 3])), "items")
    assert [(part.title, part.shape) for part in values.parts] == [("Item 0", (2,)), ("Item 1", (3,))]


def test_inside_a_body_only_constants_have_values(tmp_path):
    branch = "b () => (float[2] {0}) {{ {0}_k = Constant<value_floats = [1.0, 2.0]>()  {0} = Add(x, {0}_k) }}"
    branches = f"then_branch = {branch.format('t')}, else_branch = {branch.format('e')}"
    path = write(tmp_path / "m.onnx", f"(bool c, float[2] x) => (float[2] y) {{ y = If<{branches}>(c) }}")
    assert read(path, "t_k")[1][0].tolist() == [1, 2]
    with pytest.raises(InputError, match="inside the If"):
        read(path, "t")
