"""Seeded property tests of the readers. ONNXSCOPE_FUZZ_EXAMPLES sets how many examples each one tries."""

import dataclasses
import io
import json
import os
from contextlib import suppress

import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from model_support import parse, read_skeleton, saved
from onnx import TensorProto, helper, numpy_helper
from onnxscope.model.cost import executions, guessed_bytes, guessed_flops, node_bytes
from onnxscope.model.errors import InputError
from onnxscope.model.faults.finder import find_faults
from onnxscope.model.inference.contrib import CONTRIB_RULES
from onnxscope.model.inference.rules import RULES
from onnxscope.model.inputs.generation import make_inputs
from onnxscope.model.inputs.loading import load_inputs
from onnxscope.model.protos import stored_tensors
from onnxscope.model.reader import read_graph, read_model
from onnxscope.model.shapes import with_dimensions
from onnxscope.model.weights import read_array, value_chunks
from PIL import Image
from support import CASES

seeded = settings(
    max_examples=int(os.environ.get("ONNXSCOPE_FUZZ_EXAMPLES", 200)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
MODELS = [path.read_bytes() for path in sorted(CASES.glob("*.onnx"))]
SCHEMAS = {schema.name: schema for schema in onnx.defs.get_all_schemas() if not schema.domain}
NUMBERS = st.sampled_from([1, 2, 0, -1, 3, 4, -5, 2**31, 2**62, -(2**63)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@st.composite
def damaged(draw, originals):
    content = bytearray(originals[draw(st.integers(0, len(originals) - 1))])
    random = draw(st.randoms(use_true_random=True))
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(content))
        if random.random() < 0.85:
            content[at] = random.choice([random.randrange(256), content[at] ^ 1 << random.randrange(8), 0, 1])
        else:
            content[at : at + random.randint(1, 20)] = random.randbytes(random.randint(1, 10))
    return bytes(content)


def exercise(path):
    """All that the app does with a model before it starts a provider. Only `InputError` may come of it."""
    with suppress(InputError):
        read_graph(path)
        model = with_dimensions(read_model(path), {})
        graph = model.graph
        json.dumps([dataclasses.asdict(graph), dataclasses.asdict(model.info)], allow_nan=False)
        assert all(node in graph.node for fault in find_faults(model) for node in fault.nodes)
        for node in graph.nodes:
            assert all(name in graph.tensors for name in (*node.inputs, *node.outputs) if name)
            assert min(guessed_flops(graph, node), node_bytes(graph, node) or 0, executions(graph, node)) >= 0
        assert all(guessed_bytes(tensor) >= 0 for tensor in graph.tensors.values())
        if all(not 10**6 < (graph.tensors[name].elements or 0) <= 4 * 10**9 for name in graph.inputs):
            assert list(make_inputs(model, {}, 0)) == graph.inputs
        for tensor in graph.tensors.values():
            if tensor.role == "constant":
                assert (
                    sum(each.size for each in value_chunks(model, tensor.id)) == tensor.elements or not tensor.run_shape
                )


@seeded
@given(damaged(MODELS) | st.binary(max_size=60))
def test_damaged_models_are_read_or_refused(folder, content):
    (folder / "damaged.onnx").write_bytes(content)
    exercise(folder / "damaged.onnx")


@st.composite
def nonsense_models(draw):
    """One real operator with inputs and attributes of the right kinds and of arbitrary sizes."""
    op_type = draw(st.sampled_from(sorted({*SCHEMAS, *CONTRIB_RULES})) | st.sampled_from(sorted(RULES)))
    schema = SCHEMAS.get(op_type)
    node = helper.make_node(
        op_type, [], ["y", "z"][: draw(st.integers(1, 2))], domain="" if schema else "com.microsoft"
    )
    proto = helper.make_model(helper.make_graph([], "g", [], [onnx.ValueInfoProto(name="y")]))
    proto.opset_import[0].version = draw(st.sampled_from([23, 18, 13, 11, 9, 1]))
    least = min(schema.min_input, 9) if schema else 1
    for index in range(draw(st.integers(least, least + 2))):
        node.input.append(name := f"x{index}")
        if index and draw(st.booleans()):
            values = np.int64(draw(NUMBERS | st.lists(NUMBERS, max_size=4)))
            proto.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        else:
            shape = draw(st.lists(NUMBERS | st.just("n"), max_size=4))
            proto.graph.input.append(helper.make_tensor_value_info(name, draw(st.sampled_from([1, 1, 7, 2])), shape))
    for name, attribute in sorted(schema.attributes.items()) if schema else ():
        if attribute.type.name in ("INT", "INTS") and draw(st.booleans()):
            value = draw(NUMBERS if attribute.type.name == "INT" else st.lists(NUMBERS, min_size=1, max_size=4))
            node.attribute.append(helper.make_attribute(name, value))
    proto.graph.node.append(node)
    return proto


@seeded
@given(nonsense_models())
def test_nonsense_nodes_are_sized_or_refused(folder, proto):
    exercise(saved(folder, proto))


@st.composite
def stored_weights(draw):
    dtype, count = draw(st.sampled_from(["f4", "f8", "f2", "i8", "u1"])), draw(st.integers(0, 3000))
    array = (np.arange(count) % 200).astype(dtype)
    name = draw(st.text(max_size=200))
    if draw(st.booleans()):
        return numpy_helper.from_array(array, name)
    return helper.make_tensor(name, helper.np_dtype_to_tensor_dtype(array.dtype), [count], array)


@settings(seeded, max_examples=seeded.max_examples // 4)
@given(st.lists(stored_weights(), min_size=3, max_size=6))
def test_a_skeleton_and_its_references_hold_the_whole_model(folder, tensors):
    inner = helper.make_graph([], "inner", [], [], tensors[:1])
    nodes = [helper.make_node("Constant", [], ["c"], value=tensors[1]), helper.make_node("Loop", [], [], body=inner)]
    original = helper.make_model(helper.make_graph(nodes, "g", [], [], tensors[2:]))
    skeleton, weights_dir = read_skeleton(saved(folder, original))
    for kept, whole in zip(stored_tensors(skeleton), stored_tensors(original), strict=True):
        np.testing.assert_array_equal(read_array(kept, weights_dir), numpy_helper.to_array(whole), strict=True)
        assert len(kept.raw_data) <= 1024 and len(kept.float_data) <= 256
        for tensor in (kept, whole):
            tensor.CopyFrom(TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type))
    assert skeleton == original


def written(write):
    write(content := io.BytesIO())
    return content.getvalue()


PIXELS = np.ones((1, 3, 2, 2), np.float32)
INPUT_FILES = {
    "x.npy": written(lambda file: np.save(file, PIXELS)),
    "x.npz": written(lambda file: np.savez_compressed(file, x=PIXELS)),
    "x.pb": numpy_helper.from_array(PIXELS, "x").SerializeToString(),
    "x.png": written(lambda file: Image.new("RGB", (2, 2)).save(file, "PNG")),
}


@seeded
@given(
    st.sampled_from(sorted(INPUT_FILES)).flatmap(lambda name: st.tuples(st.just(name), damaged([INPUT_FILES[name]])))
)
def test_damaged_inputs_are_read_or_refused(folder, file):
    model = read_model(saved(folder, parse("g (float[1,3,2,2] x) => (float[] y) { y = Neg(x) }")))
    (folder / file[0]).write_bytes(file[1])
    with suppress(InputError):
        for value in load_inputs(model, [str(folder / file[0])]).values():
            assert (value.dtype, value.shape) == (np.float32, PIXELS.shape)
