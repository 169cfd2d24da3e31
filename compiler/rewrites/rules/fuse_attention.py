"""Join a product, a Softmax and a product into one attention operator of ONNX Runtime's. Exact up to rounding.

ONNX Runtime's offline optimizer and onnxscript each know the forms of one exporter, and need all weights in memory.
This starts from the Softmax, and takes whatever scales, transposes and masks stand round it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir

from ....model.operators import NO_OPS, SHAPE_READERS
from ....model.units import counted
from ..editing.builder import Builder
from ..editing.checks import Refusal, constant_tensor, dtype_of, is_op, made_by, present, rank_of, require, sizes_of
from ..editing.draft import Draft
from ..rewrite import AppliedRewrite, Problem, Rewrite, edit_each

_HEADS_SECOND = [0, 2, 1, 3]
# Adding a smaller mask would not have the effect of putting it in a score's place.
_BLANKS_FROM = -1e4


class FuseAttention(Rewrite):
    name = "fuse-attention"
    cures = ()
    is_global = True

    def variants(self, draft: Draft, problem: Problem) -> Sequence[bool]:
        """Whether the operator also makes the query, key and value, in one product, where they have one source."""
        return [True, False] if _softmaxes(draft) else []

    def apply(self, draft: Draft, problem: Problem, variant: bool) -> AppliedRewrite:
        packed: list[bool] = []

        def fuse(at_softmax: Builder) -> None:
            block = _Block(draft, at_softmax.anchor)
            packed.append(block.fuse(Builder(draft, block.mixing), variant))

        edit_each(draft, _softmaxes(draft), fuse, "the model has no attention")
        require(any(packed) or not variant, "no query, key and value are plain products of one tensor")
        with_products = ", with the products before them" if variant else ""
        return AppliedRewrite(f"Fuse {counted(len(packed), 'attention block')}{with_products}")


def _softmaxes(draft: Draft) -> list[ir.Node]:
    return [node for node in draft.graph.all_nodes() if is_op(node, "Softmax")]


@dataclass(frozen=True)
class _View:
    """`source`, with its axes in `order`, times `factor`."""

    source: ir.Value
    order: list[int]
    factor: float = 1.0

    def transposed(self, order: Sequence[int]) -> "_View":
        return replace(self, order=[self.order[axis] for axis in order])

    @property
    def sizes(self) -> list[int | None]:
        return [sizes_of(self.source)[axis] for axis in self.order]

    @property
    def unsplit(self) -> ir.Value | None:
        """The tensor whose last axis was split into heads to make this, with nothing else changed."""
        if (reshape := made_by(self.source, "Reshape")) is None or self.order != [0, 1, 2, 3]:
            return None
        whole = present(reshape.inputs)[0]
        if whole.shape is None or rank_of(whole) != 3:
            return None
        (batch, length, width), (*leading, heads, size) = sizes_of(whole), self.sizes
        is_kept = all(None in pair or pair[0] == pair[1] for pair in zip((batch, length), leading, strict=True))
        return whole if is_kept and width and (heads or size) and not width % ((heads or 1) * (size or 1)) else None


class _Block:
    """Query, key and value are seen as batch, position, head and channel. Three axes count as one head."""

    def __init__(self, draft: Draft, softmax: ir.Node) -> None:
        self._draft, self._rank = draft, rank_of(softmax.outputs[0])
        axis = softmax.attributes.get_int("axis", -1 if draft.opset >= 13 else 1)
        require(self._rank in (3, 4) and axis % self._rank == self._rank - 1, "its Softmax is over another axis")
        self._masks: list[ir.Value] = []
        self._blanks: list[tuple[ir.Value, float, bool]] = []
        self._scale = 1.0
        product = self._follow_scores(present(softmax.inputs)[0])
        self.mixing, is_guarded = _follow_weights(softmax.outputs[0])
        infinite = any(_holds_infinity(draft, each) for each in self._masks)
        infinite |= any(np.isinf(fill) for _, fill, _ in self._blanks)
        # A row that is masked throughout with -inf gives NaN, which such a model turns into zeros.
        self._guards_rows = is_guarded and infinite

        flipped = [*range(self._rank - 2), self._rank - 1, self._rank - 2]
        operands = [*present(product.inputs), present(self.mixing.inputs)[1]]
        require(all(rank_of(each) == self._rank for each in operands), "its operands are broadcast")
        require(all(constant_tensor(each) is None for each in operands), "it multiplies by a weight")
        query, key, value = (self._view(each, scales=each is not operands[2]) for each in operands)
        self._views = [query, key.transposed(flipped), value]
        if self._rank == 4:
            self._views = [each.transposed(_HEADS_SECOND) for each in self._views]
        batches, heads = ({each.sizes[axis] for each in self._views} for axis in (0, 2))
        is_shared = len(batches) > 1 or (self._rank == 4 and 1 in heads and len(heads) > 1)
        require(not is_shared, "its operands are broadcast")

    def _follow_scores(self, scores: ir.Value) -> ir.Node:
        """Back from the Softmax to the product. Masks come after the scale, or scaling would have changed them."""
        while (node := scores.producer()) and node.domain == "" and _readers(scores) == 1:
            operands = present(node.inputs)
            if node.op_type == "MatMul":
                return node
            if node.op_type in ("Cast", "Identity"):
                scores = operands[0]
            elif scaled := self._without_factor(node):
                scores, self._scale = scaled[0], self._scale * scaled[1]
            elif node.op_type == "Add" and self._scale == 1:
                scores, mask = operands if _leads_to_product(operands[0]) else operands[::-1]
                self._masks.append(mask)
            elif node.op_type == "Where" and self._scale == 1:
                keeps_if_true = _leads_to_product(operands[1])
                scores, other = operands[1:] if keeps_if_true else operands[:0:-1]
                fill = _scalar(self._draft, other)
                if fill is None or fill > _BLANKS_FROM:
                    break
                self._blanks.append((operands[0], fill, keeps_if_true))
            else:
                break
        raise Refusal("its scores are not a scaled and masked product, or are used elsewhere too")

    def _without_factor(self, node: ir.Node) -> tuple[ir.Value, float] | None:
        if not is_op(node, "Mul", "Div"):
            return None
        first, second = present(node.inputs)
        if factor := _scalar(self._draft, second):
            return first, 1 / factor if node.op_type == "Div" else factor
        return (second, factor) if node.op_type == "Mul" and (factor := _scalar(self._draft, first)) else None

    def _view(self, value: ir.Value, scales: bool) -> _View:
        view = _View(value, list(range(self._rank)))
        while node := view.source.producer():
            if is_op(node, "Transpose"):
                perm = node.attributes.get_ints("perm") or range(self._rank)[::-1]
                source, factor = present(node.inputs)[0], 1.0
            elif source := _flipped_by_reshapes(node):
                perm, factor = [0, 1, 3, 2], 1.0
            elif scales and (scaled := self._without_factor(node)):
                perm, (source, factor) = range(self._rank), scaled
            else:
                break
            if source.shape is None or rank_of(source) != self._rank:
                break
            view = _View(source, [perm[axis] for axis in view.order], view.factor * factor)
        return view

    def _heads(self) -> int:
        if self._rank == 3:
            return 1
        for view in self._views:
            heads, size = view.sizes[2:]
            if heads or (size and (whole := view.unsplit) and (heads := (sizes_of(whole)[2] or 0) // size)):
                return heads
        raise Refusal("the number of heads is not known; pin the model's dimensions with --dim")

    def fuse(self, build: Builder, packs: bool) -> bool:
        """Takes the place of the second product. Returns whether the products before it went in too."""
        heads, dtype = self._heads(), dtype_of(self._views[2].source)
        require(dtype in (ir.DataType.FLOAT, ir.DataType.FLOAT16), "it computes in another type")
        scale, flat = self._scale * self._views[0].factor * self._views[1].factor, []
        for view in self._views:
            whole = view.unsplit or build.transpose(build.cast(view.source, dtype), view.order)
            whole = build.Reshape(whole, [0, 0, -1]) if rank_of(whole) == 4 else whole
            while len(flat) < 2 and (node := whole.producer()) and (scaled := self._without_factor(node)):
                whole, scale = scaled[0], scale * scaled[1]
            flat.append(build.cast(whole, dtype))
        require(scale > 0, "its scale is negative")
        bias, attributes = self._bias(build, flat, dtype), {"num_heads": heads, "scale": scale}
        products = _one_product(build, flat) if packs else None
        if products:
            result = build.contributed("Attention", [*products, None, None, bias], attributes)
        else:
            result = build.contributed("MultiHeadAttention", [*flat, None, None, bias], attributes)
        result.type, result.shape = ir.TensorType(dtype), ir.Shape([*sizes_of(flat[0])[:2], sizes_of(flat[2])[2]])
        if self._guards_rows:
            result = build.Where(build.IsNaN(result), build.constant(0, dtype), result)
        if self._rank == 4:
            result = build.transpose(build.Reshape(result, [0, 0, heads, -1]), _HEADS_SECOND)
        build.replace(result)
        return bool(products)

    def _bias(self, build: Builder, flat: list[ir.Value], dtype: ir.DataType) -> ir.Value | None:
        """All masks as one to be added, with a row for each position of the query."""
        masks = [build.cast(each, dtype) for each in self._masks]
        for condition, fill, keeps_if_true in self._blanks:
            choices = [build.constant(each, dtype) for each in (0, max(fill, np.finfo(dtype.numpy()).min))]
            choices[1] = build.constant(fill, dtype) if np.isinf(fill) else choices[1]
            masks.append(build.Where(condition, *(choices if keeps_if_true else choices[::-1])))
        if not masks:
            return None
        total = masks[0]
        for mask in masks[1:]:
            total = build.Add(total, mask)
        if self._rank == 3 and rank_of(total) == 3:
            total = build.Unsqueeze(total, [1])
        ones = build.constant([1, 1], ir.DataType.INT64)
        return build.Expand(total, build.Concat(ones, build.sizes(flat[0], [1]), build.sizes(flat[1], [1]), axis=0))


def _readers(value: ir.Value) -> int:
    return len(value.consumers()) + value.is_graph_output()


def _scalar(draft: Draft, value: ir.Value) -> float | None:
    while cast := made_by(value, "Cast"):
        if not dtype_of(value).is_floating_point():
            return None
        value = present(cast.inputs)[0]
    tensor = constant_tensor(value)
    return float(draft.required_constant(value, "it").item()) if tensor is not None and tensor.size == 1 else None


def _leads_to_product(value: ir.Value, steps: int = 5) -> bool:
    node = made_by(value, "MatMul", "Mul", "Div", "Add", "Where", "Cast")
    if node is None or node.op_type == "MatMul" or not steps:
        return node is not None and node.op_type == "MatMul"
    return any(_leads_to_product(each, steps - 1) for each in present(node.inputs))


def _follow_weights(weights: ir.Value) -> tuple[ir.Node, bool]:
    """On from the Softmax to the product with the values, and whether NaN is replaced by zero on the way."""
    is_guarded = False
    while not weights.is_graph_output():
        readers = sorted(weights.consumers(), key=lambda each: each.op_type)
        kinds = [each.op_type for each in readers]
        if kinds == ["MatMul"] and readers[0].inputs[0] is weights:
            return readers[0], is_guarded
        if kinds == ["IsNaN", "Where"] and readers[1].inputs[2] is weights:
            zero = constant_tensor(readers[1].inputs[1])
            require(zero is not None and zero.size == 1 and not zero.numpy().any(), "NaN is replaced by another number")
            is_guarded = True
        elif len(kinds) != 1 or kinds[0] not in NO_OPS | {"Cast"} or len(present(readers[0].inputs)) > 2:
            break
        weights = readers[-1].outputs[0]
    raise Refusal("the result of its Softmax is used for something else")


def _flipped_by_reshapes(node: ir.Node) -> ir.Value | None:
    """PyTorch's exporter swaps a key's last two axes in three dimensions, between two reshapes."""
    flip = made_by(node.inputs[0], "Transpose") if is_op(node, "Reshape") else None
    merge = (
        made_by(flip.inputs[0], "Reshape")
        if flip and list(flip.attributes.get_ints("perm") or ()) == [0, 2, 1]
        else None
    )
    if merge is None or None in (merge.outputs[0].shape, (source := present(merge.inputs)[0]).shape):
        return None
    before, between, after = sizes_of(source), sizes_of(merge.outputs[0]), sizes_of(node.outputs[0])
    is_flip = len(before) == 4 and before[2:] == between[1:] and after == [*before[:2], *before[:1:-1]]
    return source if is_flip and before[3] else None


def _holds_infinity(draft: Draft, mask: ir.Value) -> bool:
    """Whether it may. A mask that the caller gives as floats can hold anything."""
    seen, pending = {mask}, [mask]
    while pending:
        value = pending.pop()
        if value.dtype is not None and not value.dtype.is_floating_point():
            continue
        node = value.producer()
        if (array := draft.constant(value)) is not None:
            if np.isinf(array.astype(np.float32)).any():
                return True
        elif node is None or ((fill := node.attributes.get_tensor("value")) and np.isinf(fill.numpy()).any()):
            return True
        elif node.op_type not in SHAPE_READERS:
            pending += [each for each in present(node.inputs) if each not in seen]
            seen.update(pending)
    return False


def _one_product(build: Builder, flat: list[ir.Value]) -> list[ir.Value] | None:
    """The source, weights and biases, where query, key and value are products of one tensor and of one width."""
    sources, weights, biases = set(), [], []
    for value in flat:
        bias = None
        if added := made_by(value, "Add"):
            value, bias = sorted(present(added.inputs), key=lambda each: made_by(each, "MatMul") is None)
        if (product := made_by(value, "MatMul")) is None:
            return None
        source, weight = present(product.inputs)
        if not _is_weight(weight, 2) or not (bias is None or _is_weight(bias, 1)):
            return None
        sources.add(source)
        weights.append(weight)
        biases.append(bias or build.constant(np.zeros(sizes_of(weight)[1] or 0), dtype_of(weight)))
    widths = {sizes_of(each)[-1] for each in (*weights, *biases)}
    if len(sources) > 1 or len(widths) > 1:
        return None
    return [*sources, build.Concat(*weights, axis=1), build.Concat(*biases, axis=0)]


def _is_weight(value: ir.Value, rank: int) -> bool:
    """Exporters store equal weights once, and copy them with Identity."""
    node = made_by(value, "Identity", "Cast")
    source = present(node.inputs)[0] if node else value
    return constant_tensor(source) is not None and rank_of(source) == rank and value.shape is not None
