"""The sizes that an operator needs to be equal. Those that may broadcast are left out, since 1 fits there too."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from ..graph import Dimension
from ..operators import RECURRENT_OPS, SKIP_NORMS
from .calls import Call
from .facts import UnknownError, product

Pair = tuple[Dimension, Dimension]
Requirement = Callable[[Call], Iterable[Pair]]


def equal_sizes(call: Call) -> list[Pair]:
    """Pairs of numbers or names. A node that is malformed gives those that were found before that showed."""
    pairs: list[Pair] = []
    if requirement := _REQUIREMENTS.get((call.node.domain, call.node.op_type)):
        with suppress(UnknownError, LookupError, TypeError, ValueError, ArithmeticError):
            pairs.extend(pair for pair in requirement(call) if all(map(_is_size, pair)))
    return pairs


def _is_size(size: object) -> bool:
    """An attribute may hold anything."""
    return isinstance(size, str) or (isinstance(size, int) and 0 <= size < 2**63)


def _size(call: Call, index: int, axis: int) -> Dimension:
    shape = call.input(index).shape or ()
    return shape[axis] if -len(shape) <= axis < len(shape) else None


def _rank(call: Call, index: int) -> int:
    return len(call.input(index).shape or ())


def _share(size: Dimension, parts: int) -> Dimension:
    return size // parts if isinstance(size, int) and size % parts == 0 else None


def _matrix_product(right: int) -> Requirement:
    return lambda call: [(_size(call, 0, -1), _size(call, right, -2 if _rank(call, right) > 1 else 0))]


def _gemm(call: Call) -> Iterator[Pair]:
    yield _size(call, 0, 0 if call.attribute("transA") else 1), _size(call, 1, 1 if call.attribute("transB") else 0)


def _convolution(weight: int) -> Requirement:
    return lambda call: [(_size(call, 0, 1), product((_size(call, weight, 1), call.attribute("group", 1))))]


def _one_for_each_channel(call: Call) -> Iterator[Pair]:
    yield _size(call, 0, 1), _size(call, 1, 0)


def _scaled(scale: int) -> Requirement:
    def requirement(call: Call) -> Iterator[Pair]:
        if isinstance(width := _size(call, scale, -1), int) and width > 1 and call.attribute("axis", -1) == -1:
            yield _size(call, 0, -1), width

    return requirement


def _recurrent(call: Call) -> Iterator[Pair]:
    yield _size(call, 0, 2), _size(call, 1, 2)
    batch = 0 if call.attribute("layout") else 1
    for state in (5, 6):
        yield _size(call, state, 1 - batch), _size(call, 2, 0)
        yield _size(call, state, batch), _size(call, 0, batch)
        yield _size(call, state, 2), _size(call, 2, 2)


def _concat(call: Call) -> Iterator[Pair]:
    shapes = [fact.shape for fact in call.inputs if fact.shape]
    for axis, sizes in enumerate(zip(*shapes, strict=True)):
        stated = [size for size in sizes if size is not None]
        if axis != call.attribute("axis") % len(shapes[0]):
            yield from ((stated[0], size) for size in stated[1:])


def _reshape(call: Call) -> Iterator[Pair]:
    shape, target = call.inputs[0].shape or (), call.input(1).numbers
    free = [size for size in shape if not isinstance(size, int)]
    if target and min(target) > 0 and len(free) == 1:
        yield free[0], _share(math.prod(target), math.prod(size for size in shape if isinstance(size, int)))


def _squeeze(call: Call) -> Iterator[Pair]:
    return ((_size(call, 0, axis), 1) for axis in call.integers(1, "axes") or ())


def _split(call: Call) -> Iterator[Pair]:
    if parts := call.integers(1, "split"):
        yield _size(call, 0, call.attribute("axis", 0)), sum(parts)


def _cache(call: Call, index: int, heads: Dimension, head_size: Dimension) -> Iterator[Pair]:
    """Its last three axes are the heads, the steps and the size of a head."""
    yield _size(call, index, -3), heads
    yield _size(call, index, -1), head_size


def _group_query_attention(call: Call) -> Iterator[Pair]:
    heads, kv_heads = call.attribute("num_heads"), call.attribute("kv_num_heads")
    head_size = _share(_size(call, 0, 2), heads if call.has(1) else heads + 2 * kv_heads)
    is_packed = call.attribute("kv_cache_bit_width") == 4
    for new, past in ((1, 3), (2, 4)):
        yield _size(call, new, 2), product((kv_heads, head_size))
        yield _size(call, past, 0), _size(call, 0, 0)
        yield from _cache(call, past, kv_heads, None if is_packed else head_size)
    yield _size(call, 3, 2), _size(call, 4, 2)


def _attention_on_projections(key_cache: int, heads_attribute: str) -> Requirement:
    """Keys and values have their heads side by side at rank 3, and on an axis of their own at rank 4."""

    def requirement(call: Call) -> Iterator[Pair]:
        for new, past in ((1, key_cache), (2, key_cache + 1)):
            if _rank(call, new) == 4:
                yield from _cache(call, past, _size(call, new, 1), _size(call, new, 3))
            elif _rank(call, new) == 3 and (heads := call.attribute(heads_attribute)):
                yield from _cache(call, past, heads, _share(_size(call, new, 2), heads))
        if _rank(call, 1) == 4 and _rank(call, 0) == 4:
            yield _size(call, 1, 3), _size(call, 0, 3)
        if _rank(call, 1) == 4 and _rank(call, 0) == 3 and (heads := call.attribute("num_heads")):
            yield from _cache(call, 1, heads, _share(_size(call, 0, 2), heads))

    return requirement


def _attention_with_weights(cache: int) -> Requirement:
    def requirement(call: Call) -> Iterator[Pair]:
        yield _size(call, 0, 2), _size(call, 1, 0)
        heads, widths = call.attribute("num_heads"), call.attribute("qkv_hidden_sizes")
        yield _size(call, cache, 0), 2
        yield from _cache(call, cache, heads, _share(widths[1] if widths else _share(_size(call, 1, 1), 3), heads))

    return requirement


def _rotary(cosines: int) -> Requirement:
    """The tables are half as wide as the part of a head that is rotated, which by default is all of it."""

    def requirement(call: Call) -> Iterator[Pair]:
        if call.attribute("rotary_embedding_dim"):
            return
        heads = 1 if _rank(call, 0) == 4 else call.attribute("num_heads")
        if heads:
            yield _size(call, 0, -1), product((heads, 2, _size(call, cosines, -1)))
            for table in (cosines, cosines + 1):
                yield _size(call, table, -1), _share(_size(call, 0, -1), 2 * heads)

    return requirement


_STANDARD: dict[str, Requirement] = {
    **dict.fromkeys(("MatMul", "MatMulInteger"), _matrix_product(1)),
    **dict.fromkeys(("Conv", "ConvInteger"), _convolution(1)),
    **dict.fromkeys(("BatchNormalization", "ConvTranspose", "InstanceNormalization"), _one_for_each_channel),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"), _scaled(1)),
    **dict.fromkeys(RECURRENT_OPS, _recurrent),
    "Attention": _attention_on_projections(4, "kv_num_heads"),
    "Concat": _concat,
    "Gemm": _gemm,
    "QLinearConv": _convolution(3),
    "QLinearMatMul": _matrix_product(3),
    "Reshape": _reshape,
    "RotaryEmbedding": _rotary(1),
    "Split": _split,
    "Squeeze": _squeeze,
}
_CONTRIB: dict[str, Requirement] = {
    **dict.fromkeys(("DynamicQuantizeMatMul", "MatMulIntegerToFloat"), _matrix_product(1)),
    **dict.fromkeys(("MatMulBnb4", "MatMulNBits"), lambda call: [(_size(call, 0, -1), call.attribute("K"))]),
    **dict.fromkeys(SKIP_NORMS, _scaled(2)),
    "Attention": _attention_with_weights(4),
    "FusedConv": _convolution(1),
    "FusedGemm": _gemm,
    "GroupQueryAttention": _group_query_attention,
    "MultiHeadAttention": _attention_on_projections(6, "num_heads"),
    "QAttention": _attention_with_weights(8),
    "RotaryEmbedding": _rotary(2),
}
_REQUIREMENTS = {
    (domain, op_type): requirement
    for domain, table in (("", _STANDARD), ("com.microsoft", _CONTRIB))
    for op_type, requirement in table.items()
}
