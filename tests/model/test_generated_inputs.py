import numpy as np
import pytest
from model_support import assert_runs_as_inferred, by_name, opened, sized
from onnxscope.model.errors import InputError
from onnxscope.model.inputs.generation import make_inputs
from onnxscope.model.reader import read_model
from onnxscope.model.shapes import with_dimensions
from support import case


def test_values_depend_on_the_seed_and_the_name_alone(tmp_path):
    alone = sized(tmp_path, "g (float[9] x) => (float[9] y) { y = Neg(x) }")
    second = sized(tmp_path, "g (float[9] w, float[9] x) => (float[9] y) { y = Add(w, x) }")
    x = by_name(alone, make_inputs(alone, {}, 7))["x"]
    np.testing.assert_array_equal(x, by_name(second, make_inputs(second, {}, 7))["x"])
    assert not np.array_equal(x, by_name(alone, make_inputs(alone, {}, 8))["x"])


def test_indices_stay_within_the_smallest_table_they_reach(tmp_path):
    model = sized(
        tmp_path,
        """g (int32[500] i) => (float[] y, float[] z) <int64 two = {2}> {
            wide = Cast<to = 7>(i)  moved = Add(wide, two)  y = Gather(large, wide)  z = Gather(small, moved) }""",
        large=(100, 2),
        small=(7, 2),
    )
    assert set(assert_runs_as_inferred(model)["i"]) == set(range(5))


@pytest.mark.parametrize(
    ("inputs", "nodes", "name", "expected"),
    [
        ("int64[1,3] attention_mask", "y = Cast<to = 1>(attention_mask)", "attention_mask", [[1, 1, 1]]),
        ("int64[1,3] m", "f = Cast<to = 1>(m)  c = Constant<value_float = 1.0>()  y = Sub(c, f)", "m", [[1, 1, 1]]),
        ("float[3] x, float[3] mask", "y = Add(x, mask)", "mask", [0, 0, 0]),
        ("float[3] x, bool[3] key_padding_mask", "y = Where(key_padding_mask, x, x)", "key_padding_mask", [0, 0, 0]),
        ("float[b,t,4] x, int64[b] x_lens", "y = Neg(x)", "x_lens", [128]),
        ("float[3] x, float[1] speed", "y = Div(x, speed)", "speed", [1]),
        ("float[3] x, int64[1] k", "y, at = TopK(x, k)", "k", [1]),
        ("float[1,3,5,6] x, int64[1,2] orig_target_sizes", "y = Neg(x)", "orig_target_sizes", [[5, 6]]),
        ("float[6,2,4] x, int32[2] n", 'y = RNN<hidden_size = 4>(x, w, w, "", n)', "n", [6, 6]),
    ],
)
def test_inputs_with_a_role_get_the_value_that_it_calls_for(tmp_path, inputs, nodes, name, expected):
    model = sized(tmp_path, f"g ({inputs}) => (float[] y) {{ {nodes} }}", w=(1, 4, 4))
    assert assert_runs_as_inferred(model, complete=False)[name].tolist() == expected


def test_values_under_a_logarithm_are_positive(tmp_path):
    model = sized(tmp_path, "g (float[99] x) => (float[99] y) { y = Log(x) }")
    assert assert_runs_as_inferred(model)["x"].min() > 0


def test_strings_come_from_the_models_own_keys():
    words = assert_runs_as_inferred(with_dimensions(read_model(case("string_input")), {}))["words"]
    assert set(words.ravel()) <= {"red", "blue"}


def test_sequences_and_scalars(tmp_path):
    model = sized(
        tmp_path,
        """g (seq(float[2]) s, int64 at, float f, string t) => (float[] y)
        { e = SequenceAt(s, at)  n = Cast<to = 1>(t)  y = Sum(e, f, n) }""",
    )
    assert [each.shape for each in assert_runs_as_inferred(model)["s"]] == [(2,)] * 3


DECODER = """g (int64[batch_size,sequence_length] input_ids,
    int64[batch_size,"{total}"] attention_mask,
    int64[batch_size,sequence_length] position_ids, float[batch_size,1,past_sequence_length,16] past_key)
    => (float[] y)
    <int64[1] last = {{1}}, int64 one = {{1}}, int64[2] middle = {{1, 2}}> {{
        words = Gather(table, input_ids)  places = Gather(table, position_ids)  h = Add(words, places)
        {attention} }}"""
SPELLED_OUT = """q = Unsqueeze(h, last)  keys = Concat<axis = 2>(past_key, q)  k = Transpose<perm = [0, 1, 3, 2]>(keys)
    scores = MatMul(q, k)  m = Unsqueeze(attention_mask, middle)  f = Cast<to = 1>(m)  y = Mul(scores, f)"""
GROUPED = """n = ReduceSum(attention_mask, last)  k = Sub(n, last)  lengths = Cast<to = 6>(k)
    s = Shape(attention_mask)  t = Gather(s, one)  total = Cast<to = 6>(t)
    y, key, value = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>
        (h, h, h, past_key, past_key, lengths, total)"""


@pytest.mark.parametrize("attention", [SPELLED_OUT, GROUPED], ids=["spelled out", "grouped"])
@pytest.mark.parametrize("total", ["total_sequence_length", "past_sequence_length + 1"])
def test_decoders_are_run_for_one_token_after_a_cache(tmp_path, attention, total):
    model = sized(tmp_path, DECODER.format(total=total, attention=attention), table=(200, 16))
    feeds = assert_runs_as_inferred(model)
    assert (feeds["position_ids"].tolist(), feeds["attention_mask"].shape) == ([[127]], (1, 128))


@pytest.mark.parametrize("total", ["total_sequence_length", "past_sequence_length + 1"])
@pytest.mark.parametrize("past", [0, 4])
def test_a_decoders_total_length_follows_the_other_two(tmp_path, total, past):
    model = opened(tmp_path, DECODER.format(total=total, attention=GROUPED), table=(200, 16))
    model = with_dimensions(model, {"sequence_length": 6, "past_sequence_length": past})
    assert assert_runs_as_inferred(model)["attention_mask"].shape == (1, past + 6)


@pytest.mark.parametrize(
    ("parameter", "nodes", "what"),
    [
        ("int64[2] p", "[it] y = Reshape(x, p)", "target shape of it"),
        ("int32[4] p", "wide = Cast<to = 7>(p)  twice = Add(wide, wide)  [it] y = Pad(x, twice)", "amounts of it"),
        ("float[2] p", '[it] y = Resize(x, "", p)', "scales of it"),
    ],
)
def test_a_value_that_cannot_be_worked_out_is_asked_for(tmp_path, parameter, nodes, what):
    model = sized(tmp_path, f"g (float[2,3] x, {parameter}) => (float[] y) {{ {nodes} }}")
    with pytest.raises(InputError, match=f"input p: it decides the {what}.*--inputs p="):
        make_inputs(model, {}, 0)


def test_inputs_beyond_the_limit_are_refused_before_any_is_made():
    model = with_dimensions(read_model(case("dynamic_batch")), {"batch": 10**9})
    with pytest.raises(InputError, match="the limit is 4 GB"):
        make_inputs(model, {}, 0)


def test_a_decoders_lengths_are_told_by_their_inputs_where_their_names_say_nothing(tmp_path):
    text = DECODER.format(total="s2", attention=GROUPED).replace("past_sequence_length", "s1")
    feeds = assert_runs_as_inferred(sized(tmp_path, text.replace("sequence_length", "s0"), table=(200, 16)))
    assert (feeds["input_ids"].shape, feeds["attention_mask"].shape) == ((1, 1), (1, 128))
