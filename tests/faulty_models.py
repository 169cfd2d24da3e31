"""Small models with something wrong in the file, and sound ones that look like them, in ONNX's text form."""

import numpy as np
import onnx
from onnx import numpy_helper
from support import parse_model

BAKED = {
    "reshape": """g (float[batch,3,8,8] x) => (float[batch,5] y) <int64[2] to = {1,144}> {
        c = Conv(x, W_4_3_3_3)  f = Reshape(c, to)  y = MatMul(f, W_144_5) }""",
    "minus_one": """g (float[batch,4,3] x) => (float[batch,5] y) <int64[2] to = {1,-1}> {
        f = Reshape(x, to)  y = MatMul(f, W_12_5) }""",
    "silent": """g (float[batch,4,3] x) => (float[batch,12] y) <int64[2] to = {1,-1}> {
        f = Reshape(x, to)  y = Relu(f) }""",
    "exported_at_two": """g (float[N,6] x) => (float[N,2,3] y) <int64[3] to = {2,2,3}> {
        r = Reshape(x, to)  m = Add(r, W_2_2_3_same)  y = Softmax(m) }""",
    "heads": """g (float[batch,length,8] x) => (float[batch,length,8] y)
        <int64[4] split = {1,6,2,4}, int64[3] merged = {2,6,4}, int64[4] apart = {1,2,6,4}, int64[3] back = {1,6,8}> {
        a = Reshape(x, split)  b = Transpose<perm=[0,2,1,3]>(a)  c = Reshape(b, merged)
        t = Transpose<perm=[0,2,1]>(c)  s = MatMul(c, t)  p = Softmax(s)  d = MatMul(p, c)
        e = Reshape(d, apart)  f = Transpose<perm=[0,2,1,3]>(e)  y = Reshape(f, back) }""",
    "computed": """g (float[batch,length,8] x) => (float[batch,length,2,4] y)
        <int64[1] one = {1}, int64[2] rest = {2,4}> {
        s = Shape<start=1, end=2>(x)  to = Concat<axis=0>(one, s, rest)  y = Reshape(x, to) }""",
    "class_token": """g (float[batch,4,3] x) => (float[batch,5,3] y) { y = Concat<axis=1>(W_1_1_3, x) }""",
    "first_state": """g (float[5,batch,3] x) => (float[5,1,batch,2] y) {
        y = GRU<hidden_size=2>(x, W_1_6_3, W_1_6_2, , , W_1_1_2) }""",
    "resize": """g (float[1,2,height,width] x) => (float[1,2,height,width] y) <int64[4] to = {1,2,32,32}> {
        p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)  u = Resize(p, , , to)  y = Add(u, x) }""",
    "expanded_to_two": """g (float[n,1,8] x) => (float[n,6,8] y) <int64[3] to = {2,6,8}> { y = Expand(x, to) }""",
    "four_rows": """g (float[rows,8] x) => (float[rows,8] y) { y = Mul(x, W_4_8_same) }""",
    "two_sizes": """g (float[batch,length,8] x) => (float[batch,length,2,4] y) <int64[4] to = {2,7,2,4}> {
        y = Reshape(x, to) }""",
    "filled": """g (float[1,length,8] x) => (float[1,length,8] y) <int64[2] to = {12,8}> {
        ones = ConstantOfShape<value = float[1] {1}>(to)  y = Add(ones, x) }""",
    "two_sizes_unnamed": """g (float[batch,length,8] x) => (float[?,?,2,4] y) <int64[4] to = {2,7,2,4}> {
        y = Reshape(x, to) }""",
    "halves": """g (float[batch,4] x, float[batch,4] z) => (float[batch,4] y) <int64[2] parts = {1,1}> {
        j = Concat<axis=0>(x, z)  p, q = Split<axis=0>(j, parts)  y = Sub(p, q) }""",
    "unnamed": """g (float[?,4] x, float[?,4] z) => (float[?,2,4] y) <int64[3] to = {1,2,4}> {
        j = Concat<axis=1>(x, z)  y = Reshape(j, to) }""",
}

