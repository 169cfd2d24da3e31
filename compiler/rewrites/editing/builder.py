"""Writing new nodes in front of an old one.

Rules write operators as opset 18 has them, `build.Mul(x, 0.5)`, whatever the model's opset: the builder translates each
call, infers its types and shapes, and computes it at once if its operands are small constants.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, count
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from ....model.operators import QUANTIZE_STEPS, RANDOM_OPS, RESHAPING_OPS, TENSOR_SHAPE_READERS
from .calls import Call, learn_type
from .checks import constant_tensor, dtype_of, is_read, is_static, made_by, present, sizes_of, static_shape
from .draft import Draft
from .translation import translate

RULE_OPSET = 18
_CONTRIBUTED = "com.microsoft"

# Larger constants are left for ONNX Runtime to fold when it loads the model, which keeps the file small.
_MOST_FOLDED_ELEMENTS = 4096
# Providers read quantization from these nodes, and Dropout may draw random numbers.
_NEVER_FOLDED = RANDOM_OPS | QUANTIZE_STEPS | {"Dropout"}

Operand = ir.Value | np.ndarray | Sequence[int] | float | None


class Builder:
    def __init__(self, draft: Draft, anchor: ir.Node, opset: int | None = None) -> None:
        assert anchor.graph is not None
        self.draft = draft
        self.anchor = anchor
        self.graph = anchor.graph
        self.opset = opset or draft.opset
        self.old = Call.of(anchor, draft.opset)
        self._stem = anchor.name or anchor.outputs[0].name or anchor.op_type
        self._made: set[ir.Node] = set()

    def __getattr__(self, op_type: str) -> Callable[..., ir.Value]:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return partial(self.op, op_type)

    def op(self, op_type: str, *operands: Operand, **attributes: Any) -> ir.Value:
        """A number takes the element type of the last tensor operand; a list becomes an int64 constant."""
        tensors = [operand for operand in operands if isinstance(operand, ir.Value)]
        inputs = [self._operand(operand, tensors) for operand in operands]
        given = {name: value for name, value in attributes.items() if value is not None}
        return self.emit(Call(op_type, RULE_OPSET, inputs, given))[0]

    def emit(self, call: Call) -> list[ir.Value]:
        return self.fold(call) or translate(call, self)

    def add(self, call: Call) -> list[ir.Value]:
        """Insert a call that is valid at this builder's opset as it stands."""
        while call.inputs and call.inputs[-1] is None:
            call.inputs.pop()
        name = f"{self._stem}/{call.op_type}"
        outputs = [ir.Value(name=f"{name}_output_{index}") for index in range(call.outputs)]
        for value, inferred in zip(outputs, call.infer(), strict=True):
            learn_type(value, inferred)
        self._insert(ir.Node("", call.op_type, call.inputs, call.typed_attributes(), outputs=outputs, name=name))
        return outputs

    def contributed(
        self, op_type: str, inputs: Sequence[ir.Value | None], attributes: dict[str, Any], domain: str = _CONTRIBUTED
    ) -> ir.Value:
        """One of ONNX Runtime's own operators, with one output. The caller gives that its type and shape."""
        name, inputs = f"{self._stem}/{op_type}", list(inputs)
        while inputs[-1] is None:
            inputs.pop()
        self.draft.model.opset_imports.setdefault(domain, 1)
        output, given = ir.Value(name=f"{name}_output_0"), ir.convenience.convert_attributes(attributes)
        self._insert(ir.Node(domain, op_type, inputs, given, outputs=[output], name=name))
        return output

    def copy_with_inputs(self, inputs: Sequence[ir.Value | None]) -> list[ir.Value]:
        """The anchor once more, whatever its domain, for inputs that leave its outputs' types and shapes alone."""
        old, inputs = self.anchor, list(inputs)
        while inputs[-1] is None:
            inputs.pop()
        name = f"{self._stem}/{old.op_type}"
        outputs = [
            ir.Value(name=each.name and f"{name}_output_{index}", type=each.type, shape=each.shape)
            for index, each in enumerate(old.outputs)
        ]
        self._insert(ir.Node(old.domain, old.op_type, inputs, old.attributes.values(), outputs=outputs, name=name))
        return outputs

    def _insert(self, node: ir.Node) -> None:
        node.metadata_props.update(self.anchor.metadata_props)
        self.graph.insert_before(self.anchor, node)
        self._made.add(node)

    def constant(self, values: Any, dtype: ir.DataType | None = None) -> ir.Value:
        array = np.array(values, dtype=None if dtype is None else dtype.numpy(), order="C")
        tensor = ir.tensor(array)
        value = ir.Value(type=ir.TensorType(tensor.dtype), shape=ir.Shape(array.shape), const_value=tensor)
        value.name = f"{self._stem}/constant"
        return self.adopt(value)

    def adopt(self, value: ir.Value) -> ir.Value:
        """Make a constant an initializer of this graph, with a number after its name if that is taken."""
        names = chain([value.name], (f"{value.name}_{number}" for number in count(2)))
        value.name = next(name for name in names if name not in self.graph.initializers)
        self.graph.register_initializer(value)
        return value

    def fold(self, call: Call) -> list[ir.Value] | None:
        """The call's results as constants, if they are small and known now."""
        if call.op_type in TENSOR_SHAPE_READERS:
            return self._fold_shape(call)
        tensors = [constant_tensor(value) for value in present(call.inputs)]
        if call.op_type in _NEVER_FOLDED or any(t is None or t.size > _MOST_FOLDED_ELEMENTS for t in tensors):
            return None
        types = call.infer()
        if not all(map(_is_small_tensor, types)):
            return None
        results = call.evaluate([self.draft.constant(value) for value in call.inputs])
        if results is None or len(results) != len(types):
            return None
        dtypes = [ir.DataType(proto.tensor_type.elem_type) for proto in types]
        return [self.constant(result, dtype) for result, dtype in zip(results, dtypes, strict=True)]

    def cast(self, value: ir.Value, dtype: ir.DataType) -> ir.Value:
        return value if value.dtype == dtype else self.Cast(value, to=int(dtype))

    def reshape(self, value: ir.Value, shape: Sequence[int]) -> ir.Value:
        """Reads past earlier reshapes, so that shapes in between drop out of the model."""
        while node := made_by(value, *RESHAPING_OPS):
            value = present(node.inputs)[0]
        if is_static(value) and static_shape(value) == list(shape):
            return value
        return self.Reshape(value, list(shape))

    def transpose(self, value: ir.Value, order: Sequence[int]) -> ir.Value:
        return value if list(order) == sorted(order) else self.Transpose(value, perm=list(order))

    def sizes(self, value: ir.Value, axes: Sequence[int]) -> ir.Value:
        """The sizes along `axes` as an int64 vector, which is constant if they are known."""
        known = [None if value.shape is None else sizes_of(value)[axis] for axis in axes]
        if None not in known:
            return self.constant(known, ir.DataType.INT64)
        return self.Gather(self.Shape(value), list(axes))

    def replace(self, results: ir.Value | Sequence[ir.Value]) -> None:
        """Put `results` in the place of the anchor's outputs, under the anchor's names, and remove the anchor."""
        results = [results] if isinstance(results, ir.Value) else results
        for old, new in zip(self.anchor.outputs, results, strict=False):
            maker = new.producer()
            if old.is_graph_output() and (maker not in self._made or new.is_graph_output()):
                new = self.add(Call("Identity", self.opset, [new]))[0]
                maker = new.producer()
            if maker is not None and maker in self._made:
                maker.name, maker.doc_string = self.anchor.name, self.anchor.doc_string
                new.name, new.doc_string = old.name, old.doc_string
                new.metadata_props.update(old.metadata_props)
                new.type = old.type or new.type
                if old.shape is not None and not is_static(new):
                    new.shape = old.shape
            old.replace_all_uses_with(new, replace_graph_outputs=True)
        assert not any(map(is_read, self.anchor.outputs))
        self.draft.remove(self.anchor)

    def _operand(self, operand: Operand, tensors: list[ir.Value]) -> ir.Value | None:
        if operand is None or isinstance(operand, ir.Value):
            return operand
        if isinstance(operand, np.ndarray):
            return self.constant(operand)
        return self.constant(operand, ir.DataType.INT64 if isinstance(operand, Sequence) else dtype_of(tensors[-1]))

    def _fold_shape(self, call: Call) -> list[ir.Value] | None:
        (value,) = present(call.inputs)
        if value.shape is None:
            return None
        sizes = sizes_of(value)[call.attribute("start") : call.attribute("end")]
        known = [size for size in sizes if size is not None]
        if known != sizes:
            return None
        return [self.constant(known if call.op_type == "Shape" else math.prod(known), ir.DataType.INT64)]


def _is_small_tensor(proto: onnx.TypeProto) -> bool:
    tensor = proto.tensor_type
    return (
        tensor.HasField("shape")
        and tensor.elem_type != onnx.TensorProto.STRING
        and all(size.HasField("dim_value") for size in tensor.shape.dim)
        and math.prod(size.dim_value for size in tensor.shape.dim) <= _MOST_FOLDED_ELEMENTS
    )
