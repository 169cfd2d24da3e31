"""Output shapes of ONNX Runtime's own operators, which ONNX does not know."""

from ..graph import Dimension
from ..operators import SKIP_NORMS
from .calls import Call
from .facts import Fact, Shape, broadcast, known, plus, product
from .rules import RULES, Rule, same_as_first

_SAME_AS_FIRST = """BiasAdd BiasDropout BiasGelu BiasSoftmax FastGelu Gelu GroupNorm Inverse MemcpyFromHost MemcpyToHost
    MoE QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QMoE QuickGelu RotaryEmbedding Trilu"""


def _like(op_type: str, inputs: tuple[int, ...], type_of: int | str = 0) -> Rule:
    """The shapes of a standard operator on these inputs; `type_of` is a type, or the input that has the type."""

    def rule(call: Call) -> list[Fact]:
        dtype = type_of if isinstance(type_of, str) else call.input(type_of).dtype or "float32"
        return [Fact(dtype, fact.shape) for fact in call.like(op_type, *(call.inputs[index] for index in inputs))]

    return rule


def _channels_last(rule: Rule, moved: int, always: bool = False) -> Rule:
    """`rule` for a node whose first `moved` inputs may have their channels last."""

    def wrapped(call: Call) -> list[Fact]:
        if not (always or call.attribute("channels_last")):
            return rule(call)
        inputs = list(call.inputs)
        for index in range(moved):
            first, *middle, last = known(inputs[index].shape)
            inputs[index] = Fact(inputs[index].dtype, (first, last, *middle))
        [result] = rule(Call(call.node, call.proto, inputs, call.opsets))
        batch, channels, *spatial = known(result.shape)
        return [Fact(result.dtype, (batch, *spatial, channels))]

    return wrapped


def _divided(size: Dimension, divisor: int) -> Dimension:
    return size // divisor if isinstance(size, int) else None


def _with_last(fact: Fact, size: Dimension) -> Fact:
    return Fact(fact.dtype, (*known(fact.shape)[:-1], size))


def _layer_normalization(call: Call) -> list[Fact]:
    statistics = Fact("float32", _with_last(call.inputs[0], 1).shape)
    return [*same_as_first(call), statistics, statistics, *same_as_first(call)]


def _embed_layer_normalization(call: Call) -> list[Fact]:
    ids, table = known(call.inputs[0].shape), call.inputs[2]
    dtype = "float32" if call.node.op_type.startswith("Q") else table.dtype
    embedded = Fact(dtype, (*ids, known(table.shape)[-1]))
    return [embedded, Fact("int32", ids[:1]), embedded]


def _attention(call: Call) -> list[Fact]:
    """Attention and QAttention, which hold the projections' weights."""
    sizes = call.attribute("qkv_hidden_sizes")
    hidden = sizes[2] if sizes else _divided(known(call.inputs[1].shape)[1], 3)
    batch, length, _ = known(call.inputs[0].shape)
    dtype, heads = call.inputs[2 if call.has(2) else 0].dtype, call.attribute("num_heads")
    past = call.input(8 if call.node.op_type == "QAttention" else 4).shape
    total = past[3] if past and call.attribute("past_present_share_buffer") else plus(past[3] if past else 0, length)
    return [Fact(dtype, (batch, length, hidden)), Fact(dtype, (2, batch, heads, total, _divided(hidden, heads)))]


def _multi_head_attention(call: Call) -> list[Fact]:
    query, key, value = known(call.inputs[0].shape), call.input(1).shape, call.input(2).shape
    dtype, heads = call.inputs[0].dtype, call.attribute("num_heads")
    hidden = query[2] if len(query) == 3 else product((query[2], query[4]))
    if value:
        hidden = value[2] if len(value) == 3 else product((value[1], value[3]))
    added = query[1] if not key else key[2] if len(key) == 4 else key[1]
    total = plus(known(call.inputs[6].shape)[2], added) if call.has(6) else added
    present = Fact(dtype, (query[0], heads, total, _divided(hidden, heads)))
    return [Fact(dtype, (query[0], query[1], hidden)), present, present]


