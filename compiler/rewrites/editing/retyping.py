"""Computing a region of a graph in another element type."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import onnx
import onnx_ir as ir

from .builder import Builder
from .calls import Call, schema_at
from .checks import bodies_of, constant_tensor, dtype_of, is_op, is_read, made_by, present, require
from .draft import Draft


def type_name(dtype: ir.DataType) -> str:
    return dtype.numpy().name


def can_retype(draft: Draft, node: ir.Node) -> bool:
    return node.domain == "" and schema_at(node.op_type, draft.opset) is not None and not any(bodies_of(node))


def tensors_of(node: ir.Node) -> list[ir.Value]:
    return [*present(node.inputs), *node.outputs]


def grow_region(
    draft: Draft, seeds: Iterable[ir.Node], joins: Callable[[ir.Value], bool], admits: Callable[[ir.Node], bool]
) -> list[ir.Node]:
    """`seeds` and the nodes that `admits` among those connected to them by tensors that `joins`, in running order."""
    region, pending = set(seeds), list(seeds)
    while pending:
        for value in tensors_of(pending.pop()):
            if joins(value) and constant_tensor(value) is None:
                for node in (value.producer(), *value.consumers()):
                    if node is not None and node not in region and admits(node):
                        region.add(node)
                        pending.append(node)
    return draft.in_order(region)


def downstream(
    draft: Draft, seeds: Iterable[ir.Node], steps: int, admits: Callable[[ir.Node], bool], ends: Sequence[str] = ()
) -> list[ir.Node]:
    """The nodes that `admits`, from `seeds` up to `steps` further on but not past the op types `ends`, in order."""
    region = edge = set(filter(admits, seeds))
    for _ in range(steps):
        edge = set(filter(admits, {after for node in edge if not is_op(node, *ends) for after in node.successors()}))
        edge, region = edge - region, region | edge
    return draft.in_order(region)


class Retyper:
    """Turns `old` tensors into `new` ones node by node, with casts only where the region ends."""

    def __init__(self, draft: Draft, old: ir.DataType, new: ir.DataType) -> None:
        self.draft, self.old, self.new = draft, old, new
        self._twins: dict[ir.Value, ir.Value] = {}
        self._casts: dict[tuple[ir.Value, ir.Graph, ir.DataType], ir.Value] = {}

    def retype_with_interface(self, region: list[ir.Node], declared: ir.DataType) -> None:
        """`retype`, where the model's inputs become `declared`, and so do its outputs if that is the new type."""
        changed = self._retype_inputs(region, declared)
        self.retype(region)
        changed += self._retype_outputs() if declared == self.new else 0
        require(changed, "the nodes touch no input or output of the model")

    def _retype_inputs(self, region: list[ir.Node], dtype: ir.DataType) -> int:
        read = {value for node in region for value in node.inputs}
        inputs = [v for v in self.draft.graph.inputs if v in read and v.dtype == self.old and not v.is_initializer()]
        for value in inputs:
            uses = list(value.uses())
            value.type = ir.TensorType(dtype)
            widened = Builder(self.draft, self.draft.graph[0]).cast(value, self.old)
            self._twins[widened] = value
            for node, index in uses:
                node.replace_input_with(index, widened)
        return len(inputs)

    def _retype_outputs(self) -> int:
        outputs = self.draft.graph.outputs
        changed = [(index, old) for index, old in enumerate(outputs) if old in self._twins and not old.uses()]
        for index, old in changed:
            outputs[index] = new = self._twins[old]
            new.name, new.shape = old.name, old.shape
        return len(changed)

    def retype(self, region: list[ir.Node]) -> None:
        for node in region:
            build = Builder(self.draft, node)
            if is_op(node, "Cast"):
                (source,) = present(node.inputs)
                wanted = dtype_of(node.outputs[0])
                results = [build.cast(self._twins.get(source, source), self.new if wanted == self.old else wanted)]
            elif not can_retype(self.draft, node):
                results = self._retype_contributed(build)
            else:
                inputs = [value and self._convert(build, index, value) for index, value in enumerate(node.inputs)]
                attributes = dict(build.old.attributes)
                if is_op(node, "ConstantOfShape") and node.outputs[0].dtype == self.old:
                    attributes["value"] = ir.tensor(attributes["value"].numpy().astype(self.new.numpy()))
                results = build.emit(replace(build.old, inputs=inputs, attributes=attributes))
            restored = []
            for old, new in zip(node.outputs, results, strict=True):
                restored.append(build.cast(new, dtype_of(old)) if is_read(old) else new)
                if restored[-1] is not new:
                    self._twins[restored[-1]] = new
                elif not is_read(old):
                    old.type = new.type
            name = node.name
            build.replace(restored)
            self._hand_name_back(restored[0], name)

    def _retype_contributed(self, build: Builder) -> list[ir.Value]:
        """For an operator that ONNX has no schema of. The caller knows that it takes the new type throughout."""
        node = build.anchor
        inputs = [self._cast(build, v, self.new) if v and v.dtype == self.old else v for v in node.inputs]
        results = build.copy_with_inputs(inputs)
        for result in results:
            result.type = ir.TensorType(self.new) if result.dtype == self.old else result.type
        return results

    def _hand_name_back(self, restored: ir.Value, name: str | None) -> None:
        """The node's name belongs to the node that does its work, not to the cast after it."""
        cast, twin = made_by(restored, "Cast"), self._twins.get(restored)
        worker = twin and twin.producer()
        if cast and worker and name and worker.name == f"{name}/{worker.op_type}":
            worker.name, cast.name = name, f"{name}/Cast"

    def _convert(self, build: Builder, index: int, value: ir.Value) -> ir.Value:
        if value.dtype != self.old:
            return value
        if not self.old.is_floating_point() and not holds_data(build.anchor, index, self.draft.opset):
            return value
        dtype = ir.DataType.INT32 if _is_index(build.anchor, index) else self.new
        formal = formal_input(build.old.schema, index)
        if formal.types == {"tensor(float)"}:  # Such as the scales of Resize.
            return value
        allowed = f"tensor({dtype.name.lower()})" in formal.types
        require(allowed, f"{build.old.op_type} cannot take {type_name(dtype)} at opset {self.draft.opset}")
        return self._cast(build, value, dtype)

    def _cast(self, build: Builder, value: ir.Value, dtype: ir.DataType) -> ir.Value:
        key = (value, build.graph, dtype)
        if key not in self._casts:
            self._casts[key] = build.cast(self._twins.get(value, value), dtype)
        return self._casts[key]


def _is_index(node: ir.Node, index: int) -> bool:
    return index == 1 and is_op(node, "Gather", "GatherElements", "ScatterElements")


def formal_input(schema: onnx.defs.OpSchema, index: int) -> onnx.defs.OpSchema.FormalParameter:
    return schema.inputs[min(index, len(schema.inputs) - 1)]


def holds_data(node: ir.Node, index: int, opset: int) -> bool:
    """Whether an input is data or indices, as opposed to axes, shapes and bounds."""
    schema = Call.of(node, opset).schema
    formal = formal_input(schema, index)
    is_data = len(formal.types) > 1 and formal.type_str in (schema.inputs[0].type_str, schema.outputs[0].type_str)
    return is_data or _is_index(node, index)
