"""select-branches, unroll-loop and mask-rows."""

import numpy as np
import pytest
from rewriting import dims, normal, ops, parse, random_shape, refusal, same_after, seeded


def branching(shape, other):
    return f"""g (float{dims(shape)} x, bool flag, int64[{shape[0]}] ids) => (float[] y) {{
        y = If(flag) <
            then_branch = yes () => (float[] out) <float k = {{2.0}}> {{ [act] a = Tanh(x) out = Mul(a, k) }},
            else_branch = no () => (float[] out) <float k = {{3.0}}> {{ [act] a = {other} out = Mul(a, k) }}> }}"""


@seeded(6)
def test_select_branches(rng):
    shape = random_shape(rng, rng.randint(1, 4))
    feeds = {"x": normal(rng, shape), "flag": rng.random() < 0.5, "ids": [0] * shape[0]}
    result = same_after("select-branches", parse(branching(shape, "Sqrt(x)")), feeds)
    assert ops(result) == ["Tanh", "Mul", "Sqrt", "Mul", "Where"]


@pytest.mark.parametrize(("other", "reason"), [("Gather(x, ids)", "could fail"), ("Transpose(x)", "different shapes")])
def test_select_branches_refuses(other, reason):
    assert reason in refusal("select-branches", parse(branching([2, 3], other)))


def looping(shape, again="Identity(go)"):
    return f"""g (float{dims(shape)} x) => (float[] y, float[] all) {{
        y, all = Loop(trips, yes, x) <
            body = step (int64 i, bool go, float{dims(shape)} s) => (bool on, float[] t, float[] u)
            <float k = {{0.5}}, int64 two = {{2}}> {{
                on = {again} f = Cast <to = 1> (i) a = Mul(s, k) t = Add(a, f) u = Sub(t, x) }}> }}"""


@seeded(6)
def test_unroll_loop(rng):
    shape, trips = random_shape(rng, rng.randint(1, 3)), rng.randint(1, 5)
    model = parse(looping(shape), rng.choice([11, 18]), trips=np.int64(trips), yes=np.True_)
    result = same_after("unroll-loop", model, {"x": normal(rng, shape)})
    assert ops(result).count("Mul") == trips and "Loop" not in ops(result)


def test_unroll_loop_refuses_early_exits_and_long_loops():
    assert "stop early" in refusal("unroll-loop", parse(looping([2], "Less(i, two)"), trips=np.int64(5), yes=np.True_))
    assert "would become" in refusal("unroll-loop", parse(looping([2]), trips=np.int64(10**9), yes=np.True_))


SELECTIONS = ["n = NonZero(mask) i = Squeeze(n, first) rows = Gather(x, i)", "rows = Compress <axis = 0> (x, mask)"]


def selecting(shape, selection, steps, **constants):
    text = f"g (float{dims(shape)} x, bool[{shape[0]}] mask) => (float[] y) {{ {selection} {steps} }}"
    return parse(text, first=[0], **constants)


@seeded(4)
@pytest.mark.parametrize("selection", SELECTIONS, ids=["nonzero", "compress"])
def test_mask_rows(rng, selection):
    shape = random_shape(rng, rng.randint(2, 3), 2, 5)
    steps = f"m = MatMul(rows, w) a = Add(m, b) e = Exp(a) y = ReduceSum <keepdims = {rng.randint(0, 1)}> (e, first)"
    model = selecting(shape, selection, steps, w=normal(rng, [shape[-1], 3]), b=normal(rng, [3]))
    result = same_after("mask-rows", model, {"x": normal(rng, shape), "mask": normal(rng, shape[:1]) > 0})
    assert not {"NonZero", "Compress", "Gather"} & set(ops(result))


@pytest.mark.parametrize(
    "steps", ["y = ReduceMean(rows, first)", "s = Softmax <axis = 0> (rows) y = ReduceSum(s, first)"]
)
def test_mask_rows_refuses_when_the_number_of_rows_matters(steps):
    assert "more than a sum" in refusal("mask-rows", selecting([4, 2], SELECTIONS[0], steps))