def _group_query_attention(call: Call) -> list[Fact]:
    batch, length, hidden = known(call.inputs[0].shape)
    dtype, heads, kv_heads = call.inputs[0].dtype, call.attribute("num_heads"), call.attribute("kv_num_heads")
    head_size = _divided(hidden, heads if call.has(1) else heads + 2 * kv_heads)
    past = known(call.inputs[3].shape)[2] if call.has(3) else 0
    stated = call.input(6).numbers
    total = max(stated[0], past) if stated and isinstance(past, int) else plus(past, length)
    total = past if call.attribute("sliding_window_cache") else total
    present = Fact(call.input(3).dtype or dtype, (batch, kv_heads, total, head_size))
    return [Fact(dtype, (batch, length, product((heads, head_size)))), present, present]


def _fused_matmul(call: Call) -> list[Fact]:
    def arranged(shape: Shape, side: str) -> Shape:
        if call.attribute(f"transBatch{side}"):
            shape = (*shape[1:-1], shape[0], shape[-1])
        return (*shape[:-2], shape[-1], shape[-2]) if call.attribute(f"trans{side}") and len(shape) > 1 else shape

    operands = (Fact(None, arranged(known(fact.shape), side)) for fact, side in zip(call.inputs, "AB", strict=False))
    return [Fact(call.inputs[0].dtype, call.like("MatMul", *operands)[0].shape)]