STALE = {
    "inner": ("stale-shape", """g (float[1,3,8,width] x) => (float[1,4,4,half] y)
        <float[1,4,8,16] c, float[1,4,4,8] p> {
        c = Conv<pads=[1,1,1,1]>(x, W_4_3_3_3)  p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(c)  y = Sigmoid(p) }"""),
    "batch": ("stale-shape", """g (float[batch,4] x) => (float[1,3] y) <float[1,3] m> {
        m = MatMul(x, W_4_3)  y = Relu(m) }"""),
    "rank": ("stale-shape", """g (float[2,4] x) => (float[6] y) { y = MatMul(x, W_4_3) }"""),
    "cache": ("reused-dimension", """g (float[1,steps,8] past, float[1,1,8] token) => (float[1,steps,8] present)
        <float[1,steps,8] j, float[1,steps,8] m> {
        o = Tanh(past)  a = Sigmoid(o)  j = Concat<axis=1>(a, token)  m = MatMul(j, W_8_8)  present = Softmax(m) }"""),
    "stride": ("reused-dimension", """g (float[1,2,time] x) => (float[1,2,time] y) <float[1,2,time] c> {
        c = Conv<strides=[2]>(x, W_2_2_1)  y = Relu(c) }"""),
    "cast": ("stale-type", """g (float16[2,8] x, bool[2,1] keep) => (float16[2,8] y) <float16[2,1] gate> {
        gate = Cast<to=1>(keep)  y = Mul(x, gate) }"""),
    "label": ("stale-type", """g (float[2,8] x) => (float[2,8] y) <float16[2,8] r> { r = Relu(x)  y = Neg(r) }"""),
    "constant": ("stale-type", """g (float16[2,8] x) => (float16[2,8] y) { a = Add(x, W_8)  y = Relu(a) }"""),
    "filled": ("stale-type", """g (float16[2,8] x) => (float16[2,8] y) <float16[2,8] z> {
        s = Shape(x)  z = ConstantOfShape(s)  y = Max(x, z) }"""),
    "scales": ("stale-type", """g (float16[1,1,4,4] x) => (float16[1,1,8,8] y) <float[4] twice = {1,1,2,2}> {
        half = Cast<to=10>(twice)  y = Resize(x, , half) }"""),
    "sizes": ("stale-type", """g (float[2,8] x) => (float[2,2,4] y) <int32[3] to = {2,2,4}> { y = Reshape(x, to) }"""),
    "output": ("stale-type", """g (float[2,8] x) => (int32[2,1] y) { y = ArgMax<axis=1>(x) }"""),
}  # fmt: skip

PLAIN = "g (float[1,3,8,8] x) => (float[1,4,6,6] y) { c = Conv(x, W_4_3_3_3)  k = Cast<to=1>(c)  y = Relu(k) }"

SQUARE = """g (float[1,frames,4] x) => (float[1,frames,4] y) {
    k = Transpose<perm=[0,2,1]>(x)  s = MatMul(x, k)  p = Softmax(s)  y = MatMul(p, x) }"""

SCORES = """g (float[1,4,50] x) => (float[1,8,50] y) <float side = {640}, float step = {%s}, uint8 zero = {0}> {
    scores = Sigmoid(x)  boxes = Mul(scores, side)  j = Concat<axis=1>(boxes, scores)
    q = QuantizeLinear(j, step, zero)  y = DequantizeLinear(q, step, zero) }"""

SOUND = {
    "rows_merged": """g (float[batch,length,8] x) => (float[rows,8] y) <int64[2] to = {-1,8}> { y = Reshape(x, to) }""",
    "copied": """g (float[batch,4,3] x) => (float[batch,12] y) <int64[2] to = {0,12}> { y = Reshape(x, to) }""",
    "one_row": """g (float[batch,4] x) => (float[1,all] y) <int64[2] to = {1,-1}> { y = Reshape(x, to) }""",
    "windows": """g (float[1,length] x) => (float[count,16] y) <int64[2] to = {-1,16}> { y = Reshape(x, to) }""",
    "sized_by_weights": """g (float[batch,features,length] x) => (float[batch,2,10] y) {
        c = Conv(x, W_2_5_1)  y = Add(c, W_1_2_10) }""",
    "expanded_weights": """g (float[batch,features] x) => (float[batch,features] y) <int64[2] to = {1,8}> {
        bias = Expand(W_8, to)  y = Add(x, bias) }""",
    "cropped": """g (float[1,length] x) => (float[1,4] y) <int64[1] a = {0}, int64[1] b = {4}, int64[1] axis = {1}> {
        y = Slice(x, a, b, axis) }""",
    "fixed_resize": """g (float[1,3,height,width] x) => (float[1,3,8,8] y) <int64[4] to = {1,3,8,8}> {
        y = Resize(x, , , to) }""",
    "branch_not_taken": """g (float[batch,4] x) => (float[batch,4] y) <bool no = {0}, int64[2] to = {1,4}> {
        y = If(no) <then_branch = a () => (float[1,4] r) { r = Reshape(x, to) },
                    else_branch = b () => (float[batch,4] n) { n = Neg(x) }> }""",
    "fine_scale": SCORES % 0.01,
}


def save(folder, text, ir_version=10, opset=17):
    """An operand called W_4_3 is a random weight of that shape. With `_same` after it, its rows are equal."""
    model = parse_model(text, opset, ir_version, {"com.microsoft": 1})
    random = np.random.default_rng(0)
    for name in dict.fromkeys(name for node in model.graph.node for name in node.input if name.startswith("W_")):
        weight = random.standard_normal([int(size) for size in name.split("_") if size.isdigit()], np.float32)
        if name.endswith("_same"):
            weight[:] = weight[0]
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    for node in model.graph.node:
        node.name = f"{node.output[0]}_node"
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"
