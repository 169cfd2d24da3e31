import numpy as np
import pytest
from rewriting import ops, parse, refusal, rewrite, same_after

RANDOM = np.random.default_rng(0)
WEIGHTS = {name: (RANDOM.standard_normal((8, 8)) / 3).astype("f") for name in ("wq", "wk", "wv")}
CONSTANTS = WEIGHTS | {
    "bq": RANDOM.standard_normal(8).astype("f"), "split": [0, 0, 2, 4], "merged": [0, 0, 8], "three": [-1, 5, 4],
    "four": [3, 2, 4, 5], "half": np.float32(0.5), "two": np.float32(2), "zero": np.float32(0),
    "lowest": np.finfo("f").min, "infinite": np.float32(-np.inf), "minus": np.float32(-1),
}  # fmt: skip
KEEP = RANDOM.random((3, 1, 1, 5)) > 0.4
KEEP[0], KEEP[1:, ..., 0] = False, True
FEEDS = {"x": RANDOM.standard_normal((3, 5, 8)), "keep": KEEP}
PLAIN_KEY = "kt = Transpose<perm=[0,2,3,1]>(k4)"
GUARD = "bad = IsNaN(soft)  weights = Where(bad, zero, soft)"


def attention(scores, key=PLAIN_KEY, after="weights = Identity(soft)", sizes="B,S"):
    return parse(
        f"""g (float[{sizes},8] x, bool[B,1,1,S] keep) => (float[{sizes},8] y) {{
        q0 = MatMul(x, wq)  q1 = Add(bq, q0)  k1 = MatMul(x, wk)  v1 = MatMul(x, wv)
        q4 = Reshape(q1, split)  k4 = Reshape(k1, split)  v4 = Reshape(v1, split)
        q = Transpose<perm=[0,2,1,3]>(q4)  v = Transpose<perm=[0,2,1,3]>(v4)  {key}
        {scores}  soft = Softmax(scores)  {after}
        mixed = MatMul(weights, v)  back = Transpose<perm=[0,2,1,3]>(mixed)  y = Reshape(back, merged) }}""",
        **CONSTANTS,
    )


FORMS = {
    "divided and added": attention(
        "p = MatMul(q, kt)  s = Div(p, two)  m = Where(keep, zero, lowest)  scores = Add(m, s)"
    ),
    "filled": attention("p = MatMul(q, kt)  s = Mul(half, p)  scores = Where(keep, s, lowest)"),
    "scaled before, with a row of -inf": attention(
        "a = Mul(q, half)  b = Mul(kt, half)  p = MatMul(a, b)  m = Where(keep, zero, infinite)  scores = Add(p, m)",
        after=GUARD,
    ),
    "key flipped between reshapes": attention(
        "scores = MatMul(q, kt)",
        "k = Transpose<perm=[0,2,1,3]>(k4) r = Reshape(k, three) f = Transpose<perm=[0,2,1]>(r) kt = Reshape(f, four)",
        GUARD,
        "3,5",
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("packs", "operator"), [(True, "Attention"), (False, "MultiHeadAttention")])
def test_attention_is_fused_however_it_was_exported(form, packs, operator):
    result = ops(same_after("fuse-attention", FORMS[form], FEEDS, packs))
    assert operator in result and "Softmax" not in result
    assert ("IsNaN" in result) == ("-inf" in form)


def test_three_axes_are_one_head():
    text = "g (float[B,S,8] x) => (float[B,S,8] y) { k = Transpose<perm=[0,2,1]>(x) p = MatMul(x, k) s = Softmax(p)"
    result = same_after("fuse-attention", parse(text + " y = MatMul(s, x) }"), FEEDS, False)
    assert ops(result) == ["MultiHeadAttention"]


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ("p = MatMul(q, kt)  scores = Tanh(p)", "not a scaled and masked product"),
        ("p = MatMul(q, kt)  scores = Where(keep, p, minus)", "not a scaled and masked product"),
        ("p = MatMul(q, kt)  m = Cast<to=1>(keep)  a = Add(p, m)  scores = Mul(a, half)", "not a scaled and masked"),
        ("p = MatMul(q, kt)  scores = Mul(p, minus)", "negative"),
    ],
)
def test_what_only_looks_like_attention_is_left(scores, words):
    assert words in refusal("fuse-attention", attention(scores), False)


def test_norms_and_gelu_are_fused_and_then_take_float16():
    text = """g (float[3,5,8] x) => (float[3,5,8] y) {
        a = Div(x, root)  b = Erf(a)  c = Add(b, one)  d = Mul(x, c)  act = Mul(d, half)  sum = Add(act, x)
        mean = ReduceMean<keepdims=1>(sum, last)  off = Sub(sum, mean)  square = Mul(off, off)
        var = ReduceMean<keepdims=1>(square, last)  safe = Add(var, eps)  dev = Sqrt(safe)  unit = Div(off, dev)
        scaled = Mul(unit, bq)  norm = Add(scaled, bq)  y = Mul(norm, sum) }"""
    numbers = {"root": np.float32(2**0.5), "one": np.float32(1), "eps": np.float32(1e-5), "last": [-1]}
    proto = parse(text, **numbers, half=CONSTANTS["half"], bq=CONSTANTS["bq"])

    assert ops(same_after("fuse-norms", proto, FEEDS, False)) == ["Gelu", "Add", "LayerNormalization", "Mul"]
    fused = same_after("fuse-norms", proto, FEEDS, True)
    assert ops(fused) == ["Gelu", "SkipLayerNormalization", "Mul"]
    assert ops(same_after("float16", fused, FEEDS, tolerance=1e-2, at=["none"])) == ["Cast", *ops(fused), "Cast"]
    assert rewrite("fuse-norms", proto, True)[1].text == "Fuse nodes into Gelu and SkipLayerNormalization"