def _gather_block_quantized(call: Call) -> list[Fact]:
    table, indices, scales = call.inputs[:3]
    shape = known(table.shape)
    if table.dtype == "uint8":
        shape = (*shape[:-1], product((shape[-1], 8 // call.attribute("bits", 4))))
    axis = range(len(shape))[call.attribute("gather_axis", 0)]
    return [Fact(scales.dtype, (*shape[:axis], *known(indices.shape), *shape[axis + 1 :]))]


def _broadcast_of(*indices: int) -> Rule:
    def rule(call: Call) -> list[Fact]:
        return [Fact(call.inputs[indices[-1]].dtype, broadcast(*(known(call.inputs[i].shape) for i in indices)))]

    return rule


def _quantized_lstm(call: Call) -> list[Fact]:
    (length, batch, _), directions = known(call.inputs[0].shape), known(call.inputs[1].shape)[0]
    state = Fact("float32", (directions, batch, call.attribute("hidden_size")))
    return [Fact("float32", (length, *known(state.shape))), state, state]


def _quantized_concat(call: Call) -> list[Fact]:
    return _like("Concat", tuple(range(2, len(call.inputs), 3)), 1)(call)


def _blocked_convolution(call: Call) -> list[Fact]:
    """The channels are padded to the processor's block size, which the graph does not state."""
    batch, _, *spatial = known(call.inputs[0].shape)
    return call.like("Conv", Fact(None, (batch, None, *spatial)), call.inputs[1])


def _reorder(call: Call) -> list[Fact]:
    batch, *rest = known(call.inputs[0].shape)
    is_last, is_input = call.attribute("channels_last"), call.node.op_type == "ReorderInput"
    channels = call.attribute("channels", rest[-1] if is_last and is_input else rest[0])
    spatial = rest[:-1] if is_last and is_input else rest[1:]
    return [Fact("float32", (batch, *spatial, channels) if is_last and not is_input else (batch, channels, *spatial))]


def _blocked_upsample(call: Call) -> list[Fact]:
    pairs = zip(known(call.inputs[0].shape), call.attribute("scales"), strict=True)
    return [Fact("float32", tuple(map(product, pairs)))]


_POOLS = {
    op_type: _like(op_type, (0,))
    for op_type in ("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "LpPool", "MaxPool")
}
_CONVOLUTIONS = {op_type: _like(op_type, (0, 1)) for op_type in ("Conv", "ConvTranspose")}
_NORMALIZATIONS = ("BatchNormalization", "InstanceNormalization", "LRN", "MeanVarianceNormalization")

CONTRIB_RULES: dict[str, Rule] = {
    **dict.fromkeys(_SAME_AS_FIRST.split(), same_as_first),
    **dict.fromkeys(SKIP_NORMS, _layer_normalization),
    **dict.fromkeys(("LayerNormalization", "SimplifiedLayerNormalization"), _layer_normalization),
    **dict.fromkeys(("EmbedLayerNormalization", "QEmbedLayerNormalization"), _embed_layer_normalization),
    **dict.fromkeys(("Attention", "QAttention"), _attention),
    **dict.fromkeys(("FusedMatMul", "FusedMatMulActivation", "TransposeMatMul", "GemmFastGelu"), _fused_matmul),
    **dict.fromkeys(("MatMulNBits", "MatMulBnb4"), lambda call: [_with_last(call.inputs[0], call.attribute("N"))]),
    **dict.fromkeys(("QLinearAdd", "QLinearMul"), _broadcast_of(0, 3)),
    "BiasSplitGelu": lambda call: [_with_last(call.inputs[0], _divided(known(call.inputs[0].shape)[-1], 2))],
    "DequantizeLinear": lambda call: [Fact(call.inputs[1].dtype, call.inputs[0].shape)],
    "DynamicQuantizeLSTM": _quantized_lstm,
    "DynamicQuantizeMatMul": _like("MatMul", (0, 1)),
    "FusedConv": _like("Conv", (0, 1)),
    "FusedGemm": _like("Gemm", (0, 1)),
    "GatherBlockQuantized": _gather_block_quantized,
    "GridSample": _like("GridSample", (0, 1)),
    "GroupQueryAttention": _group_query_attention,
    "MatMulInteger16": _like("MatMul", (0, 1), "int32"),
    "MatMulIntegerToFloat": _like("MatMul", (0, 1), 2),
    "MultiHeadAttention": _multi_head_attention,
    **dict.fromkeys(("NhwcConv", "NhwcFusedConv"), _channels_last(_like("Conv", (0, 1)), 2, always=True)),
    "NhwcMaxPool": _channels_last(_like("MaxPool", (0,)), 1, always=True),
    "QGemm": _like("Gemm", (0, 3), 8),
    "QLinearAveragePool": _channels_last(_like("AveragePool", (0,)), 1),
    "QLinearConcat": _quantized_concat,
    "QLinearConv": _channels_last(_like("Conv", (0, 3), 7), 1),
    "QLinearGlobalAveragePool": _channels_last(_like("GlobalAveragePool", (0,)), 1),
    "QLinearWhere": _broadcast_of(0, 1, 4),
    "QuantizeLinear": lambda call: [Fact(call.input(2).dtype or "uint8", call.inputs[0].shape)],
    "Range": RULES["Range"],
    "SkipGroupNorm": lambda call: same_as_first(call) * 2,
}

_BLOCKED_RULES: dict[str, Rule] = {
    **_POOLS,
    "Conv": _blocked_convolution,
    "ReorderInput": _reorder,
    "ReorderOutput": _reorder,
    "Upsample": _blocked_upsample,
}
_CHANNELS_FIRST: dict[str, Rule] = {
    **_POOLS,
    **_CONVOLUTIONS,
    **{op_type: _like(op_type, (0,)) for op_type in ("DepthToSpace", "SpaceToDepth")},
    "GridSample": CONTRIB_RULES["GridSample"],
    "QLinearConv": _like("Conv", (0, 3), 7),
}
_CHANNELS_LAST_RULES: dict[str, Rule] = {
    **{op_type: _channels_last(rule, 1, always=True) for op_type, rule in _CHANNELS_FIRST.items()},
    **dict.fromkeys(_NORMALIZATIONS, same_as_first),
}
_DIRECTML_RULES: dict[str, Rule] = {
    **{f"DmlFused{op_type}": rule for op_type, rule in _CONVOLUTIONS.items()},
    **{f"DmlFused{op_type}": same_as_first for op_type in _NORMALIZATIONS},
    **{f"DmlFused{op_type}": RULES[op_type] for op_type in ("Add", "Sum")},
    "DmlFusedGemm": _like("Gemm", (0, 1)),
    "DmlFusedMatMul": _fused_matmul,
}

RULES_BY_DOMAIN: dict[str, dict[str, Rule]] = {
    # ONNX Runtime registers a few of its own operators in the standard domain.
    "": CONTRIB_RULES,
    "com.microsoft": CONTRIB_RULES,
    "com.microsoft.dml": _DIRECTML_RULES,
    "com.microsoft.nchwc": _BLOCKED_RULES,
    "com.ms.internal.nhwc": _CHANNELS_LAST_RULES,
}
